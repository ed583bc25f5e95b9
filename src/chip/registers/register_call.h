// The bookkeeping that all register calls share. It is to them what Instruction is to tensor calls,
// but much lighter, as each does so little work.
#pragma once

#include "chip/instructions/instruction.h"
#include "chip/registers/vector.h"

namespace tilewright::npu {

inline int size_of(const Lanes& lanes) { return lanes.is_pair ? kMostVectorBytes : kVectorBytes; }
inline int lanes_in(const Lanes& lanes) {
  return size_of(lanes) >> std::countr_zero<unsigned>(lanes.type.bytes());
}

inline bool has_garbage(const Validity& validity) {
  const auto& words = validity.garbage;
  return (words[0] | words[1] | words[2] | words[3]) != 0;
}

class RegisterCall {
 public:
  explicit RegisterCall(const Call& call);

  /// Reports a type that the call does not take. The call must then be skipped.
  [[nodiscard]] bool accepts(Type type, Types supported) const;
  void forbid_merging(Masking masking) const;
  void forbid_same(const void* first, const void* second) const;

  /// The value of a register or of a pair. A scalar is repeated to fill `size` bytes.
  [[nodiscard]] Vector read(const Lanes& from, int size = kVectorBytes) const;
  /// The garbage in a register or a mask. If nothing ever set it, the current call is blamed for
  /// reading it, and `what` names it in that finding.
  [[nodiscard]] Spoilage garbage_in(const Validity& validity, const char* what) const;
  /// The lanes that a mask enables, out of `lanes` lanes of `width` bytes. A mask has a bit for
  /// each byte of a register, and a lane follows the bit of its byte number `byte`. A null mask
  /// enables all.
  [[nodiscard]] Active active(const MaskRegister* mask, int lanes, int width, int byte = 0) const;
  /// The same for a register's own lanes, with a check that the mask was made for them.
  [[nodiscard]] Active active(const MaskRegister* mask, const Lanes& lanes) const;
  void write(const Lanes& to, const Vector& value) const;
  /// Writes the active lanes of `value`. The others become 0, or with `merges` keep what `to` held.
  /// This changes `value` too.
  void write(const Lanes& to, Vector& value, const Active& active, bool merges = false) const;
  /// Reports garbage in some lanes at once, for values that are used as addresses.
  void demand_clean(const Spoilage& garbage, const ByteSet& bytes, const char* use) const;

  /// The address in local memory that a pointer stands for. Reports one that stands for none.
  [[nodiscard]] std::optional<std::int64_t> address_of(const void* pointer, int alignment) const;
  /// Fills the range `bytes` of `into` from `address`. `base` is the address that the kernel
  /// passed, which tells which buffer is meant, and `through` is the register, for AccessOrder. The
  /// load may run past the end of that buffer unless `all_used`. Bytes that cannot be loaded become
  /// 0.
  void load(Vector& into, Range bytes, std::int64_t address, std::int64_t base, const void* through,
            bool all_used = false) const;
  /// Stores byte i of `from` at `address + i`, for those in `bytes`.
  void store(std::int64_t address, std::int64_t base, const Vector& from, Range bytes,
             const void* through) const;
  void store(std::int64_t address, const Vector& from, const Active& active,
             const void* through) const;

  Core& core;
  const char* const name;

 private:
  [[nodiscard]] bool is_in_memory(Rule rule, const char* verb, Range range) const;
  void require_inside(const Piece& piece, const char* verb) const;
};

}  // namespace tilewright::npu
