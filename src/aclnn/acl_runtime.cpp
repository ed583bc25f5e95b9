#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <new>

#include "acl/acl.h"
#include "aclnn/platform.h"
#include "aclnn/status.h"
#include "aclnn/vendor_types.h"
#include "base/scalar.h"

namespace {

using namespace tilewright;
using tilewright::ops::fail;

/// Streams and contexts have no state here, so every handle points to this variable.
int token;

aclError give_token(const char* function, void** handle) {
  if (handle == nullptr)
    return fail(ACL_ERROR_INVALID_PARAM, "{}: the result pointer is null", function);
  *handle = &token;
  return ACL_SUCCESS;
}

aclError allocate(const char* function, void** pointer, size_t size, bool host_writes_it) {
  if (pointer == nullptr || size == 0) {
    return fail(ACL_ERROR_INVALID_PARAM, "{}: the result pointer is null, or the size is 0",
                function);
  }
  try {
    *pointer = npu::allocate_global(size, host_writes_it, {});
    return ACL_SUCCESS;
  } catch (const std::bad_alloc&) {
    return fail(ACL_ERROR_BAD_ALLOC, "{}: {} bytes are not to be had", function, size);
  }
}

aclError check_range(const char* function, const void* data, size_t count, size_t room) {
  if (data == nullptr) return fail(ACL_ERROR_INVALID_PARAM, "{}: a pointer is null", function);
  if (count > room) {
    return fail(ACL_ERROR_INVALID_PARAM, "{}: {} bytes do not fit in {}", function, count, room);
  }
  if (npu::fits_allocation(data, count)) return ACL_SUCCESS;
  return fail(ACL_ERROR_INVALID_PARAM, "{}: {} bytes run past the end of an allocation", function,
              count);
}

}  // namespace

aclError aclInit(const char* /*configPath*/) { return ACL_SUCCESS; }
aclError aclFinalize() { return ACL_SUCCESS; }
aclError aclrtSetDevice(int32_t /*device*/) { return ACL_SUCCESS; }
aclError aclrtResetDevice(int32_t /*device*/) { return ACL_SUCCESS; }
aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
aclError aclrtCreateContext(aclrtContext* context, int32_t /*device*/) {
  return give_token(__func__, context);
}
aclError aclrtSetCurrentContext(aclrtContext /*context*/) { return ACL_SUCCESS; }
aclError aclrtDestroyContext(aclrtContext /*context*/) { return ACL_SUCCESS; }
aclError aclrtCreateStream(aclrtStream* stream) { return give_token(__func__, stream); }
aclError aclrtSynchronizeStream(aclrtStream /*stream*/) { return ACL_SUCCESS; }
aclError aclrtDestroyStream(aclrtStream /*stream*/) { return ACL_SUCCESS; }

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy /*policy*/) {
  return allocate(__func__, pointer, size, false);
}
aclError aclrtMallocHost(void** pointer, size_t size) {
  return allocate(__func__, pointer, size, true);
}

aclError aclrtFree(void* pointer) {
  if (npu::free_global(pointer)) return ACL_SUCCESS;
  return fail(ACL_ERROR_INVALID_PARAM, "aclrtFree: the pointer is not that of a live allocation");
}
aclError aclrtFreeHost(void* pointer) { return aclrtFree(pointer); }

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count,
                     aclrtMemcpyKind /*kind*/) {
  if (count == 0) return ACL_SUCCESS;
  if (const aclError error = check_range(__func__, dst, count, destMax)) return error;
  if (const aclError error = check_range(__func__, src, count, count)) return error;
  std::memmove(dst, src, count);
  npu::mark_written(dst);
  return ACL_SUCCESS;
}

aclError aclrtMemcpy2d(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width,
                       size_t height, aclrtMemcpyKind kind) {
  if (const aclError error = check_range(__func__, src, width, spitch)) return error;
  for (size_t row = 0; row < height; ++row) {
    if (const aclError error =
            aclrtMemcpy(static_cast<char*>(dst) + row * dpitch, dpitch,
                        static_cast<const char*>(src) + row * spitch, width, kind)) {
      return error;
    }
  }
  return ACL_SUCCESS;
}

aclError aclrtMemset(void* pointer, size_t maxCount, int32_t value, size_t count) {
  if (const aclError error = check_range(__func__, pointer, count, maxCount)) return error;
  std::memset(pointer, value, count);
  npu::mark_written(pointer);
  return ACL_SUCCESS;
}

aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream /*stream*/) {
  return aclrtMemcpy(dst, destMax, src, count, kind);
}
aclError aclrtMemcpy2dAsync(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width,
                            size_t height, aclrtMemcpyKind kind, aclrtStream /*stream*/) {
  return aclrtMemcpy2d(dst, dpitch, src, spitch, width, height, kind);
}
aclError aclrtMemsetAsync(void* pointer, size_t maxCount, int32_t value, size_t count,
                          aclrtStream /*stream*/) {
  return aclrtMemset(pointer, maxCount, value, count);
}

size_t aclDataTypeSize(aclDataType dataType) {
  const auto* const type = tilewright::ops::find_type(dataType);
  return type == nullptr ? 0 : type->bits / 8;
}

aclFloat16 aclFloatToFloat16(float value) {
  aclFloat16 bits = 0;
  Scalar::from_real(DType::Float16, value).store(&bits);
  return bits;
}

float aclFloat16ToFloat(aclFloat16 value) {
  return static_cast<float>(Scalar::load(DType::Float16, &value).real());
}

const char* aclGetRecentErrMsg() { return tilewright::ops::take_errors().c_str(); }

const char* aclrtGetSocName() {
  thread_local std::string name;
  name = text("Ascend{}", tilewright::ops::current_chip().name);
  return name.c_str();
}

void aclAppLog(aclLogLevel level, const char* function, const char* /*file*/, uint32_t /*line*/,
               const char* format, ...) {
  std::array<char, 2048> message{};
  va_list values;
  va_start(values, format);
  static_cast<void>(std::vsnprintf(message.data(), message.size(), format, values));
  va_end(values);
  tilewright::ops::log_values(static_cast<tilewright::ops::Severity>(level), function, "%s",
                              {npu::printed(message.data())});
}
