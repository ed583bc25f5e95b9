#include "driver/call.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::driver {
namespace {

/// What is wrong with an argument, if anything.
std::string find_fault(const TensorRef& tensor, DType dtype, const std::vector<Index>& declared,
                       bool written, bool aliased) {
  if (tensor.rank < 0 || tensor.rank > kMaxRank)
    return text("has rank {}, and the limit is {}", tensor.rank, kMaxRank);
  const auto shape = std::span(tensor.shape).first(tensor.rank);
  const auto fits = [](std::int64_t size, const Index& wanted) {
    return size >= 0 && wanted.constant().value_or(size) == size;
  };
  if (tensor.dtype != dtype || !std::ranges::equal(shape, declared, fits)) {
    const std::string wanted = join(declared, ", ", [](const Index& size) {
      return size.constant() ? to_text(size) : "DYNAMIC";
    });
    return text("must be {}[{}], but it is {}[{}]", dtype, wanted, tensor.dtype, join(shape));
  }
  if (written && !tensor.writable) return "is read-only, but the kernel writes it";
  if (std::ranges::count(shape, 0) > 0) return "";
  if (tensor.data == nullptr) return "has no memory";
  if ((reinterpret_cast<std::uintptr_t>(tensor.data) & (info(dtype).bytes - 1U)) != 0) {
    return text("is not aligned to the {} bytes of {}; pass a copy", bytes_of(dtype), dtype);
  }
  if (aliased && !is_row_major(tensor))
    return "must be contiguous, since the kernel reshapes or reinterprets it in place";
  if (written && may_overlap_itself(tensor)) {
    return text("is written, but some of its elements share memory (shape [{}], strides [{}])",
                join(shape), join(std::span(tensor.strides).first(tensor.rank)));
  }
  return "";
}

}  // namespace

Uses::Uses(const ir::Program& program)
    : written(written_buffers(program)), aliased(program.buffers.size()) {
  for (const ir::Buffer& buffer : program.buffers) {
    if (buffer.base) aliased[*buffer.base] = true;
  }
}

std::int64_t Call::value_of(const Index& index) const {
  if (const auto constant = index.constant()) return *constant;
  return evaluate(index, [this](Symbol symbol) { return symbols[symbol.id]; });
}

void Call::bind(const ir::Program& program, const Uses& uses,
                std::span<const TensorRef> arguments) {
  if (count(arguments) != program.argument_count()) {
    throw UserError(program.where,
                    text("{}: takes {}, but got {}", program.name,
                         count_of(program.argument_count(), "tensor"), arguments.size()));
  }
  pointers.clear();
  symbols.clear();
  for (int i = 0; i < count(arguments); ++i) {
    const TensorRef& tensor = arguments[i];
    const std::vector<Index>& declared = program.declared_shapes[i];
    if (const std::string fault = find_fault(tensor, program.buffers[i].dtype, declared,
                                             uses.written[i], uses.aliased[i]);
        !fault.empty()) {
      throw UserError(program.where, text("{}: the argument '{}' {}", program.name,
                                          program.buffers[i].name, fault));
    }
    pointers.push_back(tensor.data);
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if (!declared[axis].constant()) symbols.push_back(tensor.shape[axis]);
    }
  }
  size_count = count(symbols);
  for (const TensorRef& tensor : arguments) {
    for (int axis = 0; axis < tensor.rank; ++axis) symbols.push_back(tensor.strides[axis]);
  }
  for (const ir::Requirement& requirement : program.requirements) {
    if (value_of(requirement.holds) != 0) continue;
    std::vector<std::string> seen;
    for (const Index& size : requirement.shown) {
      if (!size.constant())
        seen.push_back(text("{} is {}", program.describe(size), value_of(size)));
    }
    throw UserError(requirement.where,
                    text("{}: in this call, {}", requirement.complaint, join(seen, " and ")));
  }
  signature.classify(arguments, uses.written);
}

UserError error_for(const ir::Node& site, const prelude::Fault& fault) {
  const Wide position =
      fault.negative ? Wide{fault.position} : Wide{static_cast<std::uint64_t>(fault.position)};
  return index_error(site, position, fault.limit);
}

}  // namespace tilewright::driver
