#pragma once

#include <cstdint>
#include <deque>
#include <functional>

#include "common/connector/split.h"
#include "weir/v1/worker.pb.h"

namespace weir {

// A source subtask's side of the talk with its enumerator: the orders that stand, and the splits on their way back.
// coordinator/sources/split_ledger.h is the other side. For the task's thread.
class EnumeratorLink {
 public:
  // Watermarks are reported only if `shares_time`.
  EnumeratorLink(bool shares_time, std::function<void(v1::ReaderReport)> send)
      : shares_time_(shares_time), send_(std::move(send)) {}

  // The caller sees to the splits and the recalls.
  void Note(const v1::ReaderOrders& orders);
  // Whether no splits follow.
  [[nodiscard]] bool last() const { return last_; }
  [[nodiscard]] bool idle() const { return idle_; }
  // Whether no split is owed that belongs with those so far.
  [[nodiscard]] bool complete() const { return !incomplete_ && unanswered_.empty(); }
  // How far splits that are not here let time go. kMaxTime if none holds it back.
  [[nodiscard]] Millis WatermarkLimit() const { return std::min(limit_, LowestUnanswered()); }
  // Of the splits of other subtasks.
  [[nodiscard]] Millis highest_watermark() const { return highest_; }
  // True once for each time that receivers are to be roused.
  bool TakeRousing();

  // REQUIRES: it is not `last`.
  void Return(Split split);
  // Those that were returned are the subtask's to store until they are answered. As orders and triggers come in order,
  // these are exactly the ones that the enumerator's part of the checkpoint lacks.
  [[nodiscard]] const std::deque<Split>& unanswered() const { return unanswered_; }

  // Sends what is new. The watermarks are of the splits that are here. A subtask that `is_busy` gathers news for a
  // while.
  void Report(Millis lowest, Millis highest, bool is_busy, int64_t now_us);

 private:
  [[nodiscard]] Millis LowestUnanswered() const;

  const bool shares_time_;
  const std::function<void(v1::ReaderReport)> send_;
  bool last_ = false;
  bool idle_ = false;
  bool incomplete_ = false;
  Millis limit_ = kMaxTime;
  Millis highest_ = kMinTime;
  uint64_t rousings_ = 0;
  uint64_t received_ = 0;
  // The last `unsent_` of them have not been reported.
  std::deque<Split> unanswered_;
  size_t unsent_ = 0;
  // Without its splits.
  v1::ReaderReport reported_;
  int64_t reported_at_us_ = 0;
};

}  // namespace weir
