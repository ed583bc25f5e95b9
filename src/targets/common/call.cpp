#include "targets/common/call.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::targets {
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
  if (stored_as(tensor.dtype) != dtype || !std::ranges::equal(shape, declared, fits)) {
    const std::string wanted = join(declared, ", ", [](const Index& size) {
      return size.constant() ? to_text(size) : "DYNAMIC";
    });
    return text("must be {}[{}], but it is {}[{}]", dtype, wanted, tensor.dtype, join(shape));
  }
  if (written && !tensor.writable) return "is read-only, but the kernel writes it";
  if (std::ranges::count(shape, 0) > 0) return "";
  if (tensor.data == nullptr) return "has no memory";
  if (aliased && !is_row_major(tensor))
    return "must be contiguous, since the kernel reshapes or reinterprets it in place";
  if (written && may_overlap_itself(tensor)) {
    return text("is written, but some of its elements share memory (shape [{}], strides [{}])",
                join(shape), join(std::span(tensor.strides).first(tensor.rank)));
  }
  return "";
}

/// The builder has the same limit for static shapes. It keeps byte counts far from wrapping.
constexpr double kMostElements = 0x1p59;

/// An empty axis counts as 1, since the other axes still make strides.
double most_elements(const ir::Type& type, const std::function<double(Symbol)>& size_of) {
  double elements = 1;
  for (const ir::Dim& dim : type.dims) elements *= std::max(magnitude(dim.capacity, size_of), 1.0);
  return elements;
}

/// Visits the type of every value and every local tensor.
void for_each_type(const ir::Program& program,
                   const std::function<void(const ir::Type&, const SourceLocation&)>& visit) {
  for (const ir::Node& node : program.nodes) visit(node.type, node.where);
  for (const ir::Buffer& local : std::span(program.buffers).subspan(program.argument_count()))
    visit(ir::Type::full(local.dtype, local.shape), program.where);
}

std::int64_t find_safe_size(const ir::Program& program) {
  double size = kMostElements;
  for_each_type(program, [&](const ir::Type& type, const SourceLocation&) {
    while (size >= 1 && most_elements(type, [&](Symbol) { return size; }) > kMostElements)
      size /= 2;
  });
  return static_cast<std::int64_t>(size);
}

std::string sizes_in_call(const ir::Program& program, std::span<const Index> shown,
                          const Call& call) {
  std::vector<std::string> seen;
  for (const Index& size : shown) {
    if (!size.constant())
      seen.push_back(text("{} is {}", program.describe(size), call.value_of(size)));
  }
  return "in this call, " + join(seen, " and ");
}

}  // namespace

void check_argument(const ir::Program& program, ir::BufferId argument, const TensorRef& tensor,
                    bool written, bool aliased) {
  const ir::Buffer& buffer = program.buffers[argument];
  const std::string fault =
      find_fault(tensor, buffer.dtype, program.declared_shapes[argument], written, aliased);
  if (!fault.empty())
    throw UserError(program.where,
                    text("{}: the argument '{}' {}", program.name, buffer.name, fault));
}

void check_aligned(const ir::Program& program, ir::BufferId argument, const TensorRef& tensor) {
  const int bytes = bytes_of(tensor.dtype);
  if (reinterpret_cast<std::uintptr_t>(tensor.data) % bytes == 0 || is_empty(tensor)) return;
  throw UserError(program.where,
                  text("{}: the argument '{}' is not aligned to the {} bytes of {}, which only "
                       "compiled code for the CPU allows; pass a copy",
                       program.name, program.buffers[argument].name, bytes, tensor.dtype));
}

void check_requirement(const ir::Program& program, const ir::Requirement& requirement,
                       const Call& call) {
  if (call.value_of(requirement.holds) != 0) return;
  throw UserError(requirement.where, text("{}: {}", requirement.complaint,
                                          sizes_in_call(program, requirement.shown, call)));
}

