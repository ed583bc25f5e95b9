// Support code for emitted Ascend C. A kernel gets a copy of each paragraph whose name it uses, so
// each defines one name, after those that it needs.

using i64 = int64_t;

template <typename T>
constexpr T kLowest = T(T(1) << (8 * sizeof(T) - 1));

constexpr float kInfinity = __builtin_huge_valf();

constexpr float kNaN = __builtin_nanf("");

__aicore__ inline i64 min(i64 a, i64 b) { return a < b ? a : b; }

__aicore__ inline i64 max(i64 a, i64 b) { return a < b ? b : a; }

__aicore__ inline i64 div(i64 a, i64 b) { return b == 0 ? 0 : b == -1 ? -a : a / b; }

__aicore__ inline i64 mod(i64 a, i64 b) { return b == 0 || b == -1 ? 0 : a % b; }

/// At least one grain.
__aicore__ inline i64 Padded(i64 count, i64 grain) {
  return (max(count, 1) + grain - 1) / grain * grain;
}

/// Rounded so that a second rounding cannot take it for a tie.
__aicore__ inline float ToOddFloat(i64 number) {
  const uint64_t size = number < 0 ? -static_cast<uint64_t>(number) : number;
  uint64_t unit = 1;
  while (size / unit >> 24 != 0) unit *= 2;
  const auto odd =
      static_cast<float>(static_cast<i64>((size / unit | (size % unit != 0 ? 1 : 0)) * unit));
  return number < 0 && odd > 0 ? -odd : odd;
}

template <typename T, typename U>
__aicore__ inline LocalTensor<T> As(const LocalTensor<U>& tensor) {
  return tensor.template ReinterpretCast<T>();
}

template <HardEvent event>
__aicore__ inline void Order() {
  const auto id = static_cast<event_t>(GetTPipePtr()->FetchEventID(event));
  SetFlag<event>(id);
  WaitFlag<event>(id);
}

/// Lets this core touch global memory that its earlier copies did.
__aicore__ inline void FinishCopies() {
  Order<HardEvent::MTE3_S>();
  Order<HardEvent::S_MTE2>();
  Order<HardEvent::S_MTE3>();
}

template <typename T>
__aicore__ inline GlobalTensor<T> TensorAt(__gm__ T* address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(address);
  return tensor;
}

/// Copies bypass the scalar unit's cache.
template <typename T>
__aicore__ inline void DropCachedScalars(__gm__ T* address) {
  DataCacheCleanAndInvalid<T, CacheLine::ENTIRE_DATA_CACHE>(TensorAt(address));
}

template <typename T>
__aicore__ inline T ScalarIn(const LocalTensor<T>& tensor) {
  Order<HardEvent::V_S>();
  const T value = tensor.GetValue(0);
  Order<HardEvent::S_V>();
  return value;
}

/// A position that is out of range stops the kernel, or is skipped where assertions are compiled
/// out.
__aicore__ inline bool IsInRange(i64 position, i64 limit) {
  ascendc_assert(position >= 0 && position < limit,
                 "a gather's or a scatter's position is out of range");
  return position >= 0 && position < limit;
}

/// A Matmul configuration that lets the rows of an operand be more than 65535 elements apart.
constexpr MatmulConfig kLongStrides = GetNormalConfig(true);

template <typename T, typename Sum, bool transposesA, bool transposesB>
using Multiplier = matmul::Matmul<MatmulType<TPosition::GM, CubeFormat::ND, T, transposesA>,
                                  MatmulType<TPosition::GM, CubeFormat::ND, T, transposesB>,
                                  MatmulType<TPosition::GM, CubeFormat::ND, Sum>,
                                  MatmulType<TPosition::GM, CubeFormat::ND, Sum>, kLongStrides>;

