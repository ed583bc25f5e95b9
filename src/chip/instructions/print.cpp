#include "chip/instructions/print.h"

#include <cstdio>
#include <cstring>

#include "base/scalar.h"
#include "chip/instructions/instruction.h"
#include "runtime/settings.h"

namespace tilewright::npu {
namespace {

constexpr std::int64_t kLargestDump = 30 << 10;

bool is_silenced() { return runtime::setting("ASCENDC_DUMP") == "0"; }

/// Writes the text with one call, so that the lines of different cores do not interleave.
int write_out(const std::string& output) {
  static_cast<void>(std::fwrite(output.data(), 1, output.size(), stdout));
  if (Core::running() != nullptr) static_cast<void>(std::fflush(stdout));
  return count(output);
}

template <class Value>
std::string formatted(const std::string& pattern, Value value) {
  std::string result(std::max(std::snprintf(nullptr, 0, pattern.c_str(), value), 0), ' ');
  static_cast<void>(std::snprintf(result.data(), result.size() + 1, pattern.c_str(), value));
  return result;
}

/// The value's own type decides how it is read, and the conversion only how it is shown.
std::string format_one(const std::string& flags, char conversion, const Printed& value) {
  const auto is_one_of = [&](std::string_view letters) {
    return letters.find(conversion) != std::string_view::npos;
  };
  if (conversion == 'p' || value.kind == Printed::Kind::Pointer) {
    return formatted("%#" + flags + "llx", static_cast<unsigned long long>(value.integer));
  }
  if (value.kind == Printed::Kind::Text)
    return formatted("%" + flags + "s", value.text != nullptr ? value.text : "(null)");
  if (value.kind == Printed::Kind::Real || is_one_of("fFeEgGaA")) {
    return formatted("%" + flags + (is_one_of("fFeEgGaA") ? conversion : 'f'), value.real);
  }
  if (conversion == 'c') return formatted("%" + flags + "c", static_cast<int>(value.integer));
  if (is_one_of("xXou")) {
    const std::uint64_t bits = value.integer & low_bits(8 * std::max(value.bytes, 4));
    return formatted("%" + flags + "ll" + conversion, static_cast<unsigned long long>(bits));
  }
  return formatted("%" + flags + (value.kind == Printed::Kind::Signed ? "lld" : "llu"),
                   static_cast<unsigned long long>(value.integer));
}

void dump_elements(const char* data, std::int64_t count, std::int64_t address, Position position,
                   const Dump& what) {
  std::string output = text("DumpTensor: desc={}, addr={}, data_type={}, position={}\n[", what.tag,
                            address, what.type, position == Position::Global ? "GM" : "UB");
  for (std::int64_t i = 0; i < count; ++i) {
    const Scalar value = Scalar::load(what.type.dtype, data + i * what.type.bytes());
    if (i > 0) output += what.row > 0 && i % what.row == 0 ? ",\n " : ", ";
    output += is(what.type.dtype, kFloats) && what.type.bits < 64
                  ? tilewright::to_text(static_cast<float>(value.real()))
                  : to_text(value);
  }
  write_out(output + "]\n");
}

}  // namespace

std::string format_printed(const char* format, std::initializer_list<Printed> values) {
  std::string output;
  const Printed* next = values.begin();
  for (const char* at = format; *at != 0; ++at) {
    const bool is_conversion = *at == '%';
    at += is_conversion ? 1 : 0;
    if (!is_conversion || *at == '%') {
      output += *at;
      continue;
    }
    std::string flags;
    for (; *at != 0 && std::strchr("-+ #0123456789.*hlLzjt", *at) != nullptr; ++at) {
      if (*at == '*' && next != values.end())
        flags += tilewright::to_text(static_cast<int>(next++->integer));
      if (std::strchr("*hlLzjt", *at) == nullptr) flags += *at;
    }
    if (*at == 0) break;
    output += next == values.end() ? "(missing)" : format_one(flags, *at, *next++);
  }
  return output;
}

int print(const char* format, std::initializer_list<Printed> values, bool silent_in_kernels) {
  if (Core::running() != nullptr && (silent_in_kernels || is_silenced())) return 0;
  return write_out(format_printed(format, values));
}

// A dump is a debugging aid, so the checker does not count it as an access or as synchronisation.
void dump(const LocalView& tensor, const Dump& what, Site site) {
  const Core& core = Core::begin_call({"DumpTensor", site});
  if (is_silenced() || what.count * what.type.bytes() > kLargestDump || tensor.buffer < 0) return;
  const Range range = common({tensor.address, tensor.address + what.count * what.type.bytes()},
                             {0, core.initialised_bytes});
  dump_elements(core.memory + range.first, (range.last - range.first) / what.type.bytes(),
                tensor.address, Position::VecCalc, what);
}

void dump(const GlobalView& tensor, const Dump& what, Site site) {
  if (is_silenced() || what.count * what.type.bytes() > kLargestDump) return;
  Instruction instruction({"DumpTensor", site}, Pipe::S);
  const GlobalPiece piece =
      instruction.access_global(tensor, 0, what.count * what.type.bytes(), false);
  dump_elements(piece.data, piece.bytes() / what.type.bytes(), offset_at(piece.range.first),
                Position::Global, what);
}

}  // namespace tilewright::npu
