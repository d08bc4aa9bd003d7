// The checkpoints of one attempt: when the next is due, and who has yet to answer the one under way.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "common/base/clock.h"
#include "weir/v1/worker.pb.h"

namespace weir {

// A vertex and one of its subtasks.
using TaskKey = std::pair<uint32_t, uint32_t>;
using TaskSet = std::set<TaskKey>;

struct CheckpointConfig {
  // 0 turns periodic checkpoints off.
  Millis interval = 0;
  Millis min_pause = 0;
  Millis timeout = kMaxTime;
  int64_t tolerable_failures = 0;
  int64_t retained = 1;
  bool keep_when_canceled = false;
  bool keep_when_failed = true;
  bool restore_older = false;
};

class CheckpointTracker {
 public:
  struct Pending {
    uint64_t id = 0;
    bool last = false;
    Millis began = 0;
    TaskSet waiting;
    v1::CheckpointMetadata metadata;
    // Of the task that has answered last.
    Millis snapshot_time = 0;
    Millis upload_time = 0;
  };

  explicit CheckpointTracker(const CheckpointConfig& config) : config_(config) {}

  // Every task is running, so the first interval begins.
  void Start(Millis now);
  // Makes the next one due at `time` rather than by the interval.
  void ScheduleAt(Millis time) { next_periodic_ = time; }
  // Makes one due as soon as none is pending.
  void Request() { requested_ = true; }
  // When the next should begin. kMaxTime while one is pending.
  Millis due() const;

  // REQUIRES: none is pending.
  void Begin(uint64_t id, bool last, TaskSet tasks, Millis now);
  // The pending one no longer waits for these.
  void Excuse(const TaskSet& tasks);
  // Ignores answers that are repeated, late or from strangers.
  void OnAck(TaskKey task, const v1::TaskEvent::CheckpointAck& ack);
  bool Awaits(TaskKey task, uint64_t id) const;
  // When the pending one times out. kMaxTime once every task has answered.
  Millis deadline() const;
  const std::optional<Pending>& pending() const { return pending_; }

  // These end the pending one. Fail returns whether so many failures in a row are tolerated.
  void Complete(Millis now);
  void Abandon(Millis now) { End(now); }
  [[nodiscard]] bool Fail(Millis now);

 private:
  void End(Millis now);

  CheckpointConfig config_;
  std::optional<Pending> pending_;
  Millis next_periodic_ = kMaxTime;
  bool requested_ = false;
  int64_t failures_in_a_row_ = 0;
};

}  // namespace weir
