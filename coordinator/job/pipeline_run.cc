#include "coordinator/job/pipeline_run.h"

#include <algorithm>
#include <utility>

#include "common/data/vertices.h"

namespace weir {
namespace {

constexpr Millis kRepeatInterval = 1000;
constexpr Millis kReleaseTimeout = 60'000;

uint32_t IndexInJob(const std::vector<uint32_t>& indexes, uint32_t own) {
  return own < indexes.size() ? indexes[own] : UINT32_MAX;
}

}  // namespace

void TaskFailure::Consider(const TaskFailure& later) {
  if ((!may_be_echo || later.may_be_echo) && later.crash != Crash::kOwn) return;
  *this = {later.cause, later.may_be_echo, while_restoring, later.crash};
}

void PipelineRun::Deploy(Step& step, v1::Attempt attempt, const Site& site, const AttemptPlan& plan) {
  attempt_ = std::move(attempt);
  for (const v1::Deploy::Slot& slot : site.placement) workers_.insert(slot.worker_id());
  for (uint32_t vertex = 0; vertex < pipeline_.vertices.size(); ++vertex) {
    const uint32_t subtasks = SubtasksOf(pipeline_.graph->vertices(vertex), site.placement.size());
    for (uint32_t subtask = 0; subtask < subtasks; ++subtask) tasks_.emplace(pipeline_.vertices[vertex], subtask);
  }
  starting_ = unfinished_ = tasks_;
  phase_ = Phase::kDeploying;
  SendDeploys(step, attempt_, *pipeline_.graph, site, plan);
}

TaskKey PipelineRun::KeyOf(const v1::TaskId& task) const {
  return {IndexInJob(pipeline_.vertices, task.vertex()), task.subtask()};
}

v1::AttemptMetrics PipelineRun::InTermsOfJob(v1::AttemptMetrics metrics) const {
  for (v1::TaskMetrics& task : *metrics.mutable_tasks()) {
    task.mutable_task()->set_vertex(KeyOf(task.task()).first);
    for (v1::OperatorMetrics& op : *task.mutable_operators()) op.set_index(IndexInJob(pipeline_.operators, op.index()));
  }
  return metrics;
}

void PipelineRun::OnTaskEvent(const v1::TaskEvent& event) {
  const TaskKey task = KeyOf(event.task());
  if (event.has_running()) starting_.erase(task);
  if (phase_ == Phase::kDeploying && starting_.empty()) phase_ = Phase::kRunning;
  if (event.has_finished()) unfinished_.erase(task);
  if (event.has_committed() && event.committed() == unanswered_.complete().checkpoint()) uncommitted_.erase(task);
}

void PipelineRun::Trigger(Step& step, const v1::TriggerCheckpoint& trigger) const {
  v1::CoordinatorMessage message;
  *(*message.mutable_trigger() = trigger).mutable_attempt() = attempt_;
  Broadcast(step, message);
}

void PipelineRun::Complete(Step& step, uint64_t checkpoint, bool insist) {
  v1::CoordinatorMessage message;
  *message.mutable_complete()->mutable_attempt() = attempt_;
  message.mutable_complete()->set_checkpoint(checkpoint);
  if (!insist) return Broadcast(step, message);
  uncommitted_ = tasks_;
  Insist(step, std::move(message));
}

void PipelineRun::Release(Step& step, bool job_over) {
  phase_ = Phase::kReleasing;
  deadline_ = step.now + kReleaseTimeout;
  uncommitted_.clear();
  v1::CoordinatorMessage message;
  *message.mutable_release()->mutable_attempt() = attempt_;
  message.mutable_release()->set_job_over(job_over);
  Insist(step, std::move(message));
}

void PipelineRun::BackOff(Millis until) {
  phase_ = Phase::kBackingOff;
  deadline_ = until;
}

void PipelineRun::OnPrepared(AttemptPlan plan, uint32_t attempt) {
  phase_ = Phase::kRecordingAttempt;
  next_plan_ = std::move(plan);
  next_attempt_ = attempt;
}

void PipelineRun::Redeploy(Step& step, const Site& site) {
  attempt_.set_number(next_attempt_);
  Deploy(step, attempt_, site, std::exchange(next_plan_, {}));
}

void PipelineRun::Repeat(Step& step) {
  if (!awaits_answer() || step.now < repeat_at_) return;
  repeat_at_ = step.now + kRepeatInterval;
  Broadcast(step, unanswered_);
}

Millis PipelineRun::NextDeadline() const {
  if (!awaits_answer()) return kMaxTime;
  return phase_ == Phase::kReleasing ? std::min(repeat_at_, deadline_) : repeat_at_;
}

void PipelineRun::Broadcast(Step& step, const v1::CoordinatorMessage& message) const {
  for (const std::string& worker : workers_) step.actions.emplace_back(SendToWorker{worker, message});
}

void PipelineRun::Insist(Step& step, v1::CoordinatorMessage message) {
  unanswered_ = std::move(message);
  repeat_at_ = step.now;
  Repeat(step);
}

}  // namespace weir
