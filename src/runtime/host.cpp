#include "runtime/host.h"

#include <charconv>
#include <cstdlib>
#include <fstream>

#include "base/check.h"
#include "runtime/threads.h"

namespace tilewright::runtime {

// In products.cpp.
extern "C" const prelude::Products tilewright_baseline_products, tilewright_avx2_products,
    tilewright_avx512_products;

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
  if (!wanted.empty() && wanted != "baseline" && wanted != "avx2") {
    throw UserError(
        text("TILEWRIGHT_ISA must be 'baseline', 'avx2' or unset, but it is '{}'", wanted));
  }
  Host host{{.name = "128-bit baseline"}, {}, &tilewright_baseline_products};
#ifdef __x86_64__
  if (wanted != "baseline" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    host = {{.name = "AVX2", .vector_bytes = 32},
            {"-mavx2", "-mfma", "-mf16c"},
            &tilewright_avx2_products};
  }
  if (wanted.empty() && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    host = {{.name = "AVX-512", .vector_bytes = 64},
            {"-mavx512bw", "-mavx512dq", "-mavx512vl", "-mfma", "-mbmi2"},
            &tilewright_avx512_products};
  }
#endif
  host.platform.cores = available_threads();
  // Not sysconf, which adds up the caches of a whole package.
  std::ifstream level3("/sys/devices/system/cpu/cpu0/cache/index3/size");
  if (std::int64_t kibibytes = 0; level3 >> kibibytes) host.platform.shared_bytes = kibibytes << 10;
  return host;
}

}  // namespace tilewright::runtime
