// Each pass takes a verified program and leaves one. Unless it says otherwise, results stay the
// same to the bit.
#pragma once

#include "compiler/ir/layout.h"
#include "compiler/ir/program.h"

namespace tilewright::passes {

/// When a target splits a reduction, and how finely.
struct Splitting {
  std::int64_t most_chunks;  ///< The partial results are kept in memory.
  /// The least elements in a chunk of one row, and of all the columns together.
  std::int64_t least_row_chunk;
  std::int64_t least_columns_chunk;
  /// With more results than these, threads have enough to share. Neighbouring columns go together,
  /// so it takes many more of those.
  std::int64_t enough_rows;
  std::int64_t enough_columns;
  bool splits_dynamic_columns;  ///< Whether to split when the number of columns is dynamic.
};
inline constexpr Splitting kCpuSplitting{64, 1 << 14, 1 << 17, 16, 4096, false};
inline constexpr Splitting kCudaSplitting{1024, 1 << 13, 1 << 13, 128, 1 << 15, true};

/// The layout that a CPU's innermost tile wants for a dtype.
using PanelsFor = std::function<ir::Panels(DType)>;

/// Runs all the passes, for calls whose arguments have this layout.
ir::Program optimise(ir::Program program, const ir::Layout& layout, const Splitting& splitting);
/// All but `split_long_reductions`, which a target may not want.
ir::Program optimise_unsplit(ir::Program program, const ir::Layout& layout);
/// As `optimise`, with the passes that tile products for a CPU's caches and prepare its constants.
ir::Program optimise_for_cpu(ir::Program program, const ir::Layout& layout,
                             const PanelsFor& panels_for);

/// Makes arguments that are the same tensor one buffer, so that in-place work is seen as such.
ir::Program merge_twins(ir::Program program, const ir::Layout& layout);

/// Computes what depends only on constants. A function's result may change within its error bound.
ir::Program fold_constants(ir::Program program);

/// Drops views, arrangements and pairs of casts that change nothing, and joins views of views and
/// reshapes of reshapes.
ir::Program drop_identities(ir::Program program);

/// Turns division by a power of two into multiplication, and small constant powers into products
/// and roots. Those are within the error bound of pow, and have its special values.
ir::Program reduce_strength(ir::Program program);

/// Leaves one of each set of equal values, and drops stores of a buffer onto itself.
ir::Program merge_duplicates(ir::Program program, const ir::Layout& layout);

/// Drops what cannot reach an argument, a warning or another process.
ir::Program remove_unused(ir::Program program);

/// For a target that cannot flag warnings as it runs.
ir::Program drop_warnings(ir::Program program);

/// Fuses an FP32 or FP64 product into the sum that is its only use, which then rounds once.
ir::Program fuse_multiply_add(ir::Program program);

/// Splits a long reduction with few results into two: one that reduces chunks, which threads can
/// share, and one that combines their results. This reorders sums, but the order depends only on
/// the shape.
ir::Program split_long_reductions(ir::Program program, const Splitting& splitting);

/// Makes one reduction of two that run along neighbouring axes. This reorders sums.
ir::Program merge_reductions(ir::Program program, const ir::Layout& layout);

/// Turns each Concat into one store for each piece. If the Concat is only stored, the pieces go
/// straight to that buffer. Otherwise they go to a new local.
ir::Program expand_concats(ir::Program program);

/// Where a large product is reduced or multiplied again, as in attention, runs that whole chain of
/// operations on one block of rows at a time, and skips the columns that a mask removes.
ir::Program tile_chains(ir::Program program, const PanelsFor& panels_for);

/// Cuts a long depth with a small result into chunks that threads can share. This reorders the sum,
/// but the order depends only on the shape.
ir::Program split_long_depths(ir::Program program);

/// Computes a large operand a piece at a time, as its product needs it. This reorders the sum, and
/// may move the scale of quantised weights out of it.
ir::Program fuse_operands(ir::Program program, const ir::Layout& layout);

/// Where bytes are unpacked by shifts and masks and then cast to floats, casts them to INT32 first
/// and unpacks those. Each byte is then widened once, as it is loaded, however many numbers it
/// holds.
ir::Program widen_bytes(ir::Program program);

/// Where a product's right operand is constant, inserts a Pack that lays it out as panels.
/// `keep_constants` then keeps that Pack, so the packing is done once.
ir::Program pack_constants(ir::Program program, const ir::Layout& layout,
                           const PanelsFor& panels_for);

/// Moves what follows from constants alone to kept buffers, which only the first call fills.
ir::Program keep_constants(ir::Program program, const ir::Layout& layout);

/// Marks the loops whose iterations can run at once: those that provably touch different parts of
/// what they write. A promise by the user counts as proof for the arguments, but not for locals.
ir::Program find_parallel_loops(ir::Program program, const ir::Layout& layout);

}  // namespace tilewright::passes
