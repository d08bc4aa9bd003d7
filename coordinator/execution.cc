#include "coordinator/execution.h"

#include "common/data/vertices.h"

namespace weir {
namespace {

constexpr Millis kRepeatInterval = 1000;

TaskSet TasksOf(const v1::JobGraph& graph, size_t parallelism) {
  TaskSet tasks;
  for (int vertex = 0; vertex < graph.vertices_size(); ++vertex) {
    const size_t subtasks = SubtasksOf(graph.vertices(vertex), parallelism);
    for (size_t subtask = 0; subtask < subtasks; ++subtask) tasks.emplace(vertex, subtask);
  }
  return tasks;
}

}  // namespace

Execution::Execution(Step& step, v1::Attempt attempt, const v1::JobGraph& graph, const Placement& placement,
                     const AttemptPlan& plan, const std::string& checkpoint_dir, const CheckpointConfig& config)
    : attempt_(std::move(attempt)),
      starting_(TasksOf(graph, placement.size())),
      unfinished_(starting_),
      uncommitted_(starting_),
      checkpoints_(config, starting_) {
  for (const v1::Deploy::Slot& slot : placement) workers_.insert(slot.worker_id());
  for (const std::string& worker : workers_) {
    v1::CoordinatorMessage message;
    v1::Deploy& deploy = *message.mutable_deploy();
    *deploy.mutable_attempt() = attempt_;
    *deploy.mutable_graph() = graph;
    deploy.mutable_slots()->Add(placement.begin(), placement.end());
    for (const v1::Deploy::Assignment& assignment : plan.assignments) {
      if (placement[assignment.subtask()].worker_id() == worker) *deploy.add_assignments() = assignment;
    }
    deploy.set_checkpoint_dir(checkpoint_dir);
    if (plan.restore.id() != 0) *deploy.mutable_restore() = plan.restore;
    step.actions.emplace_back(SendToWorker{worker, std::move(message)});
  }
}

void Execution::OnTaskEvent(const v1::TaskEvent& event) {
  const TaskKey task(event.task().vertex(), event.task().subtask());
  if (event.has_running()) starting_.erase(task);
  if (event.has_finished()) unfinished_.erase(task);
  if (event.has_ack()) checkpoints_.OnAck(task, event.ack());
  if (event.has_request()) checkpoints_.Request();
  if (event.has_committed() && unanswered_.has_complete() && event.committed() == unanswered_.complete().checkpoint()) {
    uncommitted_.erase(task);
  }
}

void Execution::Trigger(Step& step, uint64_t checkpoint, uint64_t last_completed, bool last) {
  checkpoints_.Begin(checkpoint, last, step.now);
  v1::CoordinatorMessage message;
  v1::TriggerCheckpoint& trigger = *message.mutable_trigger();
  *trigger.mutable_attempt() = attempt_;
  trigger.set_checkpoint(checkpoint);
  trigger.set_last_completed(last_completed);
  trigger.set_last(last);
  Broadcast(step, message);
}

void Execution::Complete(Step& step) {
  v1::CoordinatorMessage message;
  *message.mutable_complete()->mutable_attempt() = attempt_;
  message.mutable_complete()->set_checkpoint(checkpoints_.pending()->id);
  if (checkpoints_.pending()->last) {
    Insist(step, std::move(message));
  } else {
    Broadcast(step, message);
  }
  checkpoints_.Complete(step.now);
}

void Execution::Release(Step& step, bool job_over) {
  v1::CoordinatorMessage message;
  *message.mutable_release()->mutable_attempt() = attempt_;
  message.mutable_release()->set_job_over(job_over);
  Insist(step, std::move(message));
}

void Execution::Repeat(Step& step) {
  if (step.now < repeat_at_) return;
  repeat_at_ = step.now + kRepeatInterval;
  Broadcast(step, unanswered_);
}

void Execution::Broadcast(Step& step, const v1::CoordinatorMessage& message) const {
  for (const std::string& worker : workers_) step.actions.emplace_back(SendToWorker{worker, message});
}

void Execution::Insist(Step& step, v1::CoordinatorMessage message) {
  unanswered_ = std::move(message);
  repeat_at_ = step.now;
  Repeat(step);
}

}  // namespace weir
