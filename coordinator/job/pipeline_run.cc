#include "coordinator/job/pipeline_run.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/data/slot_map.h"
#include "common/data/vertices.h"

namespace weir {
namespace {

constexpr Millis kRepeatInterval = 1000;
constexpr Millis kReleaseTimeout = 60'000;

uint32_t IndexInJob(const std::vector<uint32_t>& indexes, uint32_t own) {
  return own < indexes.size() ? indexes[own] : UINT32_MAX;
}

}  // namespace

PipelineRun::PipelineRun(Ledger& ledger, Pipeline pipeline, uint32_t index)
    : ledger_(ledger), pipeline_(std::move(pipeline)), restart_(ledger) {
  attempt_.set_job_id(ledger.id());
  attempt_.set_pipeline(index);
}

void PipelineRun::Deploy(Step& step, const Site& site, const Launch& launch) {
  attempt_.set_number(launch.attempt);
  const SlotMap slots(*pipeline_.graph, attempt_.pipeline(), site.placement.size());
  for (const v1::Operator& op : pipeline_.graph->operators()) {
    if (WritesOutput(op)) committers_[op.uid()] = site.placement[slots.SlotOf(op.vertex(), 0)].worker_id();
  }
  for (const v1::Deploy::Slot& slot : site.placement) workers_.insert(slot.worker_id());
  for (uint32_t vertex = 0; vertex < pipeline_.vertices.size(); ++vertex) {
    for (uint32_t subtask = 0; subtask < slots.subtasks(vertex); ++subtask)
      tasks_.emplace(pipeline_.vertices[vertex], subtask);
  }
  starting_ = unfinished_ = tasks_;
  phase_ = Phase::kDeploying;
  sources_.emplace(attempt_, *pipeline_.graph, site.placement, launch.plan.sources, step.now);
  SendDeploys(step, attempt_, *pipeline_.graph, site, launch.plan, sources_->TakeFirstOrders(),
              ledger_.trial().has_value());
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

void PipelineRun::OnTaskEvent(Step& step, const v1::TaskEvent& event) {
  if (event.has_recovered() && phase_ == Phase::kDeploying) {
    v1::CoordinatorMessage message;
    *message.mutable_recovered() = event.recovered();
    *message.mutable_recovered()->mutable_attempt() = attempt_;
    return Broadcast(step, message);
  }
  sources_->OnTaskEvent(step, event);
  const TaskKey task = KeyOf(event.task());
  if (event.has_running()) starting_.erase(task);
  if (phase_ == Phase::kDeploying && starting_.empty()) phase_ = Phase::kRunning;
  if (event.has_finished()) unfinished_.erase(task);
  if (event.has_committed() && event.committed() == unanswered_.complete().checkpoint()) uncommitted_.erase(task);
}

void PipelineRun::Trigger(Step& step, const v1::TriggerCheckpoint& trigger) {
  sources_->OnTrigger(trigger.checkpoint());
  v1::CoordinatorMessage message;
  *message.mutable_trigger() = trigger;
  *message.mutable_trigger()->mutable_attempt() = attempt_;
  Broadcast(step, message);
}

void PipelineRun::Abort(Step& step, uint64_t checkpoint) const {
  v1::CoordinatorMessage message;
  *message.mutable_aborted()->mutable_attempt() = attempt_;
  message.mutable_aborted()->set_checkpoint(checkpoint);
  Broadcast(step, message);
}

void PipelineRun::Complete(Step& step, const v1::CheckpointMetadata& checkpoint, bool insist) {
  sources_->OnCheckpointComplete(checkpoint.id());
  ShareOutPrepared(checkpoint);
  v1::CoordinatorMessage message;
  *message.mutable_complete()->mutable_attempt() = attempt_;
  message.mutable_complete()->set_checkpoint(checkpoint.id());
  if (!insist) return Broadcast(step, message);
  uncommitted_ = tasks_;
  Insist(step, std::move(message));
}

void PipelineRun::ShareOutPrepared(const v1::CheckpointMetadata& checkpoint) {
  std::map<std::string, v1::PreparedItems> by_uid;
  for (const v1::SubtaskState& state : checkpoint.states()) {
    if (committers_.contains(state.operator_uid()) && !state.items().empty())
      by_uid[state.operator_uid()].mutable_items()->MergeFrom(state.items());
  }
  prepared_.clear();
  for (auto& [uid, prepared] : by_uid) {
    std::shared_ptr<v1::CoordinatorMessage>& message = prepared_[committers_.at(uid)];
    if (!message) message = std::make_shared<v1::CoordinatorMessage>();
    prepared.set_operator_uid(uid);
    *message->mutable_complete()->add_prepared() = std::move(prepared);
  }
}

void PipelineRun::Release(Step& step, bool job_over) {
  phase_ = Phase::kReleasing;
  sources_->Stop(step);
  release_deadline_ = step.now + kReleaseTimeout;
  uncommitted_.clear();
  v1::CoordinatorMessage message;
  *message.mutable_release()->mutable_attempt() = attempt_;
  message.mutable_release()->set_job_over(job_over);
  Insist(step, std::move(message));
}

void PipelineRun::Advance(Step& step) {
  sources_->Advance(step);
  Repeat(step);
}

void PipelineRun::Repeat(Step& step) {
  if (!awaits_answer() || step.now < repeat_at_) return;
  repeat_at_ = step.now + kRepeatInterval;
  Broadcast(step, unanswered_);
}

Millis PipelineRun::NextDeadline() const {
  if (!awaits_answer()) return sources_->NextDeadline();
  return std::min(repeat_at_, phase_ == Phase::kReleasing ? release_deadline_ : sources_->NextDeadline());
}

void PipelineRun::Broadcast(Step& step, const v1::CoordinatorMessage& message) const {
  for (const std::string& worker : workers_) {
    const auto own = message.has_complete() ? prepared_.find(worker) : prepared_.end();
    step.actions.emplace_back(SendToWorker{worker, message, own != prepared_.end() ? own->second : nullptr});
  }
}

void PipelineRun::Insist(Step& step, v1::CoordinatorMessage message) {
  unanswered_ = std::move(message);
  repeat_at_ = step.now;
  Repeat(step);
}

}  // namespace weir
