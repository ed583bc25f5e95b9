// The arguments of the two-phase API, and its executor.
#pragma once

#include <stdbool.h>

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t aclnnStatus;
typedef struct aclOpExecutor aclOpExecutor;
typedef struct aclTensor aclTensor;
typedef struct aclScalar aclScalar;
typedef struct aclIntArray aclIntArray;
typedef struct aclFloatArray aclFloatArray;
typedef struct aclBoolArray aclBoolArray;
typedef struct aclTensorList aclTensorList;
typedef struct aclScalarList aclScalarList;

#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002
#define ACLNN_ERR_RUNTIME_ERROR 361001
#define ACLNN_ERR_INNER 561000
#define ACLNN_ERR_INNER_INFERSHAPE_ERROR 561001
#define ACLNN_ERR_INNER_TILING_ERROR 561002
#define ACLNN_ERR_INNER_FIND_KERNEL_ERROR 561003
#define ACLNN_ERR_INNER_CREATE_EXECUTOR 561101
#define ACLNN_ERR_INNER_NOT_TRANS_EXECUTOR 561102
#define ACLNN_ERR_INNER_NULLPTR 561103
#define ACLNN_ERR_INNER_STATIC_WORKSPACE_INVALID 561118

#ifndef ACLNN_API
#define ACLNN_API __attribute__((visibility("default")))
#endif

aclnnStatus aclnnInit(const char* configPath);
aclnnStatus aclnnFinalize(void);

/* Each gives null on failure. Strides and the offset count elements, and null strides are dense. */
aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewRank, aclDataType dataType,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageRank, void* data);
aclScalar* aclCreateScalar(void* value, aclDataType dataType);
aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t size);
aclFloatArray* aclCreateFloatArray(const float* values, uint64_t size);
aclBoolArray* aclCreateBoolArray(const bool* values, uint64_t size);
/* Destroying a list destroys its members. */
aclTensorList* aclCreateTensorList(const aclTensor* const* tensors, uint64_t size);
aclScalarList* aclCreateScalarList(const aclScalar* const* scalars, uint64_t size);

aclnnStatus aclDestroyTensor(const aclTensor* object);
aclnnStatus aclDestroyScalar(const aclScalar* object);
aclnnStatus aclDestroyIntArray(const aclIntArray* object);
aclnnStatus aclDestroyFloatArray(const aclFloatArray* object);
aclnnStatus aclDestroyBoolArray(const aclBoolArray* object);
aclnnStatus aclDestroyTensorList(const aclTensorList* object);
aclnnStatus aclDestroyScalarList(const aclScalarList* object);

/* The caller frees these three arrays with delete[]. */
aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** dims, uint64_t* rank);
aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** dims, uint64_t* rank);
aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** strides, uint64_t* rank);
aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** address);
aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset);
aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* dataType);
aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format);
aclnnStatus aclGetIntArraySize(const aclIntArray* object, uint64_t* size);
aclnnStatus aclGetFloatArraySize(const aclFloatArray* object, uint64_t* size);
aclnnStatus aclGetBoolArraySize(const aclBoolArray* object, uint64_t* size);
aclnnStatus aclGetTensorListSize(const aclTensorList* object, uint64_t* size);
aclnnStatus aclGetScalarListSize(const aclScalarList* object, uint64_t* size);

/* Between the phases, this keeps an executor for many runs, until it is destroyed. */
aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor* executor);
aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor);
/* Like aclDestroyAclOpExecutor, but it also accepts an executor that its run has freed. */
aclnnStatus aclDestroyOpExecutor(aclOpExecutor* executor);

/* New addresses for the next run. In the first three, each member of a list has its own index. */
aclnnStatus aclSetInputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                  void* address);
aclnnStatus aclSetOutputTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                                   void* address);
aclnnStatus aclSetTensorAddr(aclOpExecutor* executor, size_t index, aclTensor* tensor,
                             void* address);
aclnnStatus aclSetDynamicInputTensorAddr(aclOpExecutor* executor, size_t parameter, size_t position,
                                         aclTensorList* tensors, void* address);
aclnnStatus aclSetDynamicOutputTensorAddr(aclOpExecutor* executor, size_t parameter,
                                          size_t position, aclTensorList* tensors, void* address);
aclnnStatus aclSetDynamicTensorAddr(aclOpExecutor* executor, size_t parameter, size_t position,
                                    aclTensorList* tensors, void* address);

#ifdef __cplusplus
}
#endif
