#include "runtime/host.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <charconv>
#include <cstdlib>
#include <fstream>

#include "base/check.h"
#include "runtime/products.h"
#include "runtime/threads.h"

namespace tilewright::runtime {

// In products.cpp.
extern "C" const prelude::ProductTable tilewright_baseline_products, tilewright_avx2_products,
    tilewright_avx512_products;

namespace {

/// The instructions for products that a processor has, beyond those of its vector width.
struct Extensions {
  bool byte_dot = false;
  bool bf16_dot = false;
  bool amx = false;
};

#ifdef __x86_64__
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

Extensions find_extensions(int vector_bytes) {
  constexpr unsigned kAvx512Vnni = 1U << 11;
  constexpr unsigned kAmxWithBothDtypes = 1U << 22 | 1U << 24 | 1U << 25;
  constexpr unsigned kAvxVnni = 1U << 4;
  constexpr unsigned kAvx512Bf16 = 1U << 5;
  const Features first(0);
  // The first page's eax is the number of the last page.
  const unsigned later = first.eax >= 1 ? Features(1).eax : 0;
  if (vector_bytes < 64) return {.byte_dot = (later & kAvxVnni) != 0};
  return {.byte_dot = (first.ecx & kAvx512Vnni) != 0,
          .bf16_dot = (later & kAvx512Bf16) != 0,
          .amx = (first.edx & kAmxWithBothDtypes) == kAmxWithBothDtypes && may_use_amx()};
}
#else
Extensions find_extensions(int /*vector_bytes*/) {
#ifdef HWCAP_ASIMDDP
  return {.byte_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0};
#else
  return {};
#endif
}
#endif

prelude::Products best_of(const prelude::ProductTable& table, const Extensions& extensions) {
  prelude::Products products = table.plain;
  const auto prefer = [](prelude::Multiplier& chosen, const prelude::Multiplier* other,
                         bool can_run) {
    if (other != nullptr && can_run) chosen = *other;
  };
  prefer(products.of_i8, table.byte_dot, extensions.byte_dot);
  prefer(products.of_bf16, table.bf16_dot, extensions.bf16_dot);
  prefer(products.of_i8, table.byte_amx, extensions.amx);
  prefer(products.of_bf16, table.bf16_amx, extensions.amx);
  return products;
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

std::string setting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

double numeric_setting(const char* name, double otherwise) {
  const std::string given = setting(name);
  if (given.empty()) return otherwise;
  double value = 0;
  const char* end = given.data() + given.size();
  if (std::from_chars(given.data(), end, value).ptr != end || !(value > 0 && value < 1e9)) {
    throw UserError(text("{} must be a positive number below 1e9, but it is '{}'", name, given));
  }
  return value;
}

Host detect_host() {
  const std::string wanted = setting("TILEWRIGHT_ISA");
  if (!wanted.empty() && wanted != "baseline" && wanted != "avx2" && wanted != "avx512") {
    throw UserError(text(
        "TILEWRIGHT_ISA must be 'baseline', 'avx2', 'avx512' or unset, but it is '{}'", wanted));
  }
  Host host{{.name = "128-bit baseline"}, {}, {}};
  const prelude::ProductTable* table = &tilewright_baseline_products;
#ifdef __x86_64__
  if (wanted != "baseline" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    host = {{.name = "AVX2", .vector_bytes = 32}, {"-mavx2", "-mfma", "-mf16c"}, {}};
    table = &tilewright_avx2_products;
  }
  if ((wanted.empty() || wanted == "avx512") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    host = {{.name = "AVX-512", .vector_bytes = 64},
            {"-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma", "-mbmi2"},
            {}};
    table = &tilewright_avx512_products;
  }
#endif
  host.products =
      best_of(*table, wanted.empty() ? find_extensions(host.platform.vector_bytes) : Extensions{});
  host.platform.cores = available_threads();
  // Not sysconf, which adds up the caches of a whole package.
  std::ifstream level3("/sys/devices/system/cpu/cpu0/cache/index3/size");
  if (std::int64_t kibibytes = 0; level3 >> kibibytes) host.platform.shared_bytes = kibibytes << 10;
  return host;
}

}  // namespace tilewright::runtime
