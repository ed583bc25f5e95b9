// The functions that a saved kernel exports. No exception leaves them.
#include <atomic>

#include "base/check.h"
#include "runtime/host.h"
#include "runtime/launch.h"
#include "saved/call.h"

namespace tilewright::prelude::saved {
namespace {

using tilewright::saved::Call;

thread_local std::string latest_error;

int fail(tilewright_status status, std::string_view message) {
  latest_error = text("{}: {}", kSaved.name, message);
  return status;
}

runtime::CompiledKernel make_kernel() {
  runtime::CompiledKernel kernel{kSaved.entry, runtime::host_with(kSaved.isa).products, nullptr};
  // There is only one build, so any distinct names will do for recipes.
  std::vector<runtime::KeptBuffer> kept;
  for (int i = 0; i < kSaved.kept_count; ++i) kept.push_back({to_text(i), kSaved.kept_bytes[i]});
  if (!kept.empty()) kernel.kept = std::make_shared<decltype(kept)>(std::move(kept));
  return kernel;
}

/// The weights as they were packed by the first call.
std::atomic<std::shared_ptr<runtime::ConstantStore>> store;

std::shared_ptr<runtime::ConstantStore> current_store() {
  std::shared_ptr<runtime::ConstantStore> current = store;
  if (current) return current;
  const auto fresh = std::make_shared<runtime::ConstantStore>();
  return store.compare_exchange_strong(current, fresh) ? fresh : current;
}

/// Checks the CPU and the tensors, and returns `use(call)`.
int with_call(const tilewright_tensor* tensors, int count, const auto& use) {
  if (const int status = check_cpu()) return status;
  if (count != kSaved.parameter_count || (tensors == nullptr && count > 0)) {
    return fail(TILEWRIGHT_BAD_ARGUMENT,
                text("takes {}, but got {}", count_of(kSaved.parameter_count, "tensor"),
                     tensors == nullptr ? 0 : count));
  }
  try {
    return use(Call(std::span(tensors, count)));
  } catch (const UserError& mistake) {
    return fail(TILEWRIGHT_BAD_ARGUMENT, mistake.what());
  } catch (const std::exception& failure) {
    return fail(TILEWRIGHT_OUT_OF_MEMORY, failure.what());
  }
}

}  // namespace

int check_cpu() {
  static const bool is_suited = runtime::can_run(kSaved.isa);
  if (is_suited) return TILEWRIGHT_OK;
  return fail(TILEWRIGHT_UNSUITED_CPU,
              text("it was saved for the instruction set '{}', which this CPU lacks; save it again "
                   "with isa='{}'",
                   kSaved.isa, runtime::best_isa()));
}

int describe(tilewright_tensor* tensors, int count) {
  return with_call(tensors, count, [&](const Call& call) {
    call.describe_results(std::span(tensors, count));
    return TILEWRIGHT_OK;
  });
}

int run(const tilewright_tensor* tensors, int count) {
  return with_call(tensors, count, [&](const Call& call) -> int {
    static const runtime::CompiledKernel kernel = make_kernel();
    const std::vector<void*> pointers = call.pointers(std::span(tensors, count));
    std::vector<std::uint8_t> unread_warnings(kSaved.warning_count);
    const Fault fault =
        runtime::launch(kernel,
                        {pointers.data(), call.sizes(), call.value_of(kSaved.shared_bytes),
                         call.value_of(kSaved.private_bytes), unread_warnings.data()},
                        current_store().get());
    if (fault.site < 0) return TILEWRIGHT_OK;
    return fail(
        TILEWRIGHT_BAD_INDEX,
        text("{}: the index {} is out of range for an axis of size {}",
             kSaved.fault_sites[fault.site],
             fault.negative ? to_text(fault.position) : to_text(static_cast<u64>(fault.position)),
             fault.limit));
  });
}

const char* error() { return latest_error.c_str(); }

void release() { store.store({}); }

}  // namespace tilewright::prelude::saved
