#include "chip/kernel.h"

#include <cstring>

#include "base/check.h"

namespace tilewright {
namespace {

using Kind = npu::EntryParameter::Kind;

/// The bytes of a number, converted to the parameter's type.
std::string number_for(const npu::EntryParameter& parameter, const Scalar& given) {
  const DType dtype = parameter.type.dtype;
  const Scalar value = given.cast(dtype);
  if (!is(dtype, kFloats) && (is(given.dtype(), kFloats) || value.integer() != given.integer())) {
    throw UserError(text("is {}, which the parameter's type, {}, cannot hold", given, dtype));
  }
  std::string bytes(sizeof(std::uint64_t), 0);
  value.store(bytes.data());
  return bytes;
}

std::string describe(const npu::EntryParameter& parameter) {
  if (parameter.kind == Kind::Pointer) return "a tensor, bytes or None";
  return parameter.kind == Kind::Number ? "a number"
                                        : text("the {} bytes of a struct", parameter.bytes);
}

}  // namespace

CoreKernel::CoreKernel(const Source& source) : source_(source), module_(build(source)) {
  name_ = module_.entry<const char*(npu::Entry*)>()(&entry_);
  if (entry_.kernel == nullptr) {
    if (source.key == ~std::uint64_t{0})
      throw UserError("GET_TPL_TILING_KEY was given a value that is not declared");
    throw UserError(
        text("the tiling key is {}, and ASCENDC_TPL_SEL selects no such instantiation of {}",
             source.key.value_or(0), name_));
  }
  if (!source.template_arguments.empty()) name_ += text("<{}>", join(source.template_arguments));
}

npu::Report CoreKernel::launch(std::span<const Argument> arguments, std::int64_t blocks,
                               std::uint64_t tiling_key, npu::Options options) const {
  if (count(arguments) != entry_.count) {
    throw UserError(text("{} takes {}, and is given {}", name_, count_of(entry_.count, "argument"),
                         arguments.size()));
  }
  options.chip = source_.chip;
  if (options.checking == npu::Checking::On &&
      std::ranges::count(source_.flags, toolchain::kNoAutomaticOrder) != 0)
    options.checking = npu::Checking::Strict;
  npu::GlobalMemory memory;
  std::vector<std::string> values(arguments.size());
  std::vector<const void*> addresses;
  void* const* workspace = nullptr;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const npu::EntryParameter& parameter = entry_.parameters[i];
    const std::string name = text("argument {}", i + 1);
    const auto require = [&](Kind kind, size_t bytes = 0) {
      if (parameter.kind == kind &&
          (kind != Kind::Struct || std::cmp_equal(bytes, parameter.bytes)))
        return;
      throw UserError("must be " + describe(parameter));
    };
    const auto place = Overloaded{
        [&](const Scalar& number) -> const void* {
          require(Kind::Number);
          return (values[i] = number_for(parameter, number)).data();
        },
        [&](const std::string& bytes) -> const void* {
          if (parameter.kind == Kind::Pointer) return memory.add_copy(bytes, name);
          require(Kind::Struct, bytes.size());
          return bytes.data();
        },
        [&](std::nullptr_t) -> const void* {
          require(Kind::Pointer);
          return (values[i] = std::string(sizeof(void*), 0)).data();
        },
        [&](const Workspace& wanted) -> const void* {
          require(Kind::Pointer);
          return workspace = memory.add_scratch(wanted.data, wanted.bytes, "the workspace");
        },
        [&](const TensorRef& tensor) -> const void* {
          require(Kind::Pointer);
          if (parameter.type.bits > 8 && parameter.type.dtype != tensor.dtype) {
            throw UserError(
                text("is {}, and the parameter points to {}", tensor.dtype, parameter.type.dtype));
          }
          return memory.add(npu::shaped(tensor, name).memory);
        },
        [&](const Within& pointer) -> const void* {
          require(Kind::Pointer);
          return memory.add(pointer.memory, pointer.offset);
        },
        [&](const std::vector<npu::Shaped>& tensors) -> const void* {
          require(Kind::Pointer);
          return memory.add_list(tensors, name);
        }};
    try {
      addresses.push_back(std::visit(place, arguments[i]));
    } catch (const UserError& error) {
      throw UserError(text("{} of {} {}", name, name_, error.what()));
    }
  }

  npu::Launch launch{
      name_, {source_.file, 0}, [&] { entry_.call(entry_.kernel, addresses.data()); }, blocks,
      1,     tiling_key,        memory.lay_out(options.checking != npu::Checking::Off)};
  if (workspace != nullptr) launch.user_workspace = *workspace;
  launch.code = reinterpret_cast<const void*>(entry_.kernel);
  npu::Report report = npu::run(launch, options);
  memory.write_back(report);
  return report;
}

}  // namespace tilewright
