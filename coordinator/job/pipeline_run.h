// One pipeline as the coordinator sees it: what its workers were told, and what its tasks have said.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "coordinator/checkpoint/checkpoint_tracker.h"
#include "coordinator/job/deploy_messages.h"
#include "coordinator/job/pipelines.h"

namespace weir {

struct TaskFailure {
  Status cause;
  // Whether it may be the mere echo of another, as a broken connection is.
  bool may_be_echo = false;
  bool while_restoring = false;
  enum class Crash : uint8_t { kNone, kOwn, kOthers };
  Crash crash = Crash::kNone;

  // Takes the cause of a later failure if that is more likely the true one.
  void Consider(const TaskFailure& later);
};

// Tasks are named by the vertices of the job's graph, and not of the pipeline's own.
class PipelineRun {
 public:
  // All after kRunning lead back to kDeploying, when the pipeline restarts alone.
  enum class Phase : uint8_t { kDeploying, kRunning, kReleasing, kBackingOff, kPreparing, kRecordingAttempt };

  explicit PipelineRun(Pipeline pipeline) : pipeline_(std::move(pipeline)) {}

  const Pipeline& pipeline() const { return pipeline_; }
  const v1::Attempt& attempt() const { return attempt_; }
  const TaskSet& tasks() const { return tasks_; }
  // For messages.
  const std::string& name() const { return pipeline_.graph->operators().rbegin()->name(); }
  Phase phase() const { return phase_; }
  bool has_tasks() const { return phase_ <= Phase::kRunning; }

  void Deploy(Step& step, v1::Attempt attempt, const Site& site, const AttemptPlan& plan);
  // One that is out of range becomes a task that the job does not have.
  TaskKey KeyOf(const v1::TaskId& task) const;
  v1::AttemptMetrics InTermsOfJob(v1::AttemptMetrics metrics) const;
  // Notes that a task runs, has finished or has committed.
  void OnTaskEvent(const v1::TaskEvent& event);
  bool all_finished() const { return phase_ == Phase::kRunning && unfinished_.empty(); }

  void Trigger(Step& step, const v1::TriggerCheckpoint& trigger) const;
  // If `insist`, the notice is repeated until all_committed().
  void Complete(Step& step, uint64_t checkpoint, bool insist);
  bool all_committed() const { return uncommitted_.empty(); }

  // Repeated until each worker has answered or gone.
  void Release(Step& step, bool job_over);
  void OnWorkerDone(const std::string& worker) { workers_.erase(worker); }
  // The workers that may still run its tasks.
  const std::set<std::string>& workers() const { return workers_; }
  bool IsStuck(Millis now) const { return phase_ == Phase::kReleasing && now >= deadline_; }

  // The way to a restart of its own, on which the job leads it.
  TaskFailure& failure() { return failure_; }
  void BackOff(Millis until);
  Millis deadline() const { return deadline_; }
  void BeginPreparing() { phase_ = Phase::kPreparing; }
  void OnPrepared(AttemptPlan plan, uint32_t attempt);
  void Redeploy(Step& step, const Site& site);

  // Repeats what is unanswered, if that is due.
  void Repeat(Step& step);
  // When to repeat, or to give up on a release.
  Millis NextDeadline() const;

 private:
  void Broadcast(Step& step, const v1::CoordinatorMessage& message) const;
  void Insist(Step& step, v1::CoordinatorMessage message);
  bool awaits_answer() const { return phase_ == Phase::kReleasing ? !workers_.empty() : !uncommitted_.empty(); }

  Pipeline pipeline_;
  Phase phase_ = Phase::kDeploying;
  v1::Attempt attempt_;
  std::set<std::string> workers_;
  TaskSet tasks_;
  TaskSet starting_;
  TaskSet unfinished_;
  TaskSet uncommitted_;
  v1::CoordinatorMessage unanswered_;
  Millis repeat_at_ = kMaxTime;
  // Ends the wait for releases, or the back-off.
  Millis deadline_ = kMaxTime;
  TaskFailure failure_;
  AttemptPlan next_plan_;
  uint32_t next_attempt_ = 0;
};

}  // namespace weir
