#include "coordinator/checkpoint/checkpoint_tracker.h"

#include <algorithm>

#include "common/base/status.h"

namespace weir {

void CheckpointTracker::Start(Millis now) {
  next_periodic_ = config_.interval > 0 ? SaturatingAdd(now, config_.interval) : kMaxTime;
}

Millis CheckpointTracker::due() const {
  if (pending_) return kMaxTime;
  return requested_ ? kMinTime : next_periodic_;
}

void CheckpointTracker::Begin(uint64_t id, bool last, TaskSet tasks, Millis now) {
  WEIR_CHECK(!pending_);
  pending_ = Pending{.id = id, .last = last, .began = now, .waiting = std::move(tasks)};
  pending_->metadata.set_id(id);
  requested_ = false;
  Start(now);
}

void CheckpointTracker::Excuse(const TaskSet& tasks) {
  if (!pending_) return;
  for (const TaskKey& task : tasks) pending_->waiting.erase(task);
}

void CheckpointTracker::OnAck(TaskKey task, const v1::TaskEvent::CheckpointAck& ack) {
  if (!Awaits(task, ack.checkpoint())) return;
  pending_->waiting.erase(task);
  pending_->metadata.mutable_states()->MergeFrom(ack.states());
  pending_->snapshot_time = ack.snapshot_ms();
  pending_->upload_time = ack.upload_ms();
}

bool CheckpointTracker::Awaits(TaskKey task, uint64_t id) const {
  return pending_ && pending_->id == id && pending_->waiting.contains(task);
}

Millis CheckpointTracker::deadline() const {
  return pending_ && !pending_->waiting.empty() ? SaturatingAdd(pending_->began, config_.timeout) : kMaxTime;
}

void CheckpointTracker::Complete(Millis now) {
  failures_in_a_row_ = 0;
  End(now);
}

bool CheckpointTracker::Fail(Millis now) {
  End(now);
  return ++failures_in_a_row_ <= config_.tolerable_failures;
}

void CheckpointTracker::End(Millis now) {
  pending_.reset();
  next_periodic_ = std::max(next_periodic_, SaturatingAdd(now, config_.min_pause));
}

}  // namespace weir
