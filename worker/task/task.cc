#include "worker/task/task.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <exception>

#include "common/rpc/channel.h"

namespace weir {

Task::~Task() { Join(); }

Stage& Task::AddStage(uint32_t index, std::unique_ptr<StateBackend> state, OperatorContext context) {
  return *stages_.emplace_back(
      std::make_unique<Stage>(index, std::move(state), std::move(context), cancelled_, blame_));
}

void Task::Start(const v1::CheckpointMetadata* restore, InputFactory open_input) {
  thread_ = std::thread([this, restore, open_input = std::move(open_input)] {
    pthread_setname_np(pthread_self(), fmt::format("task-{}.{}", id_.vertex(), id_.subtask()).c_str());
    const CrashScope scope(&stages_[0]->suspect());
    Status status;
    try {
      status = Run(restore, open_input);
    } catch (const std::exception& error) {
      status = Internal("{}", error.what());
    }
    if (cancelled_) return;
    v1::TaskEvent event;
    *event.mutable_failed() = ToFailure(Annotate(status, (blame_ != nullptr ? blame_ : stages_[0].get())->name()));
    Send(std::move(event));
  });
}

void Task::Wake() {
  {
    const std::lock_guard lock(mutex_);
    wake_pending_ = true;
  }
  woken_.notify_one();
}

void Task::Post(std::function<Status()> command) {
  {
    const std::lock_guard lock(mutex_);
    commands_.push_back(std::move(command));
  }
  Wake();
}

void Task::Trigger(const Barrier& barrier) {
  if (stages_[0]->context().spec.inputs().empty()) Post([this, barrier] { return Checkpoint(barrier); });
}

void Task::NotifyComplete(uint64_t checkpoint) {
  Post([this, checkpoint] { return Commit(checkpoint); });
}

void Task::Cancel() {
  cancelled_ = true;
  Wake();
}

void Task::Join() {
  if (thread_.joinable()) thread_.join();
  writer_.Drain();
}

void Task::Report(v1::TaskMetrics& metrics) const {
  *metrics.mutable_task() = id_;
  metrics.set_idle_us(idle_.total_us());
  metrics.set_backpressured_us(backpressure_.total_us());
  metrics.set_elapsed_us(SteadyMicros() - created_us_);
  for (const std::unique_ptr<Stage>& stage : stages_) stage->Report(*metrics.add_operators());
}

Status Task::Run(const v1::CheckpointMetadata* restore, const InputFactory& open_input) {
  for (const std::unique_ptr<Stage>& stage : stages_) WEIR_RETURN_IF_ERROR(stage->Open(restore));
  WEIR_ASSIGN_OR_RETURN(input_, open_input(*stages_[0]));
  v1::TaskEvent running;
  running.mutable_running();
  Send(std::move(running));
  while (!cancelled_) {
    WEIR_RETURN_IF_ERROR(RunCommands());
    WEIR_RETURN_IF_ERROR(stopped_ ? Rest(INT64_MAX) : Step());
  }
  return Cancelled("the task was cancelled");
}

Status Task::RunCommands() {
  std::vector<std::function<Status()>> commands;
  {
    const std::lock_guard lock(mutex_);
    commands.swap(commands_);
  }
  for (const std::function<Status()>& command : commands) WEIR_RETURN_IF_ERROR(command());
  return OkStatus();
}

Status Task::Step() {
  using Kind = TaskInput::Progress::Kind;
  if (const Millis now = WallMillis(); NextWakeUp() <= now) {
    for (const std::unique_ptr<Stage>& stage : stages_) WEIR_RETURN_IF_ERROR(stage->WakeUp(now));
  }
  WEIR_ASSIGN_OR_RETURN(const TaskInput::Progress progress, input_->Step(*stages_[0]));
  v1::TaskEvent event;
  switch (progress.kind) {
    case Kind::kBusy: return SteadyMicros() - flushed_us_ < buffer_timeout_us_ ? OkStatus() : Flush();
    case Kind::kWaiting: return Rest(progress.ready_at_us);
    case Kind::kBarrier: return Checkpoint(progress.barrier);
    case Kind::kBecameIdle:
      WEIR_RETURN_IF_ERROR(Flush());
      for (const std::unique_ptr<Stage>& stage : stages_) stage->Announce({.kind = Element::Kind::kIdle});
      return OkStatus();
    case Kind::kWantsCheckpoint: event.mutable_request(); break;
    case Kind::kEnded: WEIR_RETURN_IF_ERROR(stages_[0]->End()); [[fallthrough]];
    case Kind::kDispensable: event.mutable_finished(); break;
  }
  Send(std::move(event));
  return OkStatus();
}

Millis Task::NextWakeUp() const {
  Millis next = kMaxTime;
  for (const std::unique_ptr<Stage>& stage : stages_) next = std::min(next, stage->NextWakeUp());
  return next;
}

Status Task::Rest(int64_t until_us) {
  // Also bounds the harm of a change of the wall clock, and lets an idle task's state expire.
  constexpr int64_t kLongestRestUs = 5'000'000;
  WEIR_RETURN_IF_ERROR(Flush());
  int64_t wait_us = std::min(until_us - SteadyMicros(), kLongestRestUs);
  if (!stopped_)
    wait_us =
        std::min(wait_us, std::clamp<Millis>(SaturatingAdd(NextWakeUp(), -WallMillis()), 0, kLongestRestUs) * 1000);
  idle_.Start();
  std::unique_lock lock(mutex_);
  woken_.wait_for(lock, std::chrono::microseconds(wait_us), [&] { return wake_pending_; });
  wake_pending_ = false;
  idle_.Stop();
  return OkStatus();
}

Status Task::Flush() {
  for (const std::unique_ptr<Stage>& stage : stages_) WEIR_RETURN_IF_ERROR(stage->Flush());
  flushed_us_ = SteadyMicros();
  return OkStatus();
}

// All rows are sent before any barrier, as sending them can wait, and a task that has sent a barrier on
// one channel but waits to send it on another could deadlock the alignment.
Status Task::Checkpoint(const Barrier& barrier) {
  if (barrier.checkpoint <= last_barrier_) return OkStatus();
  last_barrier_ = barrier.checkpoint;
  stopped_ = barrier.last;
  WEIR_RETURN_IF_ERROR(Flush());
  v1::TaskEvent event;
  event.mutable_ack()->set_checkpoint(barrier.checkpoint);
  std::vector<StateBackend::Upload> uploads;
  for (const std::unique_ptr<Stage>& stage : stages_)
    stage->Announce({.kind = Element::Kind::kBarrier, .barrier = barrier});
  for (const std::unique_ptr<Stage>& stage : stages_) {
    // In case the notice was lost.
    if (barrier.last_completed != 0) WEIR_RETURN_IF_ERROR(stage->Commit(barrier.last_completed));
    WEIR_ASSIGN_OR_RETURN(uploads.emplace_back(), stage->Snapshot(barrier, *event.mutable_ack()->add_states()));
  }
  input_->Snapshot(barrier.checkpoint, *event.mutable_ack()->mutable_states(0));
  writer_.Post(
      [this, event = std::move(event), uploads = std::move(uploads), checkpoint = barrier.checkpoint]() mutable {
        Status status;
        for (size_t i = 0; i < uploads.size() && status.ok(); ++i)
          status = uploads[i](*event.mutable_ack()->mutable_states(i));
        if (!status.ok()) {
          event.mutable_decline()->set_checkpoint(checkpoint);
          *event.mutable_decline()->mutable_failure() = ToFailure(status);
        }
        if (!cancelled_) Send(std::move(event));
      });
  return OkStatus();
}

Status Task::Commit(uint64_t checkpoint) {
  for (const std::unique_ptr<Stage>& stage : stages_) WEIR_RETURN_IF_ERROR(stage->Commit(checkpoint));
  input_->OnCheckpointComplete(checkpoint);
  v1::TaskEvent event;
  event.set_committed(checkpoint);
  Send(std::move(event));
  return OkStatus();
}

void Task::Send(v1::TaskEvent event) {
  *event.mutable_task() = id_;
  report_(std::move(event));
}

}  // namespace weir
