// Plays the cores' traces forward in time. Each pipe runs its steps in order, and a step starts
// when what it waits for has finished. Copies that run at once share the memory's bandwidth evenly.
#include "chip/timeline/timeline.h"

#include <cmath>
#include <queue>

#include "base/check.h"

namespace tilewright::npu {
namespace {

using Kind = Work::Kind;

/// A vector unit or a cube that is busy for this share of the time is what bounds the kernel.
constexpr double kSaturated = 0.8;

template <class T>
using EarliestFirst = std::priority_queue<T, std::vector<T>, std::greater<>>;

/// Shares one resource evenly among all the jobs that want it.
class SharedBandwidth {
 public:
  /// `work` is how long the job would take by itself.
  void add(double now, double work, int owner) {
    advance(now);
    jobs_.emplace(served_ + work, owner);
  }
  [[nodiscard]] double next_end() const {
    if (jobs_.empty()) return std::numeric_limits<double>::infinity();
    return now_ + std::max(jobs_.top().first - served_, 0.0) * static_cast<double>(jobs_.size());
  }
  /// Ends the next job, and returns its owner.
  int finish() {
    advance(next_end());
    const int owner = jobs_.top().second;
    jobs_.pop();
    return owner;
  }

 private:
  void advance(double now) {
    if (!jobs_.empty()) served_ += (now - now_) / static_cast<double>(jobs_.size());
    now_ = now;
  }

  double now_ = 0;
  double served_ = 0;  ///< How much a job that had been there from the start would have got.
  EarliestFirst<std::pair<double, int>> jobs_;
};

class Simulation {
 public:
  Simulation(const Report& report, Timeline& timeline)
      : timeline_(timeline),
        traces_(*report.traces),
        streams_(traces_.cores.size() * kPipes),
        pipes_(streams_.size()) {
    timeline.cores.resize(traces_.cores.size());
    read_rates(report);
  }

  void run() {
    for (int stream = 0; stream < count(streams_); ++stream) try_start(stream);
    while (!events_.empty() || std::isfinite(memory_.next_end())) {
      if (events_.empty() || memory_.next_end() < events_.top().time) {
        now_ = memory_.next_end();
        const int stream = memory_.finish();
        events_.push({std::max(now_, streams_[stream].earliest_end), stream, true});
        continue;
      }
      const Event event = events_.top();
      events_.pop();
      now_ = event.time;
      event.ends ? finish(event.stream) : try_start(event.stream);
    }
    follow_critical_path();
  }

 private:
  struct StepId {
    int stream = -1;
    int index = 0;
  };
  struct Ran {
    double start;
    double usable;  ///< When its result can be used.
    double end;
    StepId cause;  ///< What it waited for last.
  };
  struct Need {
    StepId step;
    double delay;
  };
  /// The steps that one core gives to one pipe.
  struct Stream {
    std::vector<Ran> ran;
    int finished = 0;
    std::optional<std::vector<Need>> needs;  ///< Those of its next step.
    double earliest_end = 0;
    std::vector<int> waiters;
  };
  /// A pipe of the device. It usually runs one Stream, but a cube core's pipe also runs the streams
  /// of the vector cores that it serves.
  struct RealPipe {
    bool is_busy = false;
    StepId latest;
    std::deque<int> waiters;
  };
  struct Event {
    double time;
    int stream;
    bool ends;
    auto operator<=>(const Event&) const = default;
  };

  static int core_of(int stream) { return stream / kPipes; }
  static Pipe pipe_of(int stream) { return static_cast<Pipe>(stream % kPipes); }
  [[nodiscard]] const std::vector<Trace::Step>& steps_of(int stream) const {
    return traces_.cores[core_of(stream)].steps[stream % kPipes];
  }
  /// The pipe that runs a stream. A vector core's streams for its Matmul requests run on its cube
  /// core, where the loads that were recorded on MTE1 take MTE2.
  [[nodiscard]] int real_pipe_of(int stream) const {
    const Topology& topology = traces_.topology;
    const Pipe pipe = pipe_of(stream);
    if (!is_cubes_own(pipe) || topology.is_cube(core_of(stream)) || !topology.has_cubes)
      return stream;
    return topology.cube_of(topology.group_of(core_of(stream))) * kPipes +
           index_of(pipe == Pipe::Mte1 ? Pipe::Mte2 : pipe);
  }

