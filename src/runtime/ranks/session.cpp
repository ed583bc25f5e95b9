// Carries out the exchanges of one call (see base/exchange.h). It lays the call's shared tensors
// out in their group's memory, copies regions to and from them, and keeps the counters of their
// signals.
#include "runtime/ranks/session.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <map>
#include <numeric>
#include <optional>
#include <utility>

#include "base/check.h"
#include "base/dtypes.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::runtime {

std::shared_ptr<RankGroup> (*find_rank_group)(const std::string& name) = nullptr;

namespace {

using Sizes = std::vector<std::int64_t>;
using Asked = ExchangeRequest<std::int64_t>;

/// One rank's counters for one tensor. There is one for each sender and region that has been used.
struct Counters {
  static constexpr int kMost = 4096;
  using Key = std::array<std::int64_t, 1 + 2 * kMaxRank>;
  struct Counter {
    Key key;
    std::int64_t value;
  };

  std::int64_t used;
  std::array<Counter, kMost> counters;

  std::int64_t& operator[](const Asked& request) {
    Key key{request.sender};
    std::ranges::copy(request.offsets, key.begin() + 1);
    std::ranges::copy(request.shape, key.begin() + 1 + kMaxRank);
    const auto in_use = std::span(counters).first(used);
    const auto found = std::ranges::find(in_use, key, &Counter::key);
    if (found != in_use.end()) return found->value;
    if (used == kMost)
      throw UserError(text("a shared tensor has at most {} counters on each rank", kMost));
    return (counters[used++] = {key, 0}).value;
  }
};

std::int64_t elements_in(const Sizes& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

bool compare(std::int64_t a, Comparison comparison, std::int64_t b) {
  return std::array{
      a == b, a != b, (a < b), a <= b, (a > b), a >= b}[static_cast<size_t>(comparison)];
}

/// Visits each row of the part of a region that lies inside a tensor. It gives the row's first
/// element in the tensor and in the data, and its length.
using RowVisitor = std::function<void(std::int64_t, std::int64_t, std::int64_t)>;
void for_each_row(const Sizes& shape, const Asked& region, const RowVisitor& visit, size_t axis = 0,
                  std::int64_t in_tensor = 0, std::int64_t in_data = 0) {
  const std::int64_t offset = std::clamp(region.offsets[axis], -region.extents[axis], shape[axis]);
  const std::int64_t first = std::max<std::int64_t>(-offset, 0);
  const std::int64_t end = std::min(region.extents[axis], shape[axis] - offset);
  in_tensor = in_tensor * shape[axis] + offset;
  in_data *= region.shape[axis];
  if (axis + 1 == shape.size()) {
    if (first < end) visit(in_tensor + first, in_data + first, end - first);
    return;
  }
  for (std::int64_t i = first; i < end; ++i)
    for_each_row(shape, region, visit, axis + 1, in_tensor + i, in_data + i);
}

class Session : public Exchanger {
 public:
  explicit Session(const std::vector<ExchangeSite>& sites) : sites_(sites) {}

  ~Session() override {
    return_borrowed();
    const bool has_failed = failure_ || std::uncaught_exceptions() > exceptions_at_start_;
    for (const auto& [_, use] : groups_) {
      if (!use.has_begun) continue;
      use.group->end_call(has_failed ? text("distributed: the kernel failed on rank {}{}",
                                            use.group->rank(), cause_)
                                     : "");
    }
  }

  void exchange(int number, const std::int64_t* words, const void* data, std::int64_t step,
                void* answer) noexcept override {
    const ExchangeSite& site = sites_[number];
    const Asked request = Asked::from_words(words, site.axes);
    if (site.kind == ExchangeKind::Get || site.kind == ExchangeKind::Borrow)
      std::memset(answer, 0, elements_in(request.shape) * bytes_of(site.dtype));
    if (site.kind == ExchangeKind::Rank) *static_cast<std::int64_t*>(answer) = 0;
    if (failure_) return;
    try {
      serve(site, request, {static_cast<const char*>(data), step, static_cast<char*>(answer)});
    } catch (const Error& error) {
      cause_ = text(": {}", error.what());
      failure_ = std::current_exception();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  void rethrow() const override {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct Use {
    std::shared_ptr<RankGroup> group;
    bool has_begun = false;
    std::int64_t bytes = 0;  ///< Of all the tensors that this call has created.
  };
  /// In the group's memory, each rank's counters are followed by its copy of the elements.
  struct Tensor {
    Use* use = nullptr;
    Sizes shape;
    std::int64_t start = 0;
    std::int64_t bytes_for_each = 0;

    [[nodiscard]] char* part_of(std::int64_t rank) const {
      return use->group->memory(use->bytes) + start + rank * bytes_for_each;
    }
    [[nodiscard]] Counters& counters_of(std::int64_t rank) const {
      return *reinterpret_cast<Counters*>(part_of(rank));
    }
    [[nodiscard]] char* elements_of(std::int64_t rank) const {
      return part_of(rank) + sizeof(Counters);
    }
  };
  struct Data {
    const char* sent;
    std::int64_t step;
    char* answer;
  };

  static std::string place_of(const ExchangeSite& site) {
    return text("{}:{}: {}", site.where.file, site.where.line, site.operation);
  }

  static void check_rank(const ExchangeSite& site, const RankGroup& group, std::int64_t rank) {
    if (rank >= 0 && rank < group.size()) return;
    throw UserError(
        text("{}: there is no rank {} in a group of {}", place_of(site), rank, group.size()));
  }

  Use& use_of(const ExchangeSite& site) {
    if (!groups_.contains(site.group)) {
      check(find_rank_group != nullptr, "nothing can find the group '{}'", site.group);
      groups_[site.group] = {find_rank_group(site.group)};
    }
    return groups_.at(site.group);
  }

  void serve(const ExchangeSite& site, const Asked& request, const Data& data) {
    Use& use = use_of(site);
    RankGroup& group = *use.group;
    if (site.kind == ExchangeKind::Rank) {
      *reinterpret_cast<std::int64_t*>(data.answer) = group.rank();
      return;
    }
    if (site.kind == ExchangeKind::Create) return create(site, use, request);
    if (!tensors_.contains(site.tensor)) {
      throw UserError(text("{}: this run did not reach the line that creates the shared tensor",
                           place_of(site)));
    }
    const Tensor& tensor = tensors_.at(site.tensor);
    switch (site.kind) {
      case ExchangeKind::SetSignal:
      case ExchangeKind::AddSignal: return signal(site, tensor, request);
      case ExchangeKind::Wait: return wait(site, tensor, request);
      case ExchangeKind::Barrier: return group.meet(place_of(site), "a barrier");
      case ExchangeKind::ClearSignals:
        return group.change([&] { tensor.counters_of(group.rank()).used = 0; });
      default: return copy(site, tensor, request, data);
    }
  }

  void create(const ExchangeSite& site, Use& use, const Asked& request) {
    RankGroup& group = *use.group;
    const std::string place = place_of(site);
    if (!std::exchange(use.has_begun, true)) group.begin_call(place);
    if (request.rank != group.size()) {
      throw UserError(
          text("{}: n_pes is {}, but the group has {} ranks", place, request.rank, group.size()));
    }
    constexpr std::int64_t kAlignment = 64;
    const std::int64_t bytes = elements_in(request.shape) * bytes_of(site.dtype);
    // In a loop, each step's tensor takes the place of the last one's.
    const auto [entry, is_new] = tensors_.try_emplace(
        site.tensor,
        Tensor{&use, request.shape, use.bytes,
               (std::int64_t{sizeof(Counters)} + bytes + kAlignment) / kAlignment * kAlignment});
    const Tensor& tensor = entry->second;
    if (is_new) use.bytes += tensor.bytes_for_each * group.size();
    const std::string purpose =
        text("a shared tensor of {}[{}] at byte {}", site.dtype, join(request.shape), tensor.start);
    group.meet(place, purpose);  // After this, no rank uses what was in that memory.
    tensor.counters_of(group.rank()).used = 0;
    std::memset(tensor.elements_of(group.rank()), 0, bytes);
    group.meet(place, purpose);
  }

  void copy(const ExchangeSite& site, const Tensor& tensor, const Asked& request,
            const Data& data) {
    RankGroup& group = *tensor.use->group;
    const std::int64_t rank = site.kind == ExchangeKind::ClearData ? group.rank() : request.rank;
    check_rank(site, group, rank);
    char* const elements = tensor.elements_of(rank);
    if (site.kind == ExchangeKind::Borrow) {
      borrowed_ = {&group, static_cast<int>(rank)};
      group.lock_tensors(borrowed_->second);
    }
    const std::int64_t size = bytes_of(site.dtype);
    for_each_row(tensor.shape, request, [&](auto in_tensor, auto in_data, auto length) {
      char* const row = elements + in_tensor * size;
      if (site.kind == ExchangeKind::ClearData) {
        std::memset(row, 0, length * size);
      } else if (site.kind != ExchangeKind::Put) {
        std::memcpy(data.answer + in_data * size, row, length * size);
      } else if (data.step == 1) {
        std::memcpy(row, data.sent + in_data * size, length * size);
      } else {
        for (std::int64_t i = 0; i < length; ++i)
          std::memcpy(row + i * size, data.sent + (in_data + i) * data.step * size, size);
      }
    });
    if (site.kind == ExchangeKind::Put) return_borrowed();
  }

  void return_borrowed() {
    if (borrowed_) borrowed_->first->unlock_tensors(borrowed_->second);
    borrowed_.reset();
  }

  static void signal(const ExchangeSite& site, const Tensor& tensor, const Asked& request) {
    RankGroup& group = *tensor.use->group;
    if (request.rank != -1) check_rank(site, group, request.rank);
    check_rank(site, group, request.sender);
    group.change([&] {
      for (int rank = 0; rank < group.size(); ++rank) {
        if (request.rank != -1 && request.rank != rank) continue;
        std::int64_t& counter = tensor.counters_of(rank)[request];
        counter = request.number + (site.kind == ExchangeKind::AddSignal ? counter : 0);
      }
    });
  }

  static void wait(const ExchangeSite& site, const Tensor& tensor, const Asked& request) {
    RankGroup& group = *tensor.use->group;
    check_rank(site, group, request.sender);
    Counters& counters = tensor.counters_of(group.rank());
    const std::string place =
        text("{} for the signal {} of src_pe {}, at [{}] of shape [{}]", place_of(site),
             request.number, request.sender, join(request.offsets), join(request.shape));
    group.wait(place, [&] {
      std::int64_t& counter = counters[request];
      if (!compare(counter, site.comparison, request.number)) return false;
      if (site.clears_signal) counter = 0;
      return true;
    });
  }

  const std::vector<ExchangeSite>& sites_;
  std::map<std::string, Use> groups_;
  std::map<int, Tensor> tensors_;  ///< By the site that created each.
  std::optional<std::pair<RankGroup*, int>> borrowed_;
  std::exception_ptr failure_;
  std::string cause_;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace

std::unique_ptr<Exchanger> new_session(const std::vector<ExchangeSite>& sites) {
  return std::make_unique<Session>(sites);
}

}  // namespace tilewright::runtime
