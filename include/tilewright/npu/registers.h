// The core model's instructions on the 950's vector registers. A register is an object in the
// kernel's own code. Each function belongs inside a vector function, which acts as one instruction
// on the vector pipe.
#pragma once

#include "tilewright/npu/instructions.h"

#pragma GCC visibility push(default)

namespace tilewright::npu {

inline constexpr int kVectorBytes = 256;

/// Which of a register's 256 bytes, or of a mask's 256 bits, are garbage, and why.
struct Validity {
  std::uint64_t garbage[4] = {~0ULL, ~0ULL, ~0ULL, ~0ULL};
  std::uint8_t origin = 0;  ///< 0 says that nothing has set them.
};

struct VectorRegister {
  char bytes[kVectorBytes] = {};
  Validity validity;
  std::uint64_t newest_load = 0;  ///< The number of the latest load that its value depends on.
};

/// A bit for each byte of a vector. A lane is *active* if the bit of its first byte is set.
struct MaskRegister {
  std::uint64_t bits[4] = {};
  Validity validity;
  std::uint8_t made_for = 1;  ///< The bytes in the lanes for which it was made.
};

/// A register seen as lanes of one type. With no `data`, each lane is `scalar`.
struct Lanes {
  VectorRegister* data;
  Type type;
  /// Two registers act as one of twice the size. The first has the low half of each lane.
  bool is_pair = false;
  std::uint64_t scalar = 0;
};

/// Inactive lanes of a result become 0, unless it `merges`. With no mask, all are active.
struct Masking {
  const MaskRegister* mask = nullptr;
  bool merges = false;
};

// Vector functions (vector_function.cpp).

/// These nest, and only the outermost pair counts. A site with no line is filled in later.
void begin_vector_function(Site site);
void end_vector_function();
/// A bit for each kind of access to local memory.
enum AccessKinds : std::uint8_t {
  kVectorStores = 1,
  kVectorLoads = 2,
  kScalarStores = 4,
  kScalarLoads = 8
};
/// A barrier within a vector function. Accesses of the kinds `earlier` that precede it finish
/// before those of the kinds `later` that follow it. Both are sets of AccessKinds.
void order_accesses(const Call& call, unsigned earlier, unsigned later);

// Masks (masks.cpp). `lanes` is the number of lanes that a mask is for.

/// Sets every `step`th of the first `count` lanes.
void make_mask(const Call& call, MaskRegister& to, int lanes, std::int64_t count, int step = 1);
enum class MaskOp : std::uint8_t { And, Or, Xor, Not, Copy, Select };
/// Bits that `mask` lacks become 0, or for Select come from `b`.
void combine_masks(const Call& call, MaskOp op, MaskRegister& to, const MaskRegister& a,
                   const MaskRegister& b, const MaskRegister* mask);
void interleave_masks(const Call& call, MaskRegister& first, MaskRegister& second,
                      const MaskRegister& a, const MaskRegister& b, int lanes, bool undoes);
void pack_mask(const Call& call, MaskRegister& to, const MaskRegister& from, bool high_half,
               bool undoes);
/// Lane i gets bit `first + i` of the register, or of the tensor calls' mask if that is null.
void spread_to_mask(const Call& call, MaskRegister& to, const Lanes* from, int lanes, int first);

// Loads and stores (loads_and_stores.cpp).

/// How a load spreads elements of `width` bytes over its lanes.
struct Spreading {
  enum class Form : std::uint8_t {
    Plain,
    Broadcast,
    Doubled,
    Even,
    Widened,
    WidenedTwice,
    Block,
    ElementToBlock,
    Deinterleaved
  };
  Form form;
  int width;
};
/// `second` is for the deinterleaved form.
void load_register(const Call& call, const Lanes& to, const Lanes* second, const void* from,
                   Spreading how);

/// How a store collects lanes of `width` bytes. A width of 0 stands for the register's own.
struct Collecting {
  enum class Form : std::uint8_t { Plain, First, Narrowed, NarrowedTwice, Interleaved };
  Form form;
  int width;
};
void store_register(const Call& call, void* to, const Lanes& from, const Lanes* second,
                    const MaskRegister& mask, Collecting how);

/// Memory holds `bytes` of bits, which are doubled or halved to make the mask's 32.
void load_mask(const Call& call, MaskRegister& to, const void* from, int bytes);
void store_mask(const Call& call, void* to, const MaskRegister& from, int bytes);

// Indexed access (indexed_access.cpp).

/// Block k of the register lies `k * stride` blocks on, or at the byte that `offsets` gives.
void load_blocks(const Call& call, const Lanes& to, const void* from, std::int64_t stride,
                 const Lanes* offsets, const MaskRegister& mask);
void store_blocks(const Call& call, void* to, const Lanes& from, std::int64_t stride,
                  const MaskRegister& mask);
void gather_lanes(const Call& call, const Lanes& to, const void* from, Type stored,
                  const Lanes& indices, const MaskRegister& mask);
void scatter_lanes(const Call& call, void* to, const Lanes& from, const Lanes& indices,
                   const MaskRegister& mask);

// Unaligned access (unaligned_access.cpp).

struct UnalignedRegister {
  std::int64_t block = -1;  ///< The one that the latest load left in it.
};
void prepare_unaligned_load(const Call& call, UnalignedRegister& carry, const void* from);
/// `carry` links the unaligned loads, or stores, that walk through memory one after another. If it
/// is null, the access stands alone.
void load_unaligned(const Call& call, const Lanes& to, UnalignedRegister* carry, const void* from);
void store_unaligned(const Call& call, void* to, const Lanes& from, const UnalignedRegister* carry,
                     std::int64_t count);
void store_mask_unaligned(const Call& call, void* to, const MaskRegister& from,
                          const UnalignedRegister& carry, int lanes);
/// Stores what the latest Squeeze kept, at the offset that the register AR holds.
void append_squeezed(const Call& call, void* to, const Lanes& from, const UnalignedRegister& carry);
/// `end` is null after `append_squeezed`.
void finish_unaligned_stores(const Call& call, const void* end, const UnalignedRegister& carry);
void clear_appended_bytes();
std::int64_t appended_bytes(const Call& call);

// Work on each lane (lanewise.cpp).

void compute_lanes(const Call& call, Op op, const Lanes& to, std::initializer_list<Lanes> from,
                   Masking masking, Subnormals subnormals = Subnormals::AsTheChipDoes);
/// With no `carry_in`, an addition starts from 0 and a subtraction from 1.
void add_with_carry(const Call& call, MaskRegister& carry, const Lanes& to, const Lanes& a,
                    const Lanes& b, const MaskRegister* carry_in, const MaskRegister& mask,
                    bool subtracts);
void compare_lanes(const Call& call, Comparison comparison, MaskRegister& to, const Lanes& a,
                   const Lanes& b, const MaskRegister& mask);
void select_lanes(const Call& call, const Lanes& to, const Lanes& a, const Lanes& b,
                  const MaskRegister& mask);
/// Fills the lanes with `first`, `first` + 1, and so on, or with the same in reverse order.
void count_from(const Call& call, const Lanes& to, const Lanes& first, bool descends);

// Casts (lane_casts.cpp).

struct LaneCast {
  int layout;  ///< Which of the narrow lanes under a wide one takes part, or -1.
  CastMode mode;
  enum class Saturation : std::int8_t { Unstated = -1, Off, On } saturation;
};
void cast_lanes(const Call& call, const Lanes& to, const Lanes& from, LaneCast how,
                Masking masking);
void exp_of_difference(const Call& call, const Lanes& to, const Lanes& a, const Lanes& b,
                       int layout, Masking masking);

// Work across lanes (across_lanes.cpp).

void reduce_lanes(const Call& call, Reduction reduction, Group group, const Lanes& to,
                  const Lanes& from, Masking masking);
void broadcast_lane(const Call& call, const Lanes& to, const Lanes& from, bool takes_last,
                    Masking masking);
void interleave_lanes(const Call& call, const Lanes& first, const Lanes& second, const Lanes& a,
                      const Lanes& b, bool undoes);
/// Packs or unpacks, as the two types say.
void change_width(const Call& call, const Lanes& to, const Lanes& from, bool high_half);
void permute_lanes(const Call& call, const Lanes& to, const Lanes& from, const Lanes& indices);
void squeeze_lanes(const Call& call, const Lanes& to, const Lanes& from, const MaskRegister& mask,
                   bool will_be_stored);
void count_active_lanes(const Call& call, const Lanes& to, const MaskRegister& mask);
void add_to_histogram(const Call& call, const Lanes& to, const Lanes& from,
                      const MaskRegister& mask, int first_bin, bool accumulates);

}  // namespace tilewright::npu

#pragma GCC visibility pop
