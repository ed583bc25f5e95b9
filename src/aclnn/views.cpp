#include "aclnn/views.h"

#include <cstring>

#include "aclnn/spelling.h"
#include "aclnn/status.h"
#include "aclnn/vendor_types.h"
#include "base/scalar.h"
#include "tilewright_host/opdev_utils.h"

namespace tilewright::ops {
namespace {

/// The dtype of the real and imaginary parts of a complex dtype. Any other dtype is returned as it
/// is.
op::DataType part_of(op::DataType dtype) {
  if (!op::IsComplexType(dtype)) return dtype;
  return dtype == ge::DT_COMPLEX32   ? ge::DT_FLOAT16
         : dtype == ge::DT_COMPLEX64 ? ge::DT_FLOAT
                                     : ge::DT_DOUBLE;
}

void convert(void* to, op::DataType wanted, const void* from, op::DataType given) {
  const DType source = real_dtype(part_of(given));
  Scalar::load(source, from)
      .cast(real_dtype(part_of(wanted)), CastMode::None,
            is(source, kFloats) ? Overflow::Saturate : Overflow::Wrap)
      .store(to);
}

}  // namespace

View::View(std::shared_ptr<Storage> memory, const op::Shape& extents, op::DataType type,
           op::Format layout)
    : storage(std::move(memory)), dtype(type), format(layout) {
  set_shape(extents);
}

void View::set_shape(const op::Shape& extents) {
  shape = extents;
  strides.assign(shape.GetDimNum(), 1);
  for (size_t axis = strides.size(); axis-- > 1;)
    __builtin_mul_overflow(strides[axis], shape[axis], &strides[axis - 1]);
}

bool View::is_dense() const {
  if (shape.GetShapeSize() <= 0) return true;
  std::int64_t dense = 1;
  for (size_t axis = shape.GetDimNum(); axis-- > 0; dense *= shape[axis]) {
    if (axis >= strides.size() || (shape[axis] != 1 && strides[axis] != dense)) return false;
  }
  return true;
}

DType real_dtype(op::DataType dtype) {
  const VendorType* const type = find_type(dtype);
  if (type != nullptr && type->dtype) return *type->dtype;
  throw Failure(ACLNN_ERR_PARAM_INVALID, "the built-in operators do not compute with {}{}", dtype,
                op::IsComplexType(dtype) ? ", or any complex dtype" : "");
}

View workspace_view(const op::Shape& shape, op::DataType dtype, op::Format format) {
  return {std::make_shared<Storage>(Storage{Storage::Kind::Workspace}), shape, dtype, format};
}

View constant_view(const void* values, op::DataType given, std::int64_t size, op::DataType wanted) {
  const auto storage = std::make_shared<Storage>(Storage{Storage::Kind::Constant});
  storage->constant.resize(std::max<std::int64_t>(ge::GetSizeInBytes(size, wanted), 1));
  storage->data = storage->constant.data();
  for (std::int64_t i = 0; i < size; ++i) {
    char* const to = storage->data + ge::GetSizeInBytes(i, wanted);
    const char* const from = static_cast<const char*>(values) + ge::GetSizeInBytes(i, given);
    convert(to, wanted, from, given);
    if (op::IsComplexType(given) && op::IsComplexType(wanted))
      convert(to + op::TypeSize(wanted) / 2, wanted, from + op::TypeSize(given) / 2, given);
  }
  return {storage, {size}, wanted, ge::FORMAT_ND};
}

bool are_same(const View& a, const View& b) {
  return std::tie(a.storage, a.shape, a.strides, a.offset, a.dtype) ==
         std::tie(b.storage, b.shape, b.strides, b.offset, b.dtype);
}

char* address_of(const View& view) {
  return view.storage->data == nullptr
             ? nullptr
             : view.storage->data + ge::GetSizeInBytes(view.offset, view.dtype);
}

std::int64_t bytes_reached(const View& view) {
  const auto is_negative = [](std::int64_t number) { return number < 0; };
  bool is_sound = view.strides.size() == view.shape.GetDimNum() && view.offset >= 0 &&
                  view.shape.GetShapeSize() >= 0 && std::ranges::none_of(view.shape, is_negative) &&
                  std::ranges::none_of(view.strides, is_negative);
  if (is_sound && view.shape.GetShapeSize() == 0) return 0;
  Wide end = Wide{view.offset} + 1;
  for (size_t axis = 0; is_sound && axis < view.strides.size(); ++axis) {
    end += Wide{view.shape[axis] - 1} * view.strides[axis];
    is_sound = end <= INT64_MAX;
  }
  const std::int64_t bytes =
      is_sound ? ge::GetSizeInBytes(static_cast<std::int64_t>(end), view.dtype) : -1;
  if (bytes >= 0) return bytes;
  throw Failure(
      ACLNN_ERR_PARAM_INVALID,
      "there can be no tensor of {} with the shape {}, the strides [{}] and the offset {}",
      view.dtype, view.shape, join(view.strides), view.offset);
}

}  // namespace tilewright::ops

aclScalar::aclScalar(const void* value, op::DataType dtype) : tw_dtype(dtype) {
  std::memcpy(tw_bytes, value, std::max<int64_t>(ge::GetSizeInBytes(1, dtype), 0));
}

void aclScalar::tw_store(void* to, op::DataType dtype) const {
  tilewright::ops::guarded("aclScalar",
                           [&] { tilewright::ops::convert(to, dtype, tw_bytes, tw_dtype); });
}
