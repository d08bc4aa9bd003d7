#include "coordinator/job/execution.h"

namespace weir {

Execution::Execution(Step& step, v1::Attempt attempt, const std::shared_ptr<const v1::JobGraph>& graph, Site site,
                     const AttemptPlan& plan, const CheckpointConfig& config)
    : first_attempt_(attempt.number()), site_(std::move(site)), checkpoints_(config) {
  for (Pipeline& pipeline : PipelinesOf(graph)) {
    attempt.set_pipeline(pipelines_.size());
    pipelines_.emplace_back(std::move(pipeline)).Deploy(step, attempt, site_, plan);
  }
}

PipelineRun* Execution::Find(const v1::Attempt& attempt) {
  if (attempt.pipeline() >= pipelines_.size()) return nullptr;
  PipelineRun& run = pipelines_[attempt.pipeline()];
  return run.attempt().number() == attempt.number() && run.phase() <= PipelineRun::Phase::kReleasing ? &run : nullptr;
}

void Execution::OnTaskEvent(PipelineRun& run, const v1::TaskEvent& event) {
  run.OnTaskEvent(event);
  if (event.has_ack()) checkpoints_.OnAck(run.KeyOf(event.task()), event.ack());
  if (event.has_request()) checkpoints_.Request();
}

bool Execution::started() const {
  return std::ranges::none_of(pipelines_, [&](const PipelineRun& run) {
    return run.phase() == PipelineRun::Phase::kDeploying && run.attempt().number() == first_attempt_;
  });
}

void Execution::Trigger(Step& step, const v1::TriggerCheckpoint& trigger) {
  TaskSet tasks;
  carried_.clear();
  for (const PipelineRun& run : pipelines_) {
    if (run.phase() != PipelineRun::Phase::kRunning) {
      carried_.insert(run.attempt().pipeline());
      continue;
    }
    tasks.insert(run.tasks().begin(), run.tasks().end());
    run.Trigger(step, trigger);
  }
  checkpoints_.Begin(trigger.checkpoint(), trigger.last(), std::move(tasks), step.now);
}

std::set<std::string> Execution::CarriedOperators() const {
  std::set<std::string> uids;
  for (const uint32_t index : carried_) {
    for (const v1::Operator& op : pipelines_[index].pipeline().graph->operators()) uids.insert(op.uid());
  }
  return uids;
}

void Execution::Complete(Step& step, bool insist) {
  for (PipelineRun& run : pipelines_) {
    if (!carried_.contains(run.attempt().pipeline())) run.Complete(step, checkpoints_.pending()->id, insist);
  }
  checkpoints_.Complete(step.now);
}

void Execution::Withdraw(Step& step, PipelineRun& run, TaskFailure failure) {
  run.failure() = std::move(failure);
  run.Release(step, /*job_over=*/false);
  carried_.insert(run.attempt().pipeline());
  checkpoints_.Excuse(run.tasks());
}

void Execution::Release(Step& step, bool job_over) {
  for (PipelineRun& run : pipelines_) run.Release(step, job_over);
}

void Execution::OnWorkerLost(const std::string& worker) {
  for (PipelineRun& run : pipelines_) run.OnWorkerDone(worker);
}

bool Execution::released() const {
  return std::ranges::all_of(pipelines_, [](const PipelineRun& run) { return run.workers().empty(); });
}

std::vector<std::string> Execution::StuckWorkers(Millis now) const {
  std::vector<std::string> stuck;
  for (const PipelineRun& run : pipelines_) {
    if (run.IsStuck(now)) stuck.insert(stuck.end(), run.workers().begin(), run.workers().end());
  }
  return stuck;
}

void Execution::Repeat(Step& step) {
  for (PipelineRun& run : pipelines_) run.Repeat(step);
}

Millis Execution::NextDeadline() const {
  Millis deadline = kMaxTime;
  for (const PipelineRun& run : pipelines_) deadline = std::min(deadline, run.NextDeadline());
  return deadline;
}

Millis Execution::NextRestart() const {
  Millis deadline = kMaxTime;
  for (const PipelineRun& run : pipelines_) {
    if (run.phase() == PipelineRun::Phase::kBackingOff) deadline = std::min(deadline, run.deadline());
  }
  return deadline;
}

}  // namespace weir
