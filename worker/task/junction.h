// Where the senders of a wide edge meet the subtasks that one worker has of its receiver.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "common/base/mutex.h"
#include "worker/network/input_gate.h"
#include "worker/task/watermark_valve.h"

namespace weir {

// Each sender has one channel to the junction, and each reader one from it, so there are as many channels as senders
// and readers together. It does once what each reader would do for all its senders: it aligns their barriers, orders
// their rows, and makes one watermark and one series of versions. To a reader's gate it looks like a single sender.
//
// It has no thread: whoever feeds its gate deals out what can go on. That never waits, as a reader is only told where
// its rows lie, and their buffer stays the sender's until the last reader has taken its share. Thread-safe.
class Junction {
 public:
  // The gates of `readers`, in the order of their subtasks, each get a channel. They and `pool` must outlive all
  // feeding. `awaited` is what these channels are to the readers' other ones.
  Junction(BufferPool& pool, size_t senders, std::span<InputGate* const> readers, const Type& row_type,
           Barriers barriers, Awaited awaited);

  // It must be given a channel for each sender.
  InputGate& gate() { return gate_; }

 private:
  struct Reader {
    InputGate* gate;
    size_t channel;
  };

  void Deal();
  // Rows that are held for a sender which is stuck go on after a time, though nothing arrives.
  void DealIfStalled();
  void PassOn(size_t sender, Element element) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void DealRows(size_t sender, Element rows) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void FollowValve() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AnnounceWatermark(Millis watermark) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Announce(const Element& element) const;
  void Fail(const Status& status) const;

  const Awaited awaited_;
  InputGate gate_;
  std::vector<Reader> readers_;
  std::atomic<int64_t> dealt_at_us_ = 0;
  // Taken before any gate's.
  Mutex mutex_;
  WatermarkValve valve_ ABSL_GUARDED_BY(mutex_);
  // The last that each sender has ended.
  std::vector<uint64_t> versions_ ABSL_GUARDED_BY(mutex_);
  // What the readers have been told.
  Millis watermark_ ABSL_GUARDED_BY(mutex_) = kMinTime;
  uint64_t version_ ABSL_GUARDED_BY(mutex_) = 0;
  bool idle_ ABSL_GUARDED_BY(mutex_) = false;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
  // Whether the next watermark may replace the last, and how many in a row have.
  bool last_may_go_ ABSL_GUARDED_BY(mutex_) = false;
  size_t replacements_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace weir