/// Each request gives its own shape, so only the tile matters here. It has two buffers for each
/// operand, in L1 and in L0.
template <typename T>
__aicore__ inline TCubeTiling CubeTilingFor(int32_t rows, int32_t columns) {
  TCubeTiling tiling = {};
  tiling.M = tiling.singleCoreM = tiling.baseM = rows;
  tiling.N = tiling.singleCoreN = tiling.baseN = columns;
  tiling.Ka = tiling.Kb = tiling.singleCoreK = tiling.baseK = 128 / sizeof(T);
  tiling.usedCoreNum = tiling.stepM = tiling.stepN = tiling.stepKa = tiling.stepKb = tiling.dbL0C =
      1;
  tiling.depthA1 = tiling.depthB1 = tiling.dbL0A = tiling.dbL0B = 2;
  return tiling;
}

template <typename T>
struct StoredMatrix {
  __gm__ T* first;
  i64 pitch;
  bool isTransposed;
};

template <typename T>
__aicore__ inline StoredMatrix<T> ByRows(__gm__ T* first, i64 pitch) {
  return {first, pitch, false};
}

template <typename T>
__aicore__ inline StoredMatrix<T> ByColumns(__gm__ T* first, i64 pitch) {
  return {first, pitch, true};
}

/// Returns at once. WaitIterateAll waits for the oldest request that has not been waited for.
template <typename Cube, typename Sum, typename T>
__aicore__ inline void RequestProduct(Cube& cube, StoredMatrix<Sum> c, StoredMatrix<T> a,
                                      StoredMatrix<T> b, i64 rows, i64 columns, i64 depth) {
  cube.SetOrgShape(a.isTransposed ? a.pitch : rows, b.isTransposed ? columns : b.pitch,
                   a.isTransposed ? depth : a.pitch, b.isTransposed ? b.pitch : depth, c.pitch);
  cube.SetSingleShape(rows, columns, depth);
  cube.SetTensorA(TensorAt(a.first), a.isTransposed);
  cube.SetTensorB(TensorAt(b.first), b.isTransposed);
  cube.template IterateAll<false>(TensorAt(c.first), 0, false, /*waitIterateAll=*/true);
}

/// How many rows one copy can take, and the gaps after each. Sizes count elements.
template <typename T>
struct Rows {
  __aicore__ inline Rows(i64 length, i64 stride, i64 pitch) : bytes(length * sizeof(T)) {
    const i64 gap = (stride - length) * i64(sizeof(T));
    if (gap < 0 || gap > UINT32_MAX) return;
    atOnce = 4095;
    globalGap = gap;
    localGap = (pitch * sizeof(T) - Padded(bytes, 32)) / 32;
  }
  uint32_t bytes;
  uint32_t globalGap = 0;
  uint32_t localGap = 0;
  i64 atOnce = 1;
};

template <typename T>
__aicore__ inline void LoadRows(const LocalTensor<T>& to, __gm__ T* from, i64 length, i64 count = 1,
                                i64 stride = 0, i64 pitch = 0) {
  const Rows<T> rows(length, stride, pitch);
  for (i64 row = 0; row < count && length > 0; row += rows.atOnce) {
    const auto taken = static_cast<uint16_t>(min(rows.atOnce, count - row));
    DataCopyPad(to[row * pitch], TensorAt(from + row * stride),
                DataCopyExtParams{taken, rows.bytes, rows.globalGap, rows.localGap, 0},
                DataCopyPadExtParams<T>{});
  }
}

template <typename T>
__aicore__ inline void StoreRows(const LocalTensor<T>& from, __gm__ T* to, i64 length,
                                 i64 count = 1, i64 stride = 0, i64 pitch = 0) {
  const Rows<T> rows(length, stride, pitch);
  for (i64 row = 0; row < count && length > 0; row += rows.atOnce) {
    const auto taken = static_cast<uint16_t>(min(rows.atOnce, count - row));
    DataCopyPad(TensorAt(to + row * stride), from[row * pitch],
                DataCopyExtParams{taken, rows.bytes, rows.localGap, rows.globalGap, 0});
  }
}

