// The core model's instruction set. Each function acts on the core that calls it, and throws
// UserError outside a launch. Integers are passed as 64 bits, so that the model can report a value
// that does not fit the narrower field of the real instruction.
#pragma once

#include <initializer_list>

#include "tilewright/npu/operands.h"
#include "tilewright/npu/printed.h"

#pragma GCC visibility push(default)

namespace tilewright::npu {

// The launch (identity.cpp).

bool is_cube_core();
/// This core's number among the launch's cores of its kind, vector or cube.
std::int64_t block_index();
/// The number of this core's block. It is the same for all the cores of a mixed block.
std::int64_t group_index();
std::int64_t block_count();
/// The number of cores of this core's kind that run each block.
std::int64_t task_ratio();
/// A count that grows with the instructions that the core has run. It is no measure of time.
std::int64_t cycle_count();
std::uint64_t tiling_key();
bool tiling_key_is(std::uint64_t key, Site site);
void read_tiling(void* to, const void* from, std::int64_t bytes, Site site);
void* user_workspace(void* workspace);
void set_system_workspace(void* workspace);
void* system_workspace();
/// Reports a failed assertion, and ends the block if it `stops`. Outside a launch, prints the
/// message and aborts.
void fail_assertion(const Call& call, const char* condition, bool stops);
/// Reports a call that the launch's chip lacks. Instructions do this by themselves.
void check_chip_has(const Call& call);
/// Reports that the kernel needs a feature that the model lacks, and ends the block.
[[noreturn]] void refuse(const char* feature, Site site);

// Buffers and queues (buffers.cpp and queues.cpp).

struct QueueShape {
  Position from;
  Position to;
  int depth;
};

/// `owner` is the kernel's TPipe.
void open_pipe(void* owner, Site site);
void reset_pipe(const void* owner);
void close_pipe(const void* owner);
void* live_pipe();
/// Buffers and pools are cut from `pool`, or from the TPipe's memory if that is kWholeMemory.
inline constexpr int kWholeMemory = -3;
int make_buffer(int pool, Position position, std::int64_t bytes, Site site);
int make_queue(int pool, QueueShape shape, std::int64_t buffers, std::int64_t bytes, Site site);
/// If `over` is not null, the new pool lies over that one, and takes no memory of its own.
int make_pool(int pool, std::int64_t bytes, int most_buffers, const int* over, Site site);
void reset_pool(int pool, Site site);
/// All the local memory that the TPipe has not handed out.
LocalView spare_memory(Position position, Site site);
LocalView place_buffer(Position position, std::int64_t address, std::int64_t bytes, Site site);
LocalView whole_buffer(int buffer, const Call& call);
Position position_of(const LocalView& tensor);
std::int32_t& user_tag(const LocalView& tensor);

LocalView alloc_tensor(int queue, Site site);
/// If `hop` is not null, its source and destination positions replace the queue's for this tensor.
bool enqueue(int queue, const LocalView& tensor, const QueueShape* hop, Site site);
LocalView dequeue(int queue, Site site);
void free_tensor(int queue, const LocalView& tensor, Site site);
void free_queue_events(int queue);
int waiting_tensors(int queue);
bool has_idle_buffer(int queue);

// Synchronisation (synchronise.cpp).

int fetch_event(Route route, bool reserve, Site site);
void release_event(Route route, int id);
void set_flag(Route route, std::int64_t id, Site site);
void wait_flag(Route route, std::int64_t id, Site site);
void pipe_barrier(Pipe pipe, Site site);
void sync_all(bool with_cubes, Site site);
void sync_through_memory(const GlobalView& flags, const LocalView& scratch, int cores, Site site);
void signal_core(const GlobalView& flags, int block, int event, Site site);
void await_core(const GlobalView& flags, int block, int event, Site site);
void set_cross_core_flag(int mode, Pipe pipe, std::int64_t id, Site site);
void wait_cross_core_flag(int mode, std::int64_t id, Site site);

// The scalar unit's accesses (scalar.cpp).

void get_value(const LocalView& tensor, std::int64_t index, void* value, int bytes, Site site);
void set_value(const LocalView& tensor, std::int64_t index, const void* value, int bytes,
               Site site);
void* element(const LocalView& tensor, std::int64_t index, int bytes, Site site);
void get_value(const GlobalView& tensor, std::int64_t index, void* value, int bytes, Site site);
void set_value(const GlobalView& tensor, std::int64_t index, const void* value, int bytes,
               Site site);
void* element(const GlobalView& tensor, std::int64_t index, int bytes, Site site);
/// A raw pointer to the tensor. The checker sees what the kernel does through it only in a source
/// that has vector functions or threads.
char* expose(const LocalView& tensor, Site site);
/// The inverse of `expose`: the view that starts at a raw pointer into local memory.
LocalView view_at(std::uint64_t pointer);
/// Writes back and drops the line of the scalar data cache that holds the tensor's first element,
/// or every line if `tensor` is null.
void flush_cache(const GlobalView* tensor, Site site);

// Copies (copies.cpp).

/// The shape of a copy: `count` chunks of `length`, each followed by a gap. `form` gives the units.
struct Chunks {
  enum class Form : std::uint8_t {
    Bytes,       ///< One chunk, whose length is rounded down to whole blocks.
    Blocks,      ///< Lengths and gaps count blocks.
    Padded,      ///< Lengths and gaps in global memory count bytes, in 16-bit fields.
    PaddedWide,  ///< The same in 32-bit fields.
  };
  Form form = Form::Bytes;
  std::int64_t count = 1;
  std::int64_t length = 0;
  std::int64_t source_gap = 0;
  std::int64_t target_gap = 0;
  bool is_compact = false;  ///< In local memory the chunks lie back to back. Only the 950 can.
};

struct Padding {
  bool has_value = false;
  std::int64_t left = 0;  ///< In elements.
  std::int64_t right = 0;
  std::uint64_t value = 0;
};

void copy(const Call& call, const LocalView& to, const GlobalView& from, Type type, Chunks chunks,
          Padding padding = {});
void copy(const Call& call, const GlobalView& to, const LocalView& from, Type type, Chunks chunks);
void copy(const Call& call, const LocalView& to, const LocalView& from, Type type, Chunks chunks);
void fill_global(const Call& call, const GlobalView& to, std::int64_t count, const Operand& value);

// Settings, which apply to later instructions (settings.cpp).

void set_atomic(Op op, Type type, const Call& call);
void clear_atomic();
/// Two loops around every copy in one direction. Strides count bytes.
struct CopyLoops {
  struct Level {
    std::int64_t count;
    std::int64_t source_stride;
    std::int64_t target_stride;
  };
  Level inner;
  Level outer;
};
/// Null ends the mode.
void set_loop_mode(bool for_loads, const CopyLoops* loops, Site site);
void set_pad_value(std::uint64_t value);
void set_dequantisation_scale(float scale);
void set_counter_mode(bool counts, Site site);
void set_mask(std::uint64_t high, std::uint64_t low, Site site);
void set_mask_length(std::int64_t length, bool as_count, Site site);
/// When this bit of the control register is clear, 16-bit floats saturate.
inline constexpr int kIeeeHalvesBit = 48;
/// When this bit is set, casts to integers wrap and do not saturate.
inline constexpr int kWrappingCastsBit = 59;
/// Only the 950 has this bit and the two below. When it is set, a saturating cast to an 8-bit float
/// keeps a NaN.
inline constexpr int kKeptNanBit = 50;
inline constexpr int kSaturatingIntegersBit = 53;
/// While this bit is set, the bits above decide for every cast, whatever its own SatMode.
inline constexpr int kCommonSaturationBit = 60;
std::uint64_t& control_register();
/// The value of the control register when a kernel starts.
std::uint64_t initial_control();

// Element-wise work (elementwise.cpp, cast.cpp, compare.cpp).

using Operands = std::initializer_list<Operand>;

/// The memory that a high-level function (one that the device composes from several instructions,
/// such as Sin) may overwrite.
struct Scratch {
  /// If null, the function borrows unallocated local memory.
  const LocalView* tensor = nullptr;
  bool reuses_source = false;
};

void elementwise(const Call& call, Op op, const Operand& to, Operands from, const Span& span,
                 Subnormals subnormals = Subnormals::AsTheChipDoes);
void high_level(const Call& call, Op op, const Operand& to, Operands from, Scratch scratch,
                std::int64_t count);
/// A binary operation, whose result is then cast to the narrower type of `to`.
void elementwise_and_cast(const Call& call, Op op, const Operand& to, const Operand& a,
                          const Operand& b, const Span& span, CastMode mode = CastMode::None);
void progression(const Call& call, const Operand& to, const Operand& first, const Operand& step,
                 const Span& span);
void cast(const Call& call, const Operand& to, const Operand& from, CastMode mode,
          const Span& span);
void cast_scalar(void* to, Type to_type, const Operand& from, CastMode mode,
                 Overflow overflow = Overflow::Saturate);
void compare(const Call& call, const Operand& bits, const Operand& a, const Operand& b,
             Comparison comparison, const Span& span);
void select(const Call& call, const Operand& to, const Operand& bits, const Operand& a,
            const Operand& b, SelectMode mode, const Span& span);

/// The 128-bit register that holds the result of a Compare with no destination.
LocalView compare_register();
void move_compare_bits(const Call& call, const LocalView& to, const LocalView& from);
/// The register's first 8 bytes.
std::uint64_t compare_register_word(const Call& call);
/// Takes `a` where the mask's element is 0, and else `b`. Either may be a scalar.
void select_by_elements(const Call& call, const Operand& to, const Operand& a, const Operand& b,
                        const Operand& mask, std::int64_t rows, std::int64_t length,
                        std::int64_t mask_pitch);

// Reductions (reductions.cpp).

enum class Group : std::uint8_t { Pair, Block, Repeat };
enum class Record : std::uint8_t { ValueIndex, IndexValue, Value, Index };

void reduce_all(const Call& call, Reduction reduction, const Operand& to, const Operand& from,
                const LocalView& scratch, const Span& span, bool with_index);
void reduce_groups(const Call& call, Reduction reduction, Group group, const Operand& to,
                   const Operand& from, const Span& span, Record record);
void sum_rows(const Call& call, const Operand& to, const Operand& from, Scratch scratch,
              std::int64_t rows, std::int64_t pitch, std::int64_t length);

/// The bits that the latest sum, or the latest maximum or minimum, left in the core's registers.
struct Reduced {
  std::uint64_t value = 0;
  std::uint64_t index = 0;
};
Reduced reduction_register(const Call& call, bool of_sums);

// Indexing and layout (layout.cpp).

void gather(const Call& call, const Operand& to, const Operand& from, const Operand& offsets,
            std::int64_t base, const Span& span);
void scatter(const Call& call, const Operand& to, const Operand& from, const Operand& offsets,
             std::int64_t base, std::int64_t count);
void gather_blocks(const Call& call, const Operand& to, const Operand& from, const Operand& offsets,
                   std::int64_t repeats);
/// Copies the elements that `pattern` selects, and returns how many there were. `pattern` is a
/// tensor of bits, or a scalar from 1 to 7 that names a built-in pattern.
std::int64_t gather_mask(const Call& call, const Operand& to, const Operand& from,
                         const Operand& pattern, bool counts, std::int64_t length,
                         std::int64_t repeats);
void broadcast_to_blocks(const Call& call, const Operand& to, const Operand& from,
                         std::int64_t repeats);
/// Broadcasts a dense array along `axis`, or along every axis of size 1 if `axis` is -1.
void broadcast(const Call& call, const Operand& to, const Operand& from, const std::uint32_t* shape,
               const std::uint32_t* from_shape, int rank, int axis, Scratch scratch);
/// Transposes each matrix of a batch. `scratch` is null only in the form for one 16 by 16 matrix.
void transpose(const Call& call, const Operand& to, const Operand& from, std::int64_t batch,
               std::int64_t rows, std::int64_t columns, const LocalView* scratch,
               std::int64_t scratch_bytes = 0);

struct BlockList {
  LocalView blocks[16];
  bool high_half = false;
  std::int64_t repeat_stride = 0;
};
void transpose_blocks(const Call& call, Type type, const BlockList& to, const BlockList& from,
                      std::int64_t repeats);
void drop_columns(const Call& call, const Operand& to, const Operand& from, std::int64_t rows,
                  std::int64_t columns, std::int64_t dropped, Scratch scratch);

// Sorting (sort.cpp).

struct MergeLists {
  LocalView lists[4];
  std::int64_t lengths[4] = {};
  bool stops_at_first_end = false;
  std::int64_t valid_bits = 0;
  std::int64_t repeats = 1;
};
/// Sorts each repeat's scores by themselves, or all of them together if `whole`.
void sort_runs(const Call& call, const Operand& to, const Operand& scores, const Operand& indices,
               std::int64_t repeats, bool whole = false, const Scratch* scratch = nullptr);
void merge_sorted(const Call& call, const Operand& to, const MergeLists& from);
std::uint16_t merged_from(int list);
void extract(const Call& call, const Operand& scores, const Operand& indices,
             const Operand& records, std::int64_t repeats);

struct TopK {
  std::int64_t k = 0;
  std::int64_t rows = 0;
  std::int64_t pitch = 0;
  std::int64_t length = 0;
  bool largest = true;
  bool is_small = false;  ///< Rows of the result are dense, and each row has its own given indices.
  const Operand* given_indices = nullptr;
  const Operand* finished = nullptr;
};
void top_k(const Call& call, const Operand& values, const Operand& indices, const Operand& from,
           const TopK& what, Scratch scratch);

// Printing (print.cpp).

/// The kernel's printf. It works outside a launch too, because a printf in host code may resolve to
/// ours and not to the C library's.
int print(const char* format, std::initializer_list<Printed> values, bool silent_in_kernels);

struct Dump {
  Type type;
  std::int64_t tag = 0;
  std::int64_t count = 0;
  std::int64_t row = 0;  ///< Elements on a line, or 0 for one line.
};
void dump(const LocalView& tensor, const Dump& what, Site site);
void dump(const GlobalView& tensor, const Dump& what, Site site);

}  // namespace tilewright::npu

#pragma GCC visibility pop
