#include "runtime/host.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <algorithm>
#include <fstream>

#include "base/check.h"
#include "runtime/cores.h"
#include "runtime/products.h"
#include "runtime/settings.h"

namespace tilewright::runtime {

// In products.cpp.
extern "C" const prelude::ProductTable tilewright_baseline_products, tilewright_avx2_products,
    tilewright_avx512_products;

namespace {

/// What an instruction set may need of the processor, one bit each.
enum Feature : std::uint8_t {
  kAvx2 = 1,
  kAvx512 = 2,
  kByteDot = 4,  ///< AVX-VNNI, or Arm's sdot.
  kWideByteDot = 8,
  kBf16Dot = 16,
  kAmx = 32,
};

struct InstructionSet {
  std::string_view name;
  unsigned features;
};

#ifdef __x86_64__

/// From the worst to the best.
constexpr InstructionSet kInstructionSets[] = {
    {"baseline", 0},
    {"avx2", kAvx2},
    {"avx2_vnni", kAvx2 | kByteDot},
    {"avx512", kAvx2 | kAvx512},
    {"avx512_vnni", kAvx2 | kAvx512 | kWideByteDot},
    {"avx512_bf16", kAvx2 | kAvx512 | kWideByteDot | kBf16Dot},
    {"amx", kAvx2 | kAvx512 | kWideByteDot | kAmx},
};

bool may_use_amx() {
  // Linux gives a process the large registers of AMX only if it asks.
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

/// One page of the processor's list of extended features.
struct Features {
  explicit Features(unsigned page) { __get_cpuid_count(7, page, &eax, &ebx, &ecx, &edx); }
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

unsigned find_features() {
  constexpr unsigned kAvx512Vnni = 1U << 11;
  constexpr unsigned kAmxWithBothDtypes = 1U << 22 | 1U << 24 | 1U << 25;
  constexpr unsigned kAvxVnni = 1U << 4;
  constexpr unsigned kAvx512Bf16 = 1U << 5;
  const Features first(0);
  // The first page's eax is the number of the last page.
  const unsigned later = first.eax >= 1 ? Features(1).eax : 0;
  const auto if_present = [](unsigned feature, bool is_present) {
    return is_present ? feature : 0U;
  };
  return if_present(kAvx2, __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) |
         if_present(kAvx512, __builtin_cpu_supports("avx512bw") &&
                                 __builtin_cpu_supports("avx512dq") &&
                                 __builtin_cpu_supports("avx512vl")) |
         if_present(kByteDot, (later & kAvxVnni) != 0) |
         if_present(kWideByteDot, (first.ecx & kAvx512Vnni) != 0) |
         if_present(kBf16Dot, (later & kAvx512Bf16) != 0) |
         if_present(kAmx, (first.edx & kAmxWithBothDtypes) == kAmxWithBothDtypes);
}

#else

constexpr InstructionSet kInstructionSets[] = {{"baseline", 0}, {"neon_dot", kByteDot}};

bool may_use_amx() { return false; }

unsigned find_features() {
#ifdef HWCAP_ASIMDDP
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? kByteDot : 0;
#else
  return 0;
#endif
}

#endif

prelude::Products best_of(const prelude::ProductTable& table, unsigned features) {
  prelude::Products products = table.plain;
  const auto prefer = [&](prelude::Multiplier& chosen, const prelude::Multiplier* other,
                          unsigned needed) {
    if (other != nullptr && (features & needed) != 0) chosen = *other;
  };
  prefer(products.of_i8, table.byte_dot, kByteDot | kWideByteDot);
  prefer(products.of_bf16, table.bf16_dot, kBf16Dot);
  prefer(products.of_i8, table.byte_amx, kAmx);
  prefer(products.of_bf16, table.bf16_amx, kAmx);
  return products;
}

const InstructionSet& find_set(std::string_view subject, std::string_view name) {
  const auto* const found = std::ranges::find(kInstructionSets, name, &InstructionSet::name);
  if (found != std::end(kInstructionSets)) return *found;
  const auto quoted = [](const InstructionSet& set) { return text("'{}'", set.name); };
  throw UserError(text("{} must be {} or unset, but it is '{}'", subject,
                       join(kInstructionSets, ", ", quoted), name));
}

}  // namespace

const prelude::Multiplier& Host::multiplier_for(DType dtype) const {
  switch (dtype) {
    case DType::Int8: return products.of_i8;
    case DType::Float16: return products.of_f16;
    case DType::BFloat16: return products.of_bf16;
    case DType::Float64: return products.of_f64;
    default: return products.of_f32;
  }
}

bool can_run(std::string_view isa) {
  static const unsigned present = find_features();
  const unsigned needed = find_set("isa", isa).features;
  return (needed & ~present) == 0 && ((needed & kAmx) == 0 || may_use_amx());
}

Host host_with(std::string_view isa) {
  const auto& [name, features] = find_set("isa", isa);
  Host host{name, {.name = "128-bit baseline"}, {}, {}};
  const prelude::ProductTable* table = &tilewright_baseline_products;
#ifdef __x86_64__
  if ((features & kAvx512) != 0) {
    host.platform = {.name = "AVX-512", .vector_bytes = 64};
    host.compiler_flags = {"-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma", "-mbmi2"};
    table = &tilewright_avx512_products;
  } else if ((features & kAvx2) != 0) {
    host.platform = {.name = "AVX2", .vector_bytes = 32};
    host.compiler_flags = {"-mavx2", "-mfma", "-mf16c"};
    table = &tilewright_avx2_products;
  }
#endif
  host.products = best_of(*table, features);
  host.platform.cores = usable_cores();

  // Not sysconf, which adds up the caches of a whole package.
  std::ifstream level3("/sys/devices/system/cpu/cpu0/cache/index3/size");
  if (std::int64_t kibibytes = 0; level3 >> kibibytes) host.platform.shared_bytes = kibibytes << 10;
  return host;
}

std::string_view best_isa(std::string_view most) {
  const InstructionSet* set =
      most.empty() ? std::end(kInstructionSets) - 1 : &find_set("TILEWRIGHT_ISA", most);
  while (!can_run(set->name)) --set;
  return set->name;
}

Host detect_host() {
  std::string wanted = setting("TILEWRIGHT_ISA");
#ifndef __x86_64__
  // One script may run on both kinds.
  if (wanted.starts_with("avx") || wanted == "amx") wanted = "baseline";
#endif
  return host_with(best_isa(wanted));
}

}  // namespace tilewright::runtime
