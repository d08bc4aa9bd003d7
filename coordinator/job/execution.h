// A job on one set of slots: its pipelines, and the checkpoints that they take together.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "coordinator/checkpoint/checkpoint_tracker.h"
#include "coordinator/job/pipeline_run.h"

namespace weir {

// A pipeline that is not running takes no part in a checkpoint, which carries its state over from the one
// before. So the others go on committing, and the newest checkpoint is always the one to restart it from.
class Execution {
 public:
  // Deploys every pipeline.
  Execution(Step& step, v1::Attempt attempt, const std::shared_ptr<const v1::JobGraph>& graph, Site site,
            const AttemptPlan& plan, const CheckpointConfig& config);

  const Site& site() const { return site_; }
  std::vector<PipelineRun>& pipelines() { return pipelines_; }
  const std::vector<PipelineRun>& pipelines() const { return pipelines_; }
  // Null if the attempt is not the latest of a pipeline.
  PipelineRun* Find(const v1::Attempt& attempt);
  CheckpointTracker& checkpoints() { return checkpoints_; }
  const CheckpointTracker& checkpoints() const { return checkpoints_; }

  // Notes all but failures and declines, which are the job's to judge.
  void OnTaskEvent(PipelineRun& run, const v1::TaskEvent& event);
  size_t Count(PipelineRun::Phase phase) const { return std::ranges::count(pipelines_, phase, &PipelineRun::phase); }
  // Whether no pipeline is still at its first deployment.
  bool started() const;
  bool all_running() const { return Count(PipelineRun::Phase::kRunning) == pipelines_.size(); }
  bool all_finished() const { return std::ranges::all_of(pipelines_, &PipelineRun::all_finished); }

  void Trigger(Step& step, const v1::TriggerCheckpoint& trigger);
  // The operators whose state the pending checkpoint carries over.
  std::set<std::string> CarriedOperators() const;
  // Completes the pending checkpoint. If `insist`, the notice is repeated until all_committed().
  void Complete(Step& step, bool insist);
  bool all_committed() const { return std::ranges::all_of(pipelines_, &PipelineRun::all_committed); }

  // Releases one pipeline, and takes it out of the pending checkpoint.
  void Withdraw(Step& step, PipelineRun& run, TaskFailure failure);
  void Release(Step& step, bool job_over);
  void OnWorkerLost(const std::string& worker);
  bool released() const;
  std::vector<std::string> StuckWorkers(Millis now) const;

  // Repeats what is unanswered, if that is due.
  void Repeat(Step& step);
  Millis NextDeadline() const;
  // When the back-off of a pipeline ends.
  Millis NextRestart() const;

 private:
  uint32_t first_attempt_;
  Site site_;
  std::vector<PipelineRun> pipelines_;
  CheckpointTracker checkpoints_;
  // The pipelines that have no part in the pending checkpoint.
  std::set<uint32_t> carried_;
};

}  // namespace weir
