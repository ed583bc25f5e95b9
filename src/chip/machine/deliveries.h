// On the 950, a cube core and its vector cores can write into each other's memories. In the model
// the receiver may be running on another thread just then. So the bytes are held back until it has
// waited for a flag that followed the write, which a correct kernel does before it looks at them.
#pragma once

#include <memory>
#include <mutex>

#include "chip/machine/memory.h"
#include "chip/reports/finding.h"

namespace tilewright::npu {

struct Core;

struct Delivery {
  struct Row {
    std::int64_t address;
    std::string bytes;
  };

  int receiver;
  Memory memory;
  std::vector<Row> rows = {};
  std::vector<std::pair<Range, std::shared_ptr<const Finding>>> garbage = {};

  // `Deliveries` fills in the rest.
  int sender = 0;
  Call call = {};
  Pipe pipe = Pipe::S;
  std::int64_t number = 0;
  int receiver_epochs = 0;  ///< How many of the receiver's epochs the sender knew to have ended.
  int finished_in = 0;      ///< The sender's epoch that ended with a flag that followed the write.
  bool is_passed_over = false;  ///< A flag has been set since, but on another pipe.
};

/// The deliveries that their senders have finished, by receiver. All cores share it.
struct Mailboxes {
  std::mutex mutex;
  std::map<int, std::vector<Delivery>> waiting;
};

/// One core's side of this.
class Deliveries {
 public:
  explicit Deliveries(Core& core) : core_(core) {}

  void send(Delivery delivery);
  /// Call it as an epoch ends, with the instructions that are then known to be done.
  void publish(const Clock& finished);
  /// What the core's first `epochs` told other cores to be done.
  [[nodiscard]] Clock published_in(int epochs) const;
  /// Writes what the core's latest wait has made it sure of.
  void receive();
  /// Reports what no flag ever followed.
  void finish();

 private:
  void write(const Delivery& delivery);

  Core& core_;
  std::vector<Delivery> unfinished_;
  std::map<int, Clock> published_;  ///< By epoch.
};

}  // namespace tilewright::npu