template <typename T>
__aicore__ inline void CopyTile(const LocalTensor<T>& to, const LocalTensor<T>& from, i64 count) {
  DataCopy(As<uint8_t>(to), As<uint8_t>(from), Padded(count * sizeof(T), 32));
}

/// Keeps the low bits of what the integer cannot hold.
template <typename To, typename From>
__aicore__ inline void CastWrapping(const LocalTensor<To>& to, const LocalTensor<From>& from,
                                    RoundMode mode, int32_t count) {
#if __NPU_ARCH__ >= 3510
  SetCtrlSpr<59, 59>(1);
  Cast(to, from, mode, count);
  SetCtrlSpr<59, 59>(0);
#else
  SetSaturationFlag<SaturationMode::CAST>(false);
  Cast(to, from, mode, count);
  SetSaturationFlag<SaturationMode::CAST>(true);
#endif
}

template <typename T>
__aicore__ inline i64 ElementOf(const T& operand, int32_t i) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<i64>(operand);
  } else {
    return static_cast<i64>(operand.GetValue(i));
  }
}

enum class Wide { Add, Sub, Mul, Maximum, Minimum, Equal, NotEqual, Less, LessEqual, Select };

/// The vector unit has no INT64 arithmetic, so the scalar unit takes the elements one by one. Each
/// operand is a tensor or a number, and only Select uses the third.
template <Wide operation, typename To, typename A, typename B, typename C>
__aicore__ inline void OneByOne(const LocalTensor<To>& to, const A& first, const B& second,
                                const C& third, int32_t count) {
  Order<HardEvent::V_S>();
  for (int32_t i = 0; i < count; ++i) {
    const i64 a = ElementOf(first, i);
    const i64 b = ElementOf(second, i);
    const auto bits = static_cast<uint64_t>(a);  // Unsigned arithmetic wraps.
    const i64 results[] = {i64(bits + b), i64(bits - b), i64(bits * b), max(a, b), min(a, b),
                           a == b,        a != b,        a < b,         a <= b,    b};
    const i64 otherwise = ElementOf(third, i);
    to.SetValue(i, static_cast<To>(operation == Wide::Select && a == 0 ? otherwise
                                                                       : results[int(operation)]));
  }
  Order<HardEvent::S_V>();
}

/// Takes every so many elements. `offsets` is scratch space for `count` integers.
template <typename T>
__aicore__ inline void TakeEvery(const LocalTensor<T>& to, const LocalTensor<T>& from,
                                 const LocalTensor<int32_t>& offsets, int32_t count, int32_t step,
                                 uint32_t first = 0) {
  if (count == 0) return;
  ArithProgression(offsets, 0, step * int32_t(sizeof(T)), count);
  PipeBarrier<PIPE_V>();
  Gather(to, from, As<uint32_t>(offsets), first * sizeof(T), count);
  PipeBarrier<PIPE_V>();
}

/// Brings together elements that were each loaded into a block, which the copy filled with them.
/// `spare` has 4 bytes for each.
template <typename T>
__aicore__ inline void Pack(const LocalTensor<T>& to, const LocalTensor<T>& blocks,
                            const LocalTensor<int32_t>& spare, int32_t count) {
  if constexpr (sizeof(T) > 1) {
    TakeEvery(to, blocks, spare, count, 32 / sizeof(T));
  } else {
    // Gather takes no bytes, so each comes twice, and goes back through the casts that there are.
    TakeEvery(As<uint16_t>(to), As<uint16_t>(blocks), spare, count, 16);
    ShiftRight(As<uint16_t>(to), As<uint16_t>(to), uint16_t(8), count);
    PipeBarrier<PIPE_V>();
    Cast(As<half>(spare), As<int16_t>(to), RoundMode::CAST_NONE, count);
    PipeBarrier<PIPE_V>();
    Cast(As<uint8_t>(to), As<half>(spare), RoundMode::CAST_NONE, count);
  }
}

