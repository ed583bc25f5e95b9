// Makes, destroys and queries the arguments of the two-phase API.
#include <functional>

#include "aclnn/status.h"
#include "aclnn/views.h"
#include "tilewright_host/opdev_utils.h"

namespace {

using namespace tilewright::ops;

void require(bool is_there, const char* what) {
  if (!is_there) throw Failure(ACLNN_ERR_PARAM_NULLPTR, "{} is null", what);
}

template <class Make>
auto create(const char* function, const Make& make) {
  decltype(make()) made = nullptr;
  guarded(function, [&] { made = make(); });
  return made;
}

template <class Array, class T>
Array* create_array(const char* function, const T* values, uint64_t size) {
  return create(function, [&] {
    require(values != nullptr || size == 0, "the array");
    return new Array(values, size);
  });
}

template <class T>
aclnnStatus destroy(const T* object) {
  if constexpr (std::is_same_v<T, aclTensorList> || std::is_same_v<T, aclScalarList>) {
    for (uint64_t i = 0; object != nullptr && i < object->Size(); ++i) delete (*object)[i];
  }
  delete object;
  return ACLNN_SUCCESS;
}

template <class T, class Result, class Read>
aclnnStatus query(const char* function, const T* object, Result* result, Read read) {
  return guarded(function, [&] {
    require(object != nullptr && result != nullptr, "an argument");
    *result = static_cast<Result>(std::invoke(read, object));
  });
}

template <class Read>
aclnnStatus query_list(const char* function, const aclTensor* tensor, int64_t** values,
                       uint64_t* size, Read read) {
  return guarded(function, [&] {
    require(tensor != nullptr && values != nullptr && size != nullptr, "an argument");
    const auto& list = std::invoke(read, tensor);
    *size = list.end() - list.begin();
    std::ranges::copy(list, *values = new int64_t[*size]);
  });
}

op::Shape shape_of(const int64_t* extents, uint64_t rank) {
  require(extents != nullptr || rank == 0, "the shape");
  if (rank > op::MAX_DIM_NUM)
    throw Failure(ACLNN_ERR_PARAM_INVALID, "the rank is {}, and the limit is {}", rank,
                  op::MAX_DIM_NUM);
  return op::Shape(extents, rank);
}

}  // namespace

aclnnStatus aclnnInit(const char* /*configPath*/) { return ACLNN_SUCCESS; }
aclnnStatus aclnnFinalize() { return ACLNN_SUCCESS; }

aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewRank, aclDataType dataType,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageRank, void* data) {
  return create(__func__, [&] {
    View view(std::make_shared<Storage>(Storage{Storage::Kind::Callers, static_cast<char*>(data)}),
              shape_of(viewDims, viewRank), op::ToOpDataType(dataType),
              static_cast<op::Format>(format));
    if (strides != nullptr) view.strides.assign(strides, strides + viewRank);
    view.offset = offset;
    bytes_reached(view);
    auto tensor = std::make_unique<aclTensor>(std::move(view));
    if (storageDims != nullptr) tensor->SetStorageShape(shape_of(storageDims, storageRank));
    return tensor.release();
  });
}

aclScalar* aclCreateScalar(void* value, aclDataType dataType) {
  return create(__func__, [&] {
    require(value != nullptr, "the value");
    if (aclDataTypeSize(dataType) == 0)
      throw Failure(ACLNN_ERR_PARAM_INVALID, "there is no scalar of dtype {}", int{dataType});
    return new aclScalar(value, op::ToOpDataType(dataType));
  });
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t size) {
  return create_array<aclIntArray>(__func__, values, size);
}
aclFloatArray* aclCreateFloatArray(const float* values, uint64_t size) {
  return create_array<aclFloatArray>(__func__, values, size);
}
aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t size) {
  return create_array<aclBoolArray>(__func__, values, size);
}
aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t size) {
  return create_array<aclTensorList>(__func__, tensors, size);
}
aclScalarList* aclCreateScalarList(const aclScalar* const* scalars, uint64_t size) {
  return create_array<aclScalarList>(__func__, scalars, size);
}

aclnnStatus aclDestroyTensor(const aclTensor* object) { return destroy(object); }
aclnnStatus aclDestroyScalar(const aclScalar* object) { return destroy(object); }
aclnnStatus aclDestroyIntArray(const aclIntArray* object) { return destroy(object); }
aclnnStatus aclDestroyFloatArray(const aclFloatArray* object) { return destroy(object); }
aclnnStatus aclDestroyBoolArray(const aclBoolArray* object) { return destroy(object); }
aclnnStatus aclDestroyTensorList(const aclTensorList* object) { return destroy(object); }
aclnnStatus aclDestroyScalarList(const aclScalarList* object) { return destroy(object); }

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** dims, uint64_t* rank) {
  return query_list(__func__, tensor, dims, rank, &aclTensor::GetViewShape);
}
aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** dims, uint64_t* rank) {
  return query_list(__func__, tensor, dims, rank, &aclTensor::GetStorageShape);
}
aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** strides, uint64_t* rank) {
  return query_list(__func__, tensor, strides, rank, &aclTensor::GetViewStrides);
}
aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** address) {
  return query(__func__, tensor, address,
               [](const aclTensor* own) { return own->tw_view.storage->data; });
}
aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset) {
  return query(__func__, tensor, offset, &aclTensor::GetViewOffset);
}
aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* dataType) {
  return query(__func__, tensor, dataType, &aclTensor::GetDataType);
}
aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format) {
  return query(__func__, tensor, format, &aclTensor::GetViewFormat);
}
aclnnStatus aclGetIntArraySize(const aclIntArray* object, uint64_t* size) {
  return query(__func__, object, size, &aclIntArray::Size);
}
aclnnStatus aclGetFloatArraySize(const aclFloatArray* object, uint64_t* size) {
  return query(__func__, object, size, &aclFloatArray::Size);
}
aclnnStatus aclGetBoolArraySize(const aclBoolArray* object, uint64_t* size) {
  return query(__func__, object, size, &aclBoolArray::Size);
}
aclnnStatus aclGetTensorListSize(const aclTensorList* object, uint64_t* size) {
  return query(__func__, object, size, &aclTensorList::Size);
}
aclnnStatus aclGetScalarListSize(const aclScalarList* object, uint64_t* size) {
  return query(__func__, object, size, &aclScalarList::Size);
}
