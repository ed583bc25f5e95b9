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

/// One instruction's write into the memory of another core.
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

/// The deliveries that one core sends and receives.
class Deliveries {
 public:
  explicit Deliveries(Core& core) : core_(core) {}

  /// Queues a write by the current instruction. It leaves the core at a later `publish`.
  void send(Delivery delivery);
  /// Call this as an epoch ends. `finished` says which instructions are then known to be done, and
  /// their deliveries go to the receivers' mailboxes.
  void publish(const Clock& finished);
  /// The instructions of this core that other cores know to be done, once they know that its first
  /// `epochs` epochs have ended.
  [[nodiscard]] Clock published_in(int epochs) const;
  /// Call this after a wait. Writes to memory each delivery whose sender is now known to have
  /// finished it.
  void receive();
  /// Call this as the kernel ends. Reports each delivery that no flag on its pipe followed.
  void finish();

 private:
  void write(const Delivery& delivery);

  Core& core_;
  std::vector<Delivery> unfinished_;
  std::map<int, Clock> published_;  ///< By epoch.
};

}  // namespace tilewright::npu