  void read_rates(const Report& report) {
    const Rates& rates = timeline_.rates;
    constexpr std::array kNames{"",
                                "vector",
                                "half_vector",
                                "slow_vector",
                                "reduction",
                                "gather",
                                "sort",
                                "composed",
                                "vector",
                                "load_left",
                                "load_right",
                                "load_table",
                                "fix",
                                "multiply_halves",
                                "multiply_floats",
                                "multiply_short_floats",
                                "multiply_bytes",
                                "multiply_nibbles"};
    static_assert(kNames.size() == static_cast<size_t>(Kind::MultiplyNibbles) + 1);
    for (const std::string_view name : kNames)
      cycles_for_each_.push_back(name.empty() ? rates["scalar_latency"] : 1 / rates[name]);
    read_ = rates["core_read"];
    write_ = rates["core_write"];
    cube_write_ = rates["cube_write"];
    start_ = rates["start_latency"];
    cube_latency_ = rates["cube_latency"];
    global_latency_ = rates["global_latency"];
    signal_ = rates["signal_latency"];

    // The first touch of a byte goes to global memory, and later ones find it in L2.
    std::vector<double> moved(report.global.size());
    for (int stream = 0; stream < count(streams_); ++stream) {
      for (const Trace::Step& step : steps_of(stream)) {
        if (step.global_bytes > 0) moved[step.allocation] += step.global_bytes;
      }
    }
    for (size_t i = 0; i < moved.size(); ++i) {
      const auto size = static_cast<double>(report.global[i].bytes);
      const double fresh =
          size > rates["l2_mib"] * (1 << 20) || moved[i] <= size ? 1 : size / moved[i];
      cycles_for_global_byte_.push_back(rates["clock_ghz"] * (fresh / rates["global_gb_per_s"] +
                                                              (1 - fresh) / rates["l2_gb_per_s"]));
    }
  }

  /// Adds, for each pipe of `core`, the latest step that `clock` covers.
  void add_needs(std::vector<Need>& needs, int core, const Trace::ShortClock& clock,
                 double delay) const {
    for (int pipe = 0; pipe < kPipes; ++pipe) {
      const auto& steps = steps_of(core * kPipes + pipe);
      const auto after = std::ranges::upper_bound(steps, clock[pipe], {}, &Trace::Step::number);
      if (after != steps.begin())
        needs.push_back(
            {{core * kPipes + pipe, static_cast<int>(after - steps.begin()) - 1}, delay});
    }
  }

  /// The steps that a step must wait for. The first step of an epoch also waits for other cores.
  [[nodiscard]] std::vector<Need> needs_of(int stream, int index) const {
    const Trace::Step& step = steps_of(stream)[index];
    const int core = core_of(stream);
    std::vector<Need> needs;
    Trace::ShortClock own = step.after;
    // The cube's pipes keep their steps in order without waiting for each to drain.
    if (is_cubes_own(pipe_of(stream))) own[stream % kPipes] = 0;
    own[stream % kPipes] = std::min(own[stream % kPipes], step.number - 1);
    add_needs(needs, core, own, 0);
    if (index > 0 && steps_of(stream)[index - 1].epoch == step.epoch) return needs;
    const EpochClock& known = *traces_.cores[core].epochs[step.epoch];
    for (int other = 0; other < count(known); ++other) {
      const auto& published = traces_.cores[other].published;
      const auto after = published.lower_bound(known[other]);
      if (other != core && after != published.begin())
        add_needs(needs, other, std::prev(after)->second, signal_);
    }
    return needs;
  }

  void try_start(int id) {
    Stream& stream = streams_[id];
    const int index = stream.finished;
    if (count(stream.ran) > index || index == count(steps_of(id))) return;
    if (!stream.needs) stream.needs = needs_of(id, index);
    double ready = 0;
    StepId cause;
    for (const auto& [step, delay] : *stream.needs) {
      Stream& other = streams_[step.stream];
      if (other.finished <= step.index) return other.waiters.push_back(id);
      if (const double usable = other.ran[step.index].usable + delay; usable > ready) {
        ready = usable;
        cause = step;
      }
    }
    if (ready > now_) return events_.push({ready, id, false});
    RealPipe& pipe = pipes_[real_pipe_of(id)];
    if (pipe.is_busy) return pipe.waiters.push_back(id);
    stream.ran.push_back({now_, 0, 0, ready < now_ ? pipe.latest : cause});
    stream.needs.reset();
    pipe.is_busy = true;
    pipe.latest = {id, index};
    start(id, steps_of(id)[index]);
  }

  void start(int stream, const Trace::Step& step) {
    const Pipe pipe = pipe_of(real_pipe_of(stream));
    double cycles = step.amount * cycles_for_each_[static_cast<size_t>(step.kind)];
    const double rate = pipe == Pipe::Mte2 ? read_ : pipe == Pipe::Fix ? cube_write_ : write_;
    cycles = std::max(cycles, step.global_bytes / rate);
    if (pipe != Pipe::S && !is_cubes_own(pipe)) cycles += start_;
    if (step.global_bytes == 0) return events_.push({now_ + cycles, stream, true});
    streams_[stream].earliest_end = now_ + cycles;
    memory_.add(now_, step.global_bytes * cycles_for_global_byte_[step.allocation], stream);
  }