void check_addressable(const ir::Program& program, const ir::Type& type,
                       const SourceLocation& where, const Call& call) {
  const auto size_of = [&](Symbol size) { return static_cast<double>(call.symbols[size.id]); };
  if (most_elements(type, size_of) <= kMostElements) return;
  const std::vector<Index> shape = type.capacities();
  std::set<Index> sizes;
  for (const Index& size : shape) {
    for (const Symbol symbol : symbols_in(size)) sizes.insert(index_of(symbol));
  }
  if (sizes.empty()) return;
  throw UserError(where,
                  text("the shape [{}] has too many elements to address: {}",
                       join(shape, ", ", [&](const Index& size) { return program.describe(size); }),
                       sizes_in_call(program, std::vector(sizes.begin(), sizes.end()), call)));
}

TensorRef describe_result(const ir::Program& program, std::span<const TensorRef> inputs,
                          int result) {
  if (count(inputs) != program.input_count()) {
    throw UserError(program.where, text("{}: takes {} before its results, but got {}", program.name,
                                        count_of(program.input_count(), "tensor"), inputs.size()));
  }
  const std::vector<Index>& shape = program.buffers[program.input_count() + result].shape;
  Call call;  // Only its sizes are filled in, and only if the shape needs them.
  if (!std::ranges::all_of(shape, [](const Index& size) { return size.constant().has_value(); })) {
    for (int i = 0; i < count(inputs); ++i) {
      check_argument(program, i, inputs[i], /*written=*/false, /*aliased=*/false);
      for (int axis = 0; axis < inputs[i].rank; ++axis) {
        if (!program.declared_shapes[i][axis].constant())
          call.symbols.push_back(inputs[i].shape[axis]);
      }
    }
    const auto is_of_a_result = [&](Symbol size) { return size.id >= count(call.symbols); };
    for (const ir::Requirement& requirement : program.requirements) {
      if (!any_symbol(requirement.holds, is_of_a_result))
        check_requirement(program, requirement, call);
    }
    check_addressable(program, ir::Type::full(DType::UInt8, shape), program.where, call);
  }
  std::array<std::int64_t, kMaxRank> sizes{};
  std::ranges::transform(shape, sizes.begin(),
                         [&](const Index& size) { return call.value_of(size); });
  return {nullptr, program.results[result], std::span(sizes).first(shape.size())};
}

Uses::Uses(const ir::Program& program)
    : written(written_buffers(program)),
      aliased(program.buffers.size()),
      safe_size(find_safe_size(program)) {
  for (const ir::Buffer& buffer : program.buffers) {
    if (buffer.base) aliased[*buffer.base] = true;
    has_constants |= buffer.is_constant;
  }
}

std::int64_t Call::bytes_for(const Index& bytes, int copies) const {
  if (bytes.constant() == 0) return 0;
  const double most =
      magnitude(bytes, [this](Symbol size) { return static_cast<double>(symbols[size.id]); });
  if (most * copies > 0x1p61)
    throw Error("out of memory: the kernel's temporaries need more bytes than can be addressed");
  return value_of(bytes);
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
    check_argument(program, i, tensor, uses.written[i], uses.aliased[i]);
    pointers.push_back(tensor.data);
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if (!declared[axis].constant()) symbols.push_back(tensor.shape[axis]);
    }
  }
  size_count = count(symbols);
  for (const TensorRef& tensor : arguments) {
    for (int axis = 0; axis < tensor.rank; ++axis) symbols.push_back(tensor.strides[axis]);
  }
  if (std::ranges::any_of(sizes(), [&](std::int64_t size) { return size > uses.safe_size; })) {
    for_each_type(program, [&](const ir::Type& type, const SourceLocation& where) {
      check_addressable(program, type, where, *this);
    });
  }
  for (const ir::Requirement& requirement : program.requirements)
    check_requirement(program, requirement, *this);
  warned.assign(program.warnings.size(), 0);
  for (const ir::Warn& warn : program.warns_at_launch) {
    if (value_of(warn.condition) != 0) warned[warn.warning] = 1;
  }
  signature.classify(arguments, uses.written);
}

UserError error_for(const ir::Node& site, const prelude::Fault& fault) {
  const Wide position =
      fault.negative ? Wide{fault.position} : Wide{static_cast<std::uint64_t>(fault.position)};
  return index_error(site, position, fault.limit);
}

}  // namespace tilewright::targets
