#pragma once

#include <utility>
#include <vector>

#include "common/connector/split.h"
#include "worker/source/source_alignment.h"
#include "worker/task/task_input.h"

namespace weir {

// What a source subtask does differently in the job that runs a backfill: it stops reading once it has caught up, and
// leaves its input open. See ReaderOrders.Round. For the task's thread.
class BackfillRound {
 public:
  // One that `replays` no history reads a table that the edit adds.
  BackfillRound(v1::ReaderOrders::Round orders, bool replays) : orders_(std::move(orders)), replays_(replays) {}

  [[nodiscard]] bool may_end() const { return !replays_ || orders_.ends(); }
  [[nodiscard]] Millis watermark_limit() const { return orders_.has_watermark() ? orders_.watermark() : kMaxTime; }

  // Where time stands still, the watermarks of splits that have ended are kept for the job after the switch.
  void OnEnded(const Split& split) {
    if (watermark_limit() == kMinTime && split.watermark != kMinTime)
      ended_.push_back({.id = split.id, .watermark = split.watermark, .ended = true});
  }
  void Snapshot(v1::SubtaskState& state) const {
    for (const Split& split : ended_) SplitToProto(split, state.add_splits());
  }

  // The subtask has read all that its splits have for now.
  void OnCaughtUp(bool has_splits) { is_over_ = !replays_ || (!has_splits && !orders_.ends()); }
  [[nodiscard]] bool is_over() const { return is_over_; }

  // In place of the input's steps, once it is over.
  StatusOr<TaskInput::Progress> Step(Stage& head, AlignmentGroup::Member& alignment) {
    using Kind = TaskInput::Progress::Kind;
    switch (std::exchange(next_, std::min(next_ + 1, 3))) {
      case 0:
        if (!head.context().spec.source().has_watermark()) return TaskInput::Progress{};
        alignment.Report(kMaxTime, 0);
        if (orders_.has_watermark()) WEIR_RETURN_IF_ERROR(head.AdvanceTo(orders_.watermark()));
        return TaskInput::Progress{};
      case 1: return TaskInput::Progress{orders_.idles() ? Kind::kBecameIdle : Kind::kBusy};
      case 2: return TaskInput::Progress{Kind::kCaughtUp};
      default: return TaskInput::Progress{Kind::kWaiting};
    }
  }

 private:
  v1::ReaderOrders::Round orders_;
  bool replays_;
  std::vector<Split> ended_;
  bool is_over_ = false;
  // The step of its end that comes next.
  int next_ = 0;
};

}  // namespace weir