  void finish(int id) {
    Stream& stream = streams_[id];
    const Trace::Step& step = steps_of(id)[stream.finished];
    Ran& ran = stream.ran[stream.finished++];
    ran.end = now_;
    ran.usable = now_ + (step.global_bytes > 0       ? global_latency_
                         : is_cubes_own(pipe_of(id)) ? cube_latency_
                                                     : 0);
    const int real = real_pipe_of(id);
    Timeline::Lane& lane = timeline_.cores[core_of(real)][real % kPipes];
    lane.spans.push_back({ran.start, now_, traces_.cores[core_of(id)].calls[step.call]});
    lane.busy += now_ - ran.start;
    if (ran.usable > timeline_.cycles) {
      timeline_.cycles = ran.usable;
      timeline_.last_core = core_of(real);
      last_ = {id, stream.finished - 1};
    }
    // A cube core finishes one request before it turns to its other vector core. So if this
    // stream's next step moves global bytes, it goes ahead of the waiters. The first step of a
    // request moves none, which gives them their turn.
    pipes_[real].is_busy = false;
    if (stream.finished < count(steps_of(id)) && steps_of(id)[stream.finished].global_bytes > 0)
      try_start(id);
    for (const int waiter : std::exchange(pipes_[real].waiters, {})) try_start(waiter);
    try_start(id);
    for (const int waiter : std::exchange(stream.waiters, {})) try_start(waiter);
  }

  void follow_critical_path() {
    constexpr std::array kUnits{"scalar", "vector", "memory", "memory", "cube", "MTE1", "FIX"};
    std::map<std::pair<int, Pipe>, double> by_call;
    std::map<std::string_view, double> by_unit;
    double until = timeline_.cycles;
    for (StepId at = last_; at.stream >= 0;) {
      const Trace::Step& step = steps_of(at.stream)[at.index];
      const StepId cause = streams_[at.stream].ran[at.index].cause;
      // The time until a result can be used is the fault of the step that makes it.
      const double from = streams_[at.stream].ran[at.index].start;
      const Pipe pipe = pipe_of(real_pipe_of(at.stream));
      by_call[{traces_.cores[core_of(at.stream)].calls[step.call], pipe}] += until - from;
      by_unit[step.global_bytes > 0 ? "memory" : kUnits[index_of(pipe)]] += until - from;
      until = from;
      at = cause;
    }
    for (const auto& [call, cycles] : by_call)
      timeline_.critical_path.push_back({call.first, call.second, cycles});
    std::ranges::stable_sort(timeline_.critical_path, std::greater(), &Timeline::Share::cycles);
    if (by_unit.empty()) return;
    timeline_.bound =
        std::ranges::max_element(by_unit, {}, [](const auto& one) { return one.second; })->first;
    // Where arithmetic hardly pauses, faster copies would gain little, even if they are on the
    // path.
    for (const Pipe pipe : {Pipe::V, Pipe::M}) {
      for (const auto& lanes : timeline_.cores) {
        if (lanes[index_of(pipe)].busy >= kSaturated * timeline_.cycles)
          timeline_.bound = kUnits[index_of(pipe)];
      }
    }
  }

  Timeline& timeline_;
  const Traces& traces_;
  std::vector<Stream> streams_;
  std::vector<RealPipe> pipes_;
  SharedBandwidth memory_;
  EarliestFirst<Event> events_;
  double now_ = 0;
  StepId last_;

  std::vector<double> cycles_for_each_;         ///< By Work::Kind.
  std::vector<double> cycles_for_global_byte_;  ///< By allocation, with the whole chip's bandwidth.
  double read_ = 0;
  double write_ = 0;
  double cube_write_ = 0;
  double start_ = 0;
  double cube_latency_ = 0;
  double global_latency_ = 0;
  double signal_ = 0;
};

}  // namespace

std::string Timeline::name_of_core(int core) const {
  const Topology& topology = traces->topology;
  return topology.is_cube(core) ? text("cube core {}", topology.group_of(core))
                                : text("vector core {}", core);
}

Timeline timeline_of(const Report& report, const Rates::Overrides& overrides) {
  if (!report.traces) throw UserError("a timeline needs a launch that ran under the checker");
  Timeline timeline{report.kernel, Rates(report.chip, overrides), report.traces};
  timeline.is_partial = std::ranges::any_of(report.traces->cores, &Trace::is_full);
  Simulation(report, timeline).run();
  return timeline;
}

}  // namespace tilewright::npu
