// The core model's instruction set. Each function acts on the core that calls it, and throws
// UserError outside a launch. Integers arrive at full width, to be checked against their fields.
#pragma once

#include <initializer_list>

#include "tilewright/npu/operands.h"
#include "tilewright/npu/printed.h"

namespace tilewright::npu {

// The launch (identity.cpp).

std::int64_t block_index();
std::int64_t block_count();
/// Vector cores for each block.
std::int64_t task_ratio();
std::uint64_t tiling_key();
bool tiling_key_is(std::uint64_t key, Site site);
void read_tiling(void* to, const void* from, std::int64_t bytes, Site site);
void* user_workspace(void* workspace);
void set_system_workspace(void* workspace);
void* system_workspace();
/// Outside a launch, this prints the message and aborts.
void fail_assertion(const Call& call, const char* condition, bool stops);
/// Ends the block, which needs something that the model lacks.
[[noreturn]] void refuse(const char* feature, Site site);

// Buffers and queues (queues.cpp).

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
int make_buffer(Position position, std::int64_t bytes, Site site);
int make_queue(QueueShape shape, std::int64_t buffers, std::int64_t bytes, Site site);
LocalView place_buffer(Position position, std::int64_t address, std::int64_t bytes, Site site);
LocalView whole_buffer(int buffer, const Call& call);
Position position_of(const LocalView& tensor);
std::int32_t& user_tag(const LocalView& tensor);

LocalView alloc_tensor(int queue, Site site);
/// `hop` replaces the queue's own two ends, if it is given.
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
void sync_all(Site site);
void sync_through_memory(const GlobalView& flags, const LocalView& scratch, int cores, Site site);
void signal_core(const GlobalView& flags, int block, int event, Site site);
void await_core(const GlobalView& flags, int block, int event, Site site);

// The scalar unit's accesses (scalar.cpp).

void get_value(const LocalView& tensor, std::int64_t index, void* value, int bytes, Site site);
void set_value(const LocalView& tensor, std::int64_t index, const void* value, int bytes,
               Site site);
void* element(const LocalView& tensor, std::int64_t index, int bytes, Site site);
void get_value(const GlobalView& tensor, std::int64_t index, void* value, int bytes, Site site);
void set_value(const GlobalView& tensor, std::int64_t index, const void* value, int bytes,
               Site site);
void* element(const GlobalView& tensor, std::int64_t index, int bytes, Site site);
/// What the kernel does through this pointer is not seen.
char* expose(const LocalView& tensor, Site site);
/// The way back from such a pointer.
LocalView view_at(std::uint64_t pointer);
/// The line that holds the tensor's first element, or with null, every line.
void flush_cache(const GlobalView* tensor, Site site);

// Copies (copies.cpp).

/// Chunks, each with a gap after it.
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
void set_pad_value(std::uint64_t value);
void set_dequantisation_scale(float scale);
void set_counter_mode(bool counts, Site site);
void set_mask(std::uint64_t high, std::uint64_t low, Site site);
void set_mask_length(std::int64_t length, bool as_count, Site site);
/// When this bit of the control register is clear, 16-bit floats saturate.
inline constexpr int kIeeeHalvesBit = 48;
/// When this one is set, casts to integers keep the low bits.
inline constexpr int kWrappingCastsBit = 59;
std::uint64_t& control_register();

// Element-wise work (elementwise.cpp, cast.cpp, compare.cpp).

using Operands = std::initializer_list<Operand>;

/// What a high-level function may overwrite.
struct Scratch {
  const LocalView* tensor = nullptr;  ///< With none, it borrows local memory that is free.
  bool reuses_source = false;
};

void elementwise(const Call& call, Op op, const Operand& to, Operands from, const Span& span);
void high_level(const Call& call, Op op, const Operand& to, Operands from, Scratch scratch,
                std::int64_t count);
void progression(const Call& call, const Operand& to, const Operand& first, const Operand& step,
                 const Span& span);
void cast(const Call& call, const Operand& to, const Operand& from, CastMode mode,
          const Span& span);
void cast_scalar(void* to, Type to_type, const Operand& from, CastMode mode);
void compare(const Call& call, const Operand& bits, const Operand& a, const Operand& b,
             Comparison comparison, const Span& span);
void select(const Call& call, const Operand& to, const Operand& bits, const Operand& a,
            const Operand& b, SelectMode mode, const Span& span);

// Reductions (reductions.cpp).

enum class Group : std::uint8_t { Pair, Block, Repeat };
enum class Record : std::uint8_t { ValueIndex, IndexValue, Value, Index };

void reduce_all(const Call& call, Reduction reduction, const Operand& to, const Operand& from,
                const LocalView& scratch, const Span& span, bool with_index);
void reduce_groups(const Call& call, Reduction reduction, Group group, const Operand& to,
                   const Operand& from, const Span& span, Record record);
void sum_rows(const Call& call, const Operand& to, const Operand& from, Scratch scratch,
              std::int64_t rows, std::int64_t pitch, std::int64_t length);

// Indexing and layout (layout.cpp).

void gather(const Call& call, const Operand& to, const Operand& from, const Operand& offsets,
            std::int64_t base, const Span& span);
/// `pattern` is a tensor of bits, or a scalar that names a fixed one. Gives the number kept.
std::int64_t gather_mask(const Call& call, const Operand& to, const Operand& from,
                         const Operand& pattern, bool counts, std::int64_t length,
                         std::int64_t repeats);
void broadcast_to_blocks(const Call& call, const Operand& to, const Operand& from,
                         std::int64_t repeats);
/// Between dense arrays. With an `axis` of -1, any axes of size 1 may be stretched.
void broadcast(const Call& call, const Operand& to, const Operand& from, const std::uint32_t* shape,
               const std::uint32_t* from_shape, int rank, int axis, Scratch scratch);
/// Of each matrix in a batch. Only the form for one 16 by 16 matrix has no scratch.
void transpose(const Call& call, const Operand& to, const Operand& from, std::int64_t batch,
               std::int64_t rows, std::int64_t columns, const LocalView* scratch);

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
void sort_runs(const Call& call, const Operand& to, const Operand& scores, const Operand& indices,
               std::int64_t repeats);
void merge_sorted(const Call& call, const Operand& to, const MergeLists& from);
std::uint16_t merged_from(int list);
void extract(const Call& call, const Operand& scores, const Operand& indices,
             const Operand& records, std::int64_t repeats);

// Printing (print.cpp).

/// Works outside a launch too, since host code may find it in place of the C library's.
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