/// Fills a block with each element.
template <typename T>
__aicore__ inline void Spread(const LocalTensor<T>& blocks, const LocalTensor<T>& from, i64 count) {
  constexpr i64 kRepeats = 254;  // Even, so that each call's source starts on a block.
  for (i64 first = 0; first < count; first += 8 * kRepeats) {
    Brcb(blocks[first * (32 / sizeof(T))], from[first], min(kRepeats, (count - first + 7) / 8),
         {1, 8});
  }
}

/// From [rows][1] to [rows][pitch].
template <typename T>
__aicore__ inline void StretchLast(const LocalTensor<T>& to, const LocalTensor<T>& from,
                                   uint32_t rows, uint32_t pitch) {
  const uint32_t toShape[] = {rows, pitch};
  const uint32_t fromShape[] = {rows, 1};
  if (rows > 0) Broadcast<T, 2, 1>(to, from, toShape, fromShape);
}

/// From [outer][1][inner] to [outer][times][inner], where `inner` is whole blocks. It goes from the
/// end, so it can work in place.
template <bool inPlace, typename T>
__aicore__ inline void Stretch(const LocalTensor<T>& to, const LocalTensor<T>& from, uint32_t outer,
                               uint32_t times, uint32_t inner) {
  for (uint32_t i = outer; i-- > 0 && inner > 0;) {
    const uint32_t kept = inPlace && i * times == i ? 1 : 0;
    const uint32_t toShape[] = {times - kept, inner};
    const uint32_t fromShape[] = {1, inner};
    if (times > kept)
      Broadcast<T, 2, 0>(to[(i * times + kept) * inner], from[i * inner], toShape, fromShape);
    PipeBarrier<PIPE_V>();
  }
}

/// Repeats a dense array along its axes of size 1. The result's rows are whole blocks.
template <typename T, int rank>
__aicore__ inline void BroadcastExtend(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                       const uint32_t* dstShape, const uint32_t* srcShape) {
  uint32_t outer = 1;
  for (int axis = 0; axis < rank - 1; ++axis) outer *= srcShape[axis];
  uint32_t inner = dstShape[rank - 1];
  if (outer == 0) return;
  if (srcShape[rank - 1] == inner) {
    CopyTile(dst, src, outer * inner);
  } else {
    StretchLast(dst, src, outer, inner);
  }
  PipeBarrier<PIPE_V>();
  for (int axis = rank - 2; axis >= 0; inner *= dstShape[axis--]) {
    outer /= srcShape[axis];
    if (srcShape[axis] != dstShape[axis]) Stretch<true>(dst, dst, outer, dstShape[axis], inner);
  }
}

struct ByAdd {
  template <typename T, typename... Span>
  static __aicore__ inline void Combine(const LocalTensor<T>& to, const LocalTensor<T>& other,
                                        const Span&... span) {
    Add(to, to, other, span...);
  }
  static __aicore__ inline void Finish(const LocalTensor<float>& to, const LocalTensor<float>& from,
                                       int32_t length, int32_t rows, int32_t blocks) {
    WholeReduceSum(to, from, length, rows, 1, 1, blocks);
  }
};

struct ByMul {
  template <typename T, typename... Span>
  static __aicore__ inline void Combine(const LocalTensor<T>& to, const LocalTensor<T>& other,
                                        const Span&... span) {
    Mul(to, to, other, span...);
  }
};

struct ByMax {
  template <typename T, typename... Span>
  static __aicore__ inline void Combine(const LocalTensor<T>& to, const LocalTensor<T>& other,
                                        const Span&... span) {
    Max(to, to, other, span...);
  }
  static __aicore__ inline void Finish(const LocalTensor<float>& to, const LocalTensor<float>& from,
                                       int32_t length, int32_t rows, int32_t blocks) {
    WholeReduceMax(to, from, length, rows, 1, 1, blocks, ReduceOrder::ORDER_ONLY_VALUE);
  }
};

