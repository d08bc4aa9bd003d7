// The way from a failure, or from nothing, to tasks that can be deployed: wait, plan from the newest checkpoint, and
// record the attempt. A job has one for all its tasks, and each pipeline one for restarting alone.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "coordinator/job/ledger.h"

namespace weir {

struct TaskFailure {
  // Whose code brought a worker down.
  enum class Crash : uint8_t { kNone, kOwn, kOthers };

  Status cause;
  // Whether it may be the mere echo of another, as a broken connection is.
  bool may_be_echo = false;
  bool while_restoring = false;
  Crash crash = Crash::kNone;
};

// An attempt that the stored record names, so that it may be deployed.
struct Launch {
  uint32_t attempt = 0;
  AttemptPlan plan;
};

class RestartCycle {
 public:
  explicit RestartCycle(Ledger& ledger) : ledger_(ledger) {}

  // Of several failures, keeps the likeliest cause. Take it only once the tasks are released: by then a dead worker
  // has been noticed, as it cannot answer, and every task that failed has said why.
  void OnFailure(const TaskFailure& failure);
  bool has_failure() const { return failure_.has_value(); }
  std::optional<TaskFailure> TakeFailure();

  // The next attempt is not planned before `time`.
  void BackOffUntil(Millis time) { not_before_ = time; }
  // Drops the attempt that is being planned or recorded, as its slots have gone.
  void Abandon();

  // Call it while the tasks of `graph` are down and have slots. After a Launch, the cycle is at its beginning again.
  std::optional<Launch> Advance(Step& step, const std::shared_ptr<const v1::JobGraph>& graph, uint32_t parallelism);
  Millis NextDeadline() const;

  bool awaits_plan() const { return phase_ == Phase::kPlanning; }
  // Returns the error, after which it would plan again. REQUIRES: awaits_plan().
  Status OnPlanned(StorageResult plan);

 private:
  enum class Phase : uint8_t { kBackingOff, kPlanning, kRecording };

  void Plan(Step& step, const std::shared_ptr<const v1::JobGraph>& graph, uint32_t parallelism);

  Ledger& ledger_;
  Phase phase_ = Phase::kBackingOff;
  std::optional<TaskFailure> failure_;
  Millis not_before_ = kMinTime;
  uint32_t parallelism_ = 0;
  Launch launch_;
};

}  // namespace weir
