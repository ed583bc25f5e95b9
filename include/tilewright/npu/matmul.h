// The model's side of the Matmul API. A kernel's object is a handle, and its core holds the state.
#pragma once

#include "tilewright/npu/cube.h"
#include "tilewright/npu/cube_tiling.h"

#pragma GCC visibility push(default)

namespace tilewright::npu {

/// How a batch of matrices lies in memory, by the names of its axes.
enum class BatchLayout : std::uint8_t { BackToBack, Bsngd, Sbngd };

struct MatmulOperand {
  Position position;
  MatrixFormat format;
  Type type;
  bool may_transpose;
  BatchLayout layout;
  bool is_shared;          ///< Between the two vector cores of a group.
  bool comes_from_vector;  ///< The kernel says that vector work produced it.
};

/// What an object's template arguments fix.
struct MatmulKind {
  MatmulOperand a;
  MatmulOperand b;
  MatmulOperand c;
  MatmulOperand bias;
  /// A vector core owns the object, and its group's cube core carries out its requests.
  bool is_served;
  bool allows_long_strides;
  bool takes_bias;
  bool has_bias_for_each_product;
  bool has_relu;
  bool loads_many_tiles;
};

enum class MatmulInput : std::uint8_t { A, B, Bias };

/// What the plain setters record.
struct MatmulSettings {
  /// The original shape, which gives only strides.
  std::int64_t whole_m = 0;
  std::int64_t whole_n = 0;
  std::int64_t whole_ka = 0;
  std::int64_t whole_kb = 0;
  std::int64_t whole_kc = 0;
  /// The extent that is computed.
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  bool has_bias = false;
  bool has_scale = false;
  std::uint64_t scale = 0;
  GlobalView scales;  ///< One for each column, if it is bound.
  GlobalView workspace;
  std::int64_t batches_a = 1;
  std::int64_t batches_b = 1;
};

struct MatmulOutput {
  AnyView to;
  int atomic = 0;  ///< 0 stores, 1 adds, 2 keeps the maximum and 3 the minimum.
  bool is_sequential = false;
  bool waits = true;
  bool leaves_answer = false;
};

struct MatmulBatch {
  std::int64_t count_a;
  std::int64_t count_b;
  std::int64_t stride_a;
  std::int64_t stride_b;
};

/// Implements REGIST_MATMUL_OBJ. The objects are served by a cube core, unless `is_direct` says
/// that the kernel is for cube cores alone. Returns true if this core must now leave the kernel.
bool register_matmuls(int objects, bool is_direct, void* system_workspace, Site site);
/// Returns the object's id. `tiling` may be null, if a later call for the same `id` gives it.
int open_matmul(const Call& call, int id, const MatmulKind& kind, const CubeTiling* tiling);
/// `must_come_first` is for the settings that a served object loses if its operands are set before.
MatmulSettings& matmul_settings(const Call& call, int id, bool must_come_first = false);
void set_matmul_input(const Call& call, int id, MatmulInput which, const AnyView& tensor,
                      bool is_transposed);
/// Makes A one row, with `value` in every element.
void set_matmul_scalar(const Call& call, int id, std::uint64_t value);

/// A call that `is_fake` computes nothing, and only keeps two cores' calls paired.
void multiply_all(const Call& call, int id, const MatmulOutput& output, bool is_fake = false);
void multiply_batch(const Call& call, int id, const MatmulOutput& output, MatmulBatch batch);
/// Computes the next tile, and returns false if there is none.
bool multiply_next_tile(const Call& call, int id, bool waits, bool accumulates);
/// `is_last_use` is false if the same tile is about to be stored elsewhere too.
void store_tile(const Call& call, int id, const MatmulOutput& output, bool is_last_use = true);
GlobalView await_tile_in_workspace(const Call& call, int id);
void await_answer(const Call& call, int id);
void end_matmul(const Call& call, int id);

}  // namespace tilewright::npu

#pragma GCC visibility pop
