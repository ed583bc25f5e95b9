// The kernel of the power operator, launched by hand. Here either operand may be a scalar.
#include "../operators/power/op_kernel/power.h"

#include "split.h"

using namespace power_op;

constexpr int kMaxRank = 10;

/// An operand that is a scalar has no tensor, and its value is here.
struct PowerOperand {
  uint64_t strides[kMaxRank];
  uint32_t isScalar;
  float real;
  int64_t integer;
};

struct PowerTiling {
  uint64_t rank;
  uint64_t shape[kMaxRank];
  PowerOperand base;
  PowerOperand exponent;
};

template <typename T, typename Wide>
class TensorOrScalar {
 public:
  __aicore__ inline TensorOrScalar(TPipe& pipe, GM_ADDR data, const PowerTiling& tiling,
                                   const PowerOperand& layout)
      : tensor_(pipe, data, tiling.rank, tiling.shape, layout.strides), layout_(layout) {}

  __aicore__ inline LocalTensor<Wide> Fetch(uint64_t first, int32_t count, TBuf<>& scratch) {
    if (layout_.isScalar == 0) return tensor_.Fetch(first, count, scratch);
    const auto value =
        kIsInteger<Wide> ? static_cast<Wide>(layout_.integer) : static_cast<Wide>(layout_.real);
    Duplicate(tensor_.Values(), value, count);
    return tensor_.Values();
  }

 private:
  Operand<T, Wide> tensor_;
  const PowerOperand& layout_;
};

template <typename Base, typename Exponent, typename Result>
__global__ __aicore__ void power(GM_ADDR base, GM_ADDR exponent, GM_ADDR result,
                                 GM_ADDR /*workspace*/, GM_ADDR tiling) {
  GET_TILING_DATA_WITH_STRUCT(PowerTiling, sizes, tiling);
  uint64_t total = 1;
  for (uint64_t axis = 0; axis < sizes.rank; ++axis) total *= sizes.shape[axis];
  const Share share = ShareOfThisCore(total, ONE_BLK_SIZE / sizeof(Result));

  TPipe pipe;
  TensorOrScalar<Base, ComputedAs<Result>> bases(pipe, base, sizes, sizes.base);
  TensorOrScalar<Exponent, ComputedAs<Result>> exponents(pipe, exponent, sizes, sizes.exponent);
  Raise<Result>(pipe, bases, exponents, result, sizes.shape[sizes.rank - 1], share.first,
                share.last);
}
