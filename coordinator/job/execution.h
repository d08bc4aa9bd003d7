// A job on one set of slots: its pipelines, and what is said to all of them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "coordinator/job/pipeline_run.h"

namespace weir {

// A pipeline that is not running takes no part in a checkpoint, which carries its state over from the one
// before. So the others go on committing, and the newest checkpoint is always the one to restart it from.
class Execution {
 public:
  enum class Phase : uint8_t { kDeploying, kRunning, kReleasing };

  // Deploys every pipeline of the ledger's graph.
  Execution(Step& step, Ledger& ledger, Placement placement, const Launch& launch);

  Phase phase() const { return phase_; }
  const Site& site() const { return site_; }
  std::vector<PipelineRun>& pipelines() { return pipelines_; }
  const std::vector<PipelineRun>& pipelines() const { return pipelines_; }
  // Null if the attempt is not the latest of a pipeline, or is over.
  PipelineRun* Find(const v1::Attempt& attempt);

  // Enters kRunning, and returns true, once no pipeline is still at its first deployment.
  bool CheckStarted();
  bool any_running() const { return std::ranges::any_of(pipelines_, &PipelineRun::running); }
  bool all_running() const { return std::ranges::all_of(pipelines_, &PipelineRun::running); }
  bool all_finished() const { return std::ranges::all_of(pipelines_, &PipelineRun::all_finished); }

  // Tells the pipelines that run, and gives their tasks.
  TaskSet Trigger(Step& step, const v1::TriggerCheckpoint& trigger);
  // Whether a last checkpoint has been triggered.
  bool winding_down() const { return winding_down_; }
  // Whether no pipeline was down at the latest trigger, or has failed since.
  bool all_take_part() const { return carried_.empty(); }
  // The operators of those that were or have.
  std::set<std::string> CarriedOperators() const;
  // Tells those that still run that the checkpoint will not complete.
  void Abort(Step& step, uint64_t checkpoint) const;
  // Tells those that took part. If `insist`, the notice is repeated until all_committed().
  void Complete(Step& step, const v1::CheckpointMetadata& checkpoint, bool insist);
  bool all_committed() const { return std::ranges::all_of(pipelines_, &PipelineRun::all_committed); }

  // Releases one pipeline, to restart it alone.
  void Withdraw(Step& step, PipelineRun& run, const TaskFailure& failure);
  // REQUIRES: the restart of a pipeline awaits the plan.
  void OnPipelinePlanned(Step& step, StorageResult plan);
  // When the back-off of a pipeline ends.
  Millis NextRestart() const;

  void Release(Step& step, bool job_over);
  void OnWorkerLost(const std::string& worker);
  bool released() const;
  std::vector<std::string> StuckWorkers(Millis now) const;

  // Does what is due in each pipeline.
  void Advance(Step& step);
  Millis NextDeadline() const;

 private:
  Phase phase_ = Phase::kDeploying;
  uint32_t first_attempt_;
  Site site_;
  std::vector<PipelineRun> pipelines_;
  // The pipelines that have no part in the latest checkpoint.
  std::set<uint32_t> carried_;
  bool winding_down_ = false;
};

}  // namespace weir
