// One pipeline as the coordinator sees it: what its workers were told, and what its tasks have said.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "coordinator/checkpoint/checkpoint_tracker.h"
#include "coordinator/job/deploy_messages.h"
#include "coordinator/job/pipelines.h"
#include "coordinator/job/restart_cycle.h"
#include "coordinator/sources/source_coordinator.h"

namespace weir {

// Tasks are named by the vertices of the job's graph, and not of the pipeline's own.
class PipelineRun {
 public:
  // Only a pipeline that restarts alone reaches kAwaitingRestart, which leads back to kDeploying.
  enum class Phase : uint8_t { kDeploying, kRunning, kReleasing, kAwaitingRestart };

  // `index` is its place among the job's pipelines.
  PipelineRun(Ledger& ledger, Pipeline pipeline, uint32_t index);

  const Pipeline& pipeline() const { return pipeline_; }
  const v1::Attempt& attempt() const { return attempt_; }
  const TaskSet& tasks() const { return tasks_; }
  // For messages.
  const std::string& name() const { return pipeline_.graph->operators().rbegin()->name(); }
  Phase phase() const { return phase_; }
  bool running() const { return phase_ == Phase::kRunning; }
  bool has_tasks() const { return phase_ == Phase::kDeploying || running(); }

  void Deploy(Step& step, const Site& site, const Launch& launch);
  // One that is out of range becomes a task that the job does not have.
  TaskKey KeyOf(const v1::TaskId& task) const;
  v1::AttemptMetrics InTermsOfJob(v1::AttemptMetrics metrics) const;
  // Notes that a task runs, has finished or has committed, and passes on what one worker says to the others.
  void OnTaskEvent(Step& step, const v1::TaskEvent& event);
  bool all_finished() const { return running() && unfinished_.empty(); }

  // Those of its latest attempt.
  SourceCoordinator& sources() { return *sources_; }
  const SourceCoordinator& sources() const { return *sources_; }

  void Trigger(Step& step, const v1::TriggerCheckpoint& trigger);
  void Abort(Step& step, uint64_t checkpoint) const;
  // The committers also get what the sinks have prepared. If `insist`, the notice is repeated until all_committed().
  void Complete(Step& step, const v1::CheckpointMetadata& checkpoint, bool insist);
  bool all_committed() const { return uncommitted_.empty(); }

  // Repeated until each worker has answered or gone.
  void Release(Step& step, bool job_over);
  void OnWorkerDone(const std::string& worker) { workers_.erase(worker); }
  // The workers that may still run its tasks.
  const std::set<std::string>& workers() const { return workers_; }
  bool released() const { return phase_ == Phase::kReleasing && workers_.empty(); }
  bool IsStuck(Millis now) const { return phase_ == Phase::kReleasing && now >= release_deadline_; }

  // REQUIRES: released().
  void AwaitRestart() { phase_ = Phase::kAwaitingRestart; }
  RestartCycle& restart() { return restart_; }
  const RestartCycle& restart() const { return restart_; }

  // Does what is due: it gives enumerators their turns, and repeats what is unanswered.
  void Advance(Step& step);
  // When to do that, or to give up on a release.
  Millis NextDeadline() const;

 private:
  void ShareOutPrepared(const v1::CheckpointMetadata& checkpoint);
  void Repeat(Step& step);
  void Broadcast(Step& step, const v1::CoordinatorMessage& message) const;
  void Insist(Step& step, v1::CoordinatorMessage message);
  bool awaits_answer() const { return phase_ == Phase::kReleasing ? !workers_.empty() : !uncommitted_.empty(); }

  const Ledger& ledger_;
  Pipeline pipeline_;
  Phase phase_ = Phase::kDeploying;
  v1::Attempt attempt_;
  std::set<std::string> workers_;
  TaskSet tasks_;
  TaskSet starting_;
  TaskSet unfinished_;
  TaskSet uncommitted_;
  // By the uid of each operator that writes output, the worker that runs its committers.
  std::map<std::string, std::string> committers_;
  // By worker, the part of the latest notice of completion that only it gets.
  std::map<std::string, std::shared_ptr<v1::CoordinatorMessage>> prepared_;
  v1::CoordinatorMessage unanswered_;
  Millis repeat_at_ = kMaxTime;
  Millis release_deadline_ = kMaxTime;
  std::optional<SourceCoordinator> sources_;
  RestartCycle restart_;
};

}  // namespace weir
