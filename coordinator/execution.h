// One attempt of a job as the coordinator sees it: what its workers were told, and what its tasks have said.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "coordinator/checkpoint_tracker.h"
#include "coordinator/step.h"
#include "coordinator/worker_pool.h"

namespace weir {

class Execution {
 public:
  // Deploys the attempt.
  Execution(Step& step, v1::Attempt attempt, const v1::JobGraph& graph, const Placement& placement,
            const AttemptPlan& plan, const std::string& checkpoint_dir, const CheckpointConfig& config);

  uint32_t number() const { return attempt_.number(); }
  CheckpointTracker& checkpoints() { return checkpoints_; }
  const CheckpointTracker& checkpoints() const { return checkpoints_; }

  // Notes all but failures and declines, which are the job's to judge.
  void OnTaskEvent(const v1::TaskEvent& event);
  bool all_running() const { return starting_.empty(); }
  bool all_finished() const { return unfinished_.empty(); }

  void Trigger(Step& step, uint64_t checkpoint, uint64_t last_completed, bool last);
  // Completes the pending checkpoint. The notice of a last one is repeated until all_committed().
  void Complete(Step& step);
  bool all_committed() const { return uncommitted_.empty(); }

  // Repeated until each worker has answered or gone.
  void Release(Step& step, bool job_over);
  void OnWorkerDone(const std::string& worker) { workers_.erase(worker); }
  // The workers that may still run its tasks.
  const std::set<std::string>& workers() const { return workers_; }

  // Repeats what is unanswered, if that is due.
  void Repeat(Step& step);
  Millis repeat_at() const { return repeat_at_; }

 private:
  void Broadcast(Step& step, const v1::CoordinatorMessage& message) const;
  void Insist(Step& step, v1::CoordinatorMessage message);

  v1::Attempt attempt_;
  std::set<std::string> workers_;
  TaskSet starting_;
  TaskSet unfinished_;
  TaskSet uncommitted_;
  CheckpointTracker checkpoints_;
  v1::CoordinatorMessage unanswered_;
  Millis repeat_at_ = kMaxTime;
};

}  // namespace weir
