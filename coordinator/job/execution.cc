#include "coordinator/job/execution.h"

namespace weir {

Execution::Execution(Step& step, Ledger& ledger, Placement placement, const Launch& launch)
    : first_attempt_(launch.attempt),
      site_{std::move(placement), ledger.config().key_groups, ledger.config().checkpoint_dir} {
  for (Pipeline& pipeline : PipelinesOf(ledger.graph())) {
    pipelines_.emplace_back(ledger, std::move(pipeline), pipelines_.size()).Deploy(step, site_, launch);
  }
}

PipelineRun* Execution::Find(const v1::Attempt& attempt) {
  if (attempt.pipeline() >= pipelines_.size()) return nullptr;
  PipelineRun& run = pipelines_[attempt.pipeline()];
  const bool over = run.phase() == PipelineRun::Phase::kAwaitingRestart;
  return run.attempt().number() == attempt.number() && !over ? &run : nullptr;
}

bool Execution::CheckStarted() {
  const auto starts = [&](const PipelineRun& run) {
    return run.phase() == PipelineRun::Phase::kDeploying && run.attempt().number() == first_attempt_;
  };
  if (phase_ != Phase::kDeploying || std::ranges::any_of(pipelines_, starts)) return false;
  phase_ = Phase::kRunning;
  return true;
}

TaskSet Execution::Trigger(Step& step, const v1::TriggerCheckpoint& trigger) {
  winding_down_ = trigger.last();
  carried_.clear();
  TaskSet tasks;
  for (PipelineRun& run : pipelines_) {
    if (run.running()) {
      tasks.insert(run.tasks().begin(), run.tasks().end());
      run.Trigger(step, trigger);
    } else {
      carried_.insert(run.attempt().pipeline());
    }
  }
  return tasks;
}

std::set<std::string> Execution::CarriedOperators() const {
  std::set<std::string> uids;
  for (const uint32_t index : carried_) {
    for (const v1::Operator& op : pipelines_[index].pipeline().graph->operators()) uids.insert(op.uid());
  }
  return uids;
}

void Execution::Abort(Step& step, uint64_t checkpoint) const {
  for (const PipelineRun& run : pipelines_) {
    if (run.running()) run.Abort(step, checkpoint);
  }
}

void Execution::Complete(Step& step, const v1::CheckpointMetadata& checkpoint, bool insist) {
  for (PipelineRun& run : pipelines_) {
    if (!carried_.contains(run.attempt().pipeline())) run.Complete(step, checkpoint, insist);
  }
}

void Execution::Withdraw(Step& step, PipelineRun& run, const TaskFailure& failure) {
  run.restart().OnFailure(failure);
  run.Release(step, /*job_over=*/false);
  carried_.insert(run.attempt().pipeline());
}

void Execution::OnPipelinePlanned(Step& step, StorageResult plan) {
  PipelineRun& run = *std::ranges::find_if(pipelines_, [](PipelineRun& one) { return one.restart().awaits_plan(); });
  const Status planned = run.restart().OnPlanned(std::move(plan));
  if (planned.ok()) return;
  run.restart().OnFailure({.cause = planned, .while_restoring = true});
  run.Release(step, /*job_over=*/false);
}

void Execution::Release(Step& step, bool job_over) {
  phase_ = Phase::kReleasing;
  for (PipelineRun& run : pipelines_) run.Release(step, job_over);
}

void Execution::OnWorkerLost(const std::string& worker) {
  for (PipelineRun& run : pipelines_) run.OnWorkerDone(worker);
}

bool Execution::released() const {
  return phase_ == Phase::kReleasing && std::ranges::all_of(pipelines_, &PipelineRun::released);
}

std::vector<std::string> Execution::StuckWorkers(Millis now) const {
  std::vector<std::string> stuck;
  for (const PipelineRun& run : pipelines_) {
    if (run.IsStuck(now)) stuck.insert(stuck.end(), run.workers().begin(), run.workers().end());
  }
  return stuck;
}

void Execution::Advance(Step& step) {
  for (PipelineRun& run : pipelines_) run.Advance(step);
}

Millis Execution::NextDeadline() const {
  Millis deadline = kMaxTime;
  for (const PipelineRun& run : pipelines_) deadline = std::min(deadline, run.NextDeadline());
  return deadline;
}

Millis Execution::NextRestart() const {
  Millis deadline = kMaxTime;
  for (const PipelineRun& run : pipelines_) {
    if (run.phase() == PipelineRun::Phase::kAwaitingRestart)
      deadline = std::min(deadline, run.restart().NextDeadline());
  }
  return deadline;
}

}  // namespace weir
