// The two-phase API. The example operator Power is linked in, as a registered one.
#include <gtest/gtest.h>

#include <deque>
#include <numeric>

#include "acl/acl.h"
#include "aclnn_kernels/arithmetic.h"
#include "aclnn_kernels/contiguous.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_pow_tensor_tensor.h"

namespace {

using Extents = std::vector<int64_t>;
using Floats = std::vector<float>;

class Executor : public testing::Test {
 protected:
  void TearDown() override {
    for (const aclTensor* one : tensors_) aclDestroyTensor(one);
    for (void* data : memory_) aclrtFree(data);
  }

  template <class T>
  void* upload(const std::vector<T>& values) {
    void*& data = memory_.emplace_back();
    const size_t bytes = values.size() * sizeof(T);
    aclrtMalloc(&data, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(data, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
    return data;
  }
  aclTensor* view(void* data, aclDataType dtype, const Extents& shape, const Extents& strides = {},
                  int64_t offset = 0) {
    return tensors_.emplace_back(aclCreateTensor(shape.data(), shape.size(), dtype, strides.data(),
                                                 offset, ACL_FORMAT_ND, nullptr, 0, data));
  }
  aclTensor* floats(const Extents& shape, const Floats& values) {
    return view(upload(values), ACL_FLOAT, shape);
  }
  static Floats values_of(const aclTensor* tensor) {
    const auto* const data = static_cast<const float*>(tensor->GetStorageAddr());
    return {data, data + tensor->Numel()};
  }

  aclnnStatus run() {
    return CommonOpExecutorRun(bytes == 0 ? nullptr : upload(std::vector<char>(bytes, -1)), bytes,
                               executor, nullptr);
  }
  template <class Compose>
  void plan(const Compose& compose) {
    auto owned = CREATE_EXECUTOR();
    compose(owned.get());
    bytes = owned->GetWorkspaceSize();
    owned.ReleaseTo(&executor);
  }
  static const aclTensor* power(const aclTensor* a, const aclTensor* b, aclOpExecutor* executor) {
    const aclTensor* const result =
        executor->AllocTensor(a->GetDataType(), ge::FORMAT_ND, ge::FORMAT_ND);
    INFER_SHAPE(Power, OP_INPUT(a, b), OP_OUTPUT(result));
    ADD_TO_LAUNCHER_LIST_AICORE(Power, OP_INPUT(a, b), OP_OUTPUT(result));
    return result;
  }

  static void expect_failure(aclnnStatus status, aclnnStatus wanted, const char* cause) {
    EXPECT_EQ(status, wanted) << cause;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, aclGetRecentErrMsg());
  }

  float two_value = 2;
  const aclScalar two{&two_value, ge::DT_FLOAT};
  uint64_t bytes = 0;
  aclOpExecutor* executor = nullptr;

 private:
  std::vector<aclTensor*> tensors_;
  std::deque<void*> memory_;
};

TEST_F(Executor, FusesStridesCastsAndArithmeticWithNoWorkspace) {
  std::vector<aclFloat16> halves(8);
  for (int i = 0; i < 8; ++i) halves[i] = aclFloatToFloat16(static_cast<float>(i));
  const aclTensor* const transposed = view(upload(halves), ACL_FLOAT16, {2, 3}, {1, 2}, 1);
  aclTensor* const out = floats({2, 3}, Floats(6));
  ASSERT_EQ(
      aclnnAddGetWorkspaceSize(transposed, floats({3}, {10, 20, 30}), &two, out, &bytes, &executor),
      0);
  EXPECT_EQ(bytes, 0U);
  EXPECT_EQ(values_of(out), Floats(6));
  ASSERT_EQ(run(), 0);
  EXPECT_EQ(values_of(out), (Floats{21, 43, 65, 22, 44, 66}));
}

TEST_F(Executor, RefusesBadArgumentsAndWritesNothing) {
  aclTensor* const x = floats({3}, {1, 2, 3});
  aclTensor* const out = floats({3}, {7, 7, 7});
  aclTensor* const integers = view(out->GetStorageAddr(), ACL_INT32, {3});
  const auto add = [&](const aclTensor* a, const aclTensor* b, aclTensor* to) {
    return aclnnAddGetWorkspaceSize(a, b, &two, to, &bytes, &executor);
  };
  expect_failure(add(x, floats({2}, {1, 2}), out), 161002, "[3] and [2] do not broadcast");
  expect_failure(
      aclnnInplaceAddGetWorkspaceSize(out, floats({2, 1}, {1, 2}), &two, &bytes, &executor), 161002,
      "has the shape [2, 3], and the output [3]");
  expect_failure(add(x, x, integers), 161002, "cannot be cast to the output's DT_INT32");
  expect_failure(add(integers, integers, out), 161002, "alpha is DT_FLOAT");
  expect_failure(add(view(x->GetStorageAddr(), ACL_COMPLEX64, {1}), x, out), 161002,
                 "DT_COMPLEX64");
  expect_failure(add(view(x->GetStorageAddr(), ACL_FLOAT, Extents(9, 1)), x, out), 161002,
                 "8 axes");
  expect_failure(add(x, nullptr, out), 161001, "other is null");
  expect_failure(add(x, x, nullptr), 161001, "out is null");
  expect_failure(aclnnPowTensorTensorGetWorkspaceSize(x, x, out, nullptr, &executor), 161001,
                 "workspaceSize");
  EXPECT_EQ(executor, nullptr);
  expect_failure(run(), 161001, "the executor is null");

  ASSERT_EQ(add(view(x->GetStorageAddr(), ACL_FLOAT, {3}, {2}), x, out), 0);
  expect_failure(run(), 161002, "past the end of its allocation");
  ASSERT_EQ(add(x, x, view(out->GetStorageAddr(), ACL_FLOAT, {3}, {0})), 0);
  expect_failure(run(), 161002, "share memory");
  EXPECT_EQ(view(nullptr, ACL_FLOAT, {3}, {-1}), nullptr);
  EXPECT_EQ(values_of(out), (Floats{7, 7, 7}));
}

TEST_F(Executor, IsConsumedByItsRun) {
  aclTensor* const x = floats({2}, {1, 2});
  ASSERT_EQ(aclnnInplaceAddsGetWorkspaceSize(x, &two, &two, &bytes, &executor), 0);
  ASSERT_EQ(run(), 0);
  expect_failure(run(), 161002, "has been run or destroyed");
  EXPECT_EQ(values_of(x), (Floats{5, 6}));
  EXPECT_EQ(aclDestroyOpExecutor(executor), 0);
}

TEST_F(Executor, RepeatsWithNewAddresses) {
  aclTensor* const x = floats({2}, {1, 2});
  aclTensor* const out = floats({2}, {0, 0});
  const aclTensor* const first = view(out->GetStorageAddr(), ACL_FLOAT, {2});
  ASSERT_EQ(aclnnPowTensorTensorGetWorkspaceSize(floats({}, {3}), x, out, &bytes, &executor), 0);
  ASSERT_EQ(aclSetAclOpExecutorRepeatable(executor), 0);
  ASSERT_EQ(run(), 0);
  ASSERT_EQ(aclSetInputTensorAddr(executor, 1, x, upload(Floats{3, 4})), 0);
  ASSERT_EQ(aclSetTensorAddr(executor, 2, out, upload(Floats(2))), 0);
  ASSERT_EQ(run(), 0);
  EXPECT_EQ(values_of(first), (Floats{3, 9}));
  EXPECT_EQ(values_of(out), (Floats{27, 81}));
  expect_failure(aclSetOutputTensorAddr(executor, 1, out, &bytes), 161002, "index 1");
  expect_failure(aclSetInputTensorAddr(executor, 0, x, nullptr), 561103, "null");
  EXPECT_EQ(aclDestroyAclOpExecutor(executor), 0);
  expect_failure(run(), 161002, "destroyed");
}

TEST_F(Executor, DoesNothingWithEmptyTensors) {
  aclTensor* const empty = view(nullptr, ACL_FLOAT, {0, 3});
  ASSERT_EQ(aclnnAddGetWorkspaceSize(empty, floats({3}, {1, 2, 3}), &two, empty, &bytes, &executor),
            0);
  EXPECT_EQ(bytes, 0U);
  EXPECT_EQ(run(), 0);
}

TEST_F(Executor, PacksIntermediatesByLifetime) {
  aclTensor* const x = floats({1024}, Floats(1024, 1));
  plan([&](aclOpExecutor* steps) {
    const aclTensor* value = x;
    for (int i = 0; i < 5; ++i)
      value = l0op::Adds(
          l0op::Adds(power(value, steps->ConvertToTensor(&two, ge::DT_FLOAT), steps), 1, steps),
          i == 0 ? 0 : -2, steps);
    l0op::ViewCopy(l0op::Mul(value, x, steps), x, steps);
  });
  EXPECT_EQ(bytes, 2U * 4096);
  ASSERT_EQ(run(), 0);
  EXPECT_FLOAT_EQ(values_of(x)[1023], 3968);  // 2, 3, 8, 63, 3968.
}

TEST_F(Executor, KeepsAnIntermediateThatIsViewed) {
  Floats counting(6);
  std::iota(counting.begin(), counting.end(), 0);
  aclTensor* const out = floats({2, 2}, Floats(4));
  plan([&](aclOpExecutor* steps) {
    const aclTensor* const grid =
        l0op::Reshape(l0op::Adds(floats({6}, counting), 10, steps), {-1, 3}, steps);
    const aclTensor* const corner = steps->CreateView(grid, {2, 2}, {6}, {1, 3}, 1);
    l0op::ViewCopy(l0op::Reshape(l0op::Contiguous(corner, steps), {4}, steps), out, steps);
  });
  EXPECT_EQ(bytes, 512U);
  ASSERT_EQ(run(), 0);
  EXPECT_EQ(values_of(out), (Floats{11, 14, 12, 15}));
}

TEST_F(Executor, ReadsWhatAnEarlierStepWroteInPlace) {
  aclTensor* const x = floats({4}, {1, 2, 3, 4});
  plan([&](aclOpExecutor* steps) {
    l0op::AxpyInplace(view(x->GetStorageAddr(), ACL_FLOAT, {3}),
                      view(x->GetStorageAddr(), ACL_FLOAT, {3}, {1}, 1), 10, steps);
    l0op::ViewCopy(l0op::Add(x, x, steps), x, steps);
  });
  ASSERT_EQ(run(), 0);
  EXPECT_EQ(values_of(x), (Floats{2, 42, 64, 86}));
}

TEST_F(Executor, GivesAKernelDenseCopies) {
  aclTensor* const whole = floats({4}, {1, 2, 3, 4});
  const aclTensor* const odd = view(whole->GetStorageAddr(), ACL_FLOAT, {2}, {2}, 1);
  plan([&](aclOpExecutor* executor) {
    ADD_TO_LAUNCHER_LIST_AICORE(Power, OP_INPUT(odd, &two), OP_OUTPUT(odd));
  });
  ASSERT_EQ(aclSetAclOpExecutorRepeatable(executor), 0);
  expect_failure(CommonOpExecutorRun(nullptr, bytes, executor, nullptr), 161001,
                 "workspace is null");
  expect_failure(CommonOpExecutorRun(upload(Floats(1)), bytes, executor, nullptr), 161002,
                 "workspace is smaller");
  ASSERT_EQ(run(), 0);
  EXPECT_EQ(values_of(whole), (Floats{1, 4, 3, 16}));
  aclDestroyAclOpExecutor(executor);
}

TEST_F(Executor, RemembersAFailureThatWasIgnored) {
  aclTensor* const x = floats({3}, {1, 2, 3});
  const aclTensor* const integers = view(x->GetStorageAddr(), ACL_INT32, {3});
  const auto expect_plan_to_fail = [&](aclnnStatus status, const char* cause, const auto& fail) {
    plan([&](aclOpExecutor* steps) {
      l0op::ViewCopy(l0op::Add(x, x, steps), x, steps);
      fail(steps);
    });
    expect_failure(run(), status, cause);
  };
  expect_plan_to_fail(161002, "no row with the dtypes (base DT_FLOAT, exponent DT_INT32",
                      [&](aclOpExecutor* steps) { power(x, integers, steps); });
  expect_plan_to_fail(561001, "do not broadcast",
                      [&](aclOpExecutor* steps) { power(x, floats({2}, {1, 2}), steps); });
  expect_plan_to_fail(561002, "do not broadcast to [1]", [&](aclOpExecutor* executor) {
    ADD_TO_LAUNCHER_LIST_AICORE(Power, OP_INPUT(x, x), OP_OUTPUT(floats({1}, {0})));
  });
  expect_plan_to_fail(561003, "Absent is not registered", [&](aclOpExecutor* executor) {
    ADD_TO_LAUNCHER_LIST_AICORE(Absent, OP_INPUT(x), OP_OUTPUT(x));
  });
  expect_plan_to_fail(161002, "must have one dtype",
                      [&](aclOpExecutor* steps) { l0op::Axpy(x, integers, 2, steps); });
  expect_plan_to_fail(161002, "cannot go in place", [&](aclOpExecutor* steps) {
    l0op::AxpyInplace(x, floats({1}, {0}), 2, steps);
  });
  EXPECT_EQ(values_of(x), (Floats{1, 2, 3}));
}

TEST_F(Executor, ComputesExactlyOnTheControlCpu) {
  constexpr int64_t kLarge = (int64_t{1} << 60) + 1;
  aclTensor* const x = view(upload(Extents{kLarge}), ACL_INT64, {1});
  plan([&](aclOpExecutor* steps) { l0op::AxpyInplace(x, x, 2, steps); });
  ASSERT_EQ(run(), 0);
  EXPECT_EQ(*static_cast<int64_t*>(x->GetStorageAddr()), 3 * kLarge);
}

TEST_F(Executor, CannotRepeatACopyOntoItself) {
  aclTensor* const x = floats({1}, {1});
  plan([&](aclOpExecutor* steps) { l0op::ViewCopy(l0op::Contiguous(x, steps), x, steps); });
  expect_failure(aclSetAclOpExecutorRepeatable(executor), 561000, "onto itself");
  EXPECT_EQ(run(), 0);
}

TEST(Dtypes, AFailedPromotionCannotBeCast) {
  EXPECT_TRUE(op::CanCast(op::PromoteType(ge::DT_INT32, ge::DT_INT8), ge::DT_FLOAT));
  EXPECT_FALSE(op::CanCast(op::PromoteType(ge::DT_UINT32, ge::DT_INT8), ge::DT_FLOAT));
}

TEST_F(Executor, AnswersQueriesAboutATensor) {
  int64_t* strides = nullptr;
  uint64_t rank = 0;
  ASSERT_EQ(aclGetViewStrides(view(nullptr, ACL_INT8, {2, 3, 4}), &strides, &rank), 0);
  EXPECT_EQ(Extents(strides, strides + rank), (Extents{12, 4, 1}));
  delete[] strides;
  expect_failure(aclGetViewShape(nullptr, &strides, &rank), 161001, "null");
}

}  // namespace