struct ByMin {
  template <typename T, typename... Span>
  static __aicore__ inline void Combine(const LocalTensor<T>& to, const LocalTensor<T>& other,
                                        const Span&... span) {
    Min(to, to, other, span...);
  }
  static __aicore__ inline void Finish(const LocalTensor<float>& to, const LocalTensor<float>& from,
                                       int32_t length, int32_t rows, int32_t blocks) {
    WholeReduceMin(to, from, length, rows, 1, 1, blocks, ReduceOrder::ORDER_ONLY_VALUE);
  }
};

/// Combines the halves of each row, in place, until at most `most` elements are left.
template <typename By, typename T>
__aicore__ inline i64 FoldRows(const LocalTensor<T>& x, i64 rows, i64 length, i64 pitch, i64 most) {
  for (i64 kept = 0; length > most; length = kept) {
    kept = Padded((length + 1) / 2, 8);
    const i64 folded = length - kept;
    if (pitch / 8 > 255 || rows * 64 < folded) {
      for (i64 row = 0; row < rows; ++row)
        By::Combine(x[row * pitch], x[row * pitch + kept], int32_t(folded));
    } else {
      const auto blocks = static_cast<uint8_t>(pitch / 8);
      for (i64 row = 0; row < rows; row += 255) {
        for (i64 at = row * pitch; at < row * pitch + folded; at += 64) {
          By::Combine(x[at], x[at + kept], uint64_t(min(64, row * pitch + folded - at)),
                      uint8_t(min(255, rows - row)),
                      BinaryRepeatParams{1, 1, 1, blocks, blocks, blocks});
        }
      }
    }
    PipeBarrier<PIPE_V>();
  }
  return length;
}

/// One result for each row. Rows longer than a repeat are overwritten.
template <typename By>
__aicore__ inline void ReduceRows(const LocalTensor<float>& to, const LocalTensor<float>& x,
                                  float identity, i64 rows, i64 length, i64 pitch) {
  if (length == 0) return Duplicate(to, identity, rows);
  length = FoldRows<By>(x, rows, length, pitch, 64);
  for (i64 row = 0; row < rows; row += 248)
    By::Finish(to[row], x[row * pitch], length, min(248, rows - row), pitch / 8);
}

/// The same, where the chip has no instruction for it. `spare` has two integers for each row.
template <typename By, typename T>
__aicore__ inline void GatherRows(const LocalTensor<T>& to, const LocalTensor<T>& x,
                                  const LocalTensor<int32_t>& spare, T identity, i64 rows,
                                  i64 length, i64 pitch) {
  length = FoldRows<By>(x, rows, length, pitch, 8);
  Duplicate(to, identity, rows);
  const LocalTensor<T> column = As<T>(spare[Padded(rows, 8)]);
  for (i64 i = 0; i < length; ++i) {
    TakeEvery(column, x, spare, rows, pitch, i);
    By::Combine(to, column, int32_t(rows));
  }
}

/// Combines `length` planes, each of whole blocks, and overwrites them.
template <typename By, typename T>
__aicore__ inline void ReduceColumns(const LocalTensor<T>& to, const LocalTensor<T>& x, T identity,
                                     i64 plane, i64 length) {
  if (length == 0) return Duplicate(to, identity, plane);
  for (i64 kept = 0; length > 1; length = kept) {
    kept = (length + 1) / 2;
    By::Combine(x, x[kept * plane], int32_t((length - kept) * plane));
    PipeBarrier<PIPE_V>();
  }
  CopyTile(to, x, plane);
}

/// Adds a step's part to a recent sum, and now and then that to the total.
__aicore__ inline void AddInLevels(const LocalTensor<float>& total,
                                   const LocalTensor<float>& recent, const LocalTensor<float>& part,
                                   i64 step, int32_t count) {
  Add(recent, recent, part, count);
  if (step % 32 != 31) return;
  PipeBarrier<PIPE_V>();
  Add(total, total, recent, count);
  PipeBarrier<PIPE_V>();
  Duplicate(recent, 0.0F, count);
}
