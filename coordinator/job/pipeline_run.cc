#include "coordinator/job/pipeline_run.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/data/vertices.h"

namespace weir {
namespace {

constexpr Millis kRepeatInterval = 1000;
constexpr Millis kReleaseTimeout = 60'000;

uint32_t IndexInJob(const std::vector<uint32_t>& indexes, uint32_t own) {
  return own < indexes.size() ? indexes[own] : UINT32_MAX;
}

// A notice of completion that holds only what the writers of `graph` have prepared.
std::shared_ptr<const v1::CoordinatorMessage> PreparedIn(const v1::CheckpointMetadata& checkpoint,
                                                         const v1::JobGraph& graph) {
  std::map<std::string_view, v1::PreparedItems> by_uid;
  for (const v1::Operator& op : graph.operators()) {
    if (WritesOutput(op)) by_uid[op.uid()].set_operator_uid(op.uid());
  }
  for (const v1::SubtaskState& state : checkpoint.states()) {
    const auto own = by_uid.find(state.operator_uid());
    if (own != by_uid.end()) own->second.mutable_items()->MergeFrom(state.items());
  }
  auto message = std::make_shared<v1::CoordinatorMessage>();
  for (auto& [uid, prepared] : by_uid) {
    if (!prepared.items().empty()) *message->mutable_complete()->add_prepared() = std::move(prepared);
  }
  return message;
}

}  // namespace

PipelineRun::PipelineRun(Ledger& ledger, Pipeline pipeline, uint32_t index)
    : pipeline_(std::move(pipeline)), restart_(ledger) {
  attempt_.set_job_id(ledger.id());
  attempt_.set_pipeline(index);
}

void PipelineRun::Deploy(Step& step, const Site& site, const Launch& launch) {
  attempt_.set_number(launch.attempt);
  committers_worker_ = site.placement.front().worker_id();
  for (const v1::Deploy::Slot& slot : site.placement) workers_.insert(slot.worker_id());
  for (uint32_t vertex = 0; vertex < pipeline_.vertices.size(); ++vertex) {
    const uint32_t subtasks = SubtasksOf(pipeline_.graph->vertices(vertex), site.placement.size());
    for (uint32_t subtask = 0; subtask < subtasks; ++subtask) tasks_.emplace(pipeline_.vertices[vertex], subtask);
  }
  starting_ = unfinished_ = tasks_;
  phase_ = Phase::kDeploying;
  sources_.emplace(attempt_, *pipeline_.graph, site.placement, launch.plan.sources, step.now);
  SendDeploys(step, attempt_, *pipeline_.graph, site, launch.plan, sources_->TakeFirstOrders());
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
  prepared_ = PreparedIn(checkpoint, *pipeline_.graph);
  v1::CoordinatorMessage message;
  *message.mutable_complete()->mutable_attempt() = attempt_;
  message.mutable_complete()->set_checkpoint(checkpoint.id());
  if (!insist) return Broadcast(step, message);
  uncommitted_ = tasks_;
  Insist(step, std::move(message));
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
    const bool commits = message.has_complete() && worker == committers_worker_;
    step.actions.emplace_back(SendToWorker{worker, message, commits ? prepared_ : nullptr});
  }
}

void PipelineRun::Insist(Step& step, v1::CoordinatorMessage message) {
  unanswered_ = std::move(message);
  repeat_at_ = step.now;
  Repeat(step);
}

}  // namespace weir
