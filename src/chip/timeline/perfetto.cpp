#include "base/check.h"
#include "chip/timeline/timeline.h"

namespace tilewright::npu {

std::string to_perfetto(const Timeline& timeline) {
  std::vector<std::string> calls;
  for (const Traces::NamedCall& call : timeline.traces->calls) {
    calls.push_back(text(R"("name": {}, "args": {"source": {}})", json_string(call.name),
                         json_string(to_text(call.where))));
  }
  std::string events;
  const auto add = [&](int core, int pipe, const std::string& rest) {
    events += text(R"({}{"pid": {}, "tid": {}, {}})", events.empty() ? "\n" : ",\n", core + 1,
                   (core + 1) * 10 + pipe, rest);
  };
  const auto name = [](const char* what, std::string_view label) {
    return text(R"("ph": "M", "name": "{}_name", "args": {"name": {}})", what, json_string(label));
  };
  for (int core = 0; core < count(timeline.cores); ++core) {
    add(core, 0, name("process", timeline.name_of_core(core) + " (estimated)"));
    for (int pipe = 0; pipe < kPipes; ++pipe) {
      const auto& spans = timeline.cores[core][pipe].spans;
      if (!spans.empty()) add(core, pipe, name("thread", name_of(static_cast<Pipe>(pipe))));
      for (const Timeline::Span& span : spans) {
        // The viewer counts in nanoseconds, and rounding must not make neighbours overlap.
        const auto start = static_cast<std::int64_t>(1000 * timeline.microseconds(span.start));
        const auto end = static_cast<std::int64_t>(1000 * timeline.microseconds(span.end));
        add(core, pipe,
            text(R"("ph": "X", "ts": {}e-3, "dur": {}e-3, {})", start, end - start,
                 calls[span.call]));
      }
    }
  }
  return text(
             R"({"displayTimeUnit": "ns", "otherData": {"kernel": {}, "note": {}}, "traceEvents": [{}]})",
             json_string(timeline.kernel), json_string(kTimelineCaveat), events) +
         "\n";
}

}  // namespace tilewright::npu
