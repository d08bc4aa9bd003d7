#include "worker/task/task.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <exception>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/data/edges.h"
#include "common/net/channel.h"

namespace weir {
namespace {

// Also bounds the harm of a change of the wall clock, and lets an idle task's state expire.
constexpr int64_t kLongestRestUs = 5'000'000;

}  // namespace

Task::Task(v1::TaskId id, Millis buffer_timeout, BufferPool& buffers, std::function<void(v1::TaskEvent)> report)
    : id_(std::move(id)),
      buffer_timeout_us_(buffer_timeout * 1000),
      debloat_target_us_(buffers.config().debloat_target_us),
      report_(std::move(report)),
      backpressure_(buffers, [this] { Wake(); }) {}

Task::~Task() { Join(); }

StateConfig Task::BaseStateConfig() {
  return {.writer = &writer_, .abandoned = state_abandoned_.get_token(), .fail = [this](const Status& cause) {
            Post([cause] { return cause; });
          }};
}

Stage& Task::AddStage(uint32_t index, std::unique_ptr<StateBackend> state, OperatorContext context) {
  return *stages_.emplace_back(std::make_unique<Stage>(index, std::move(state), std::move(context), blame_));
}

void Task::Start(std::function<Status()> check, const v1::CheckpointMetadata* restore, InputFactory open_input) {
  thread_ = std::thread([this, check = std::move(check), restore, open_input = std::move(open_input)] {
    pthread_setname_np(pthread_self(), fmt::format("task-{}.{}", id_.vertex(), id_.subtask()).c_str());
    Stage& head = *stages_[0];
    const CrashScope scope(&head.suspect());
    const LogScope log_scope(head.context().job_id, fmt::format("{}#{}", head.name(), id_.subtask()));
    const Stopwatch::Lap lap(head.stopwatch());
    const CancelScope cancel_scope(cancel_.get_token());
    Status status;
    MemoryHolder* const memory = head.context().memory;
    try {
      const HeapShare::Scope heap(memory);
      status = check();
      if (status.ok()) status = Run(restore, open_input);
    } catch (const std::bad_alloc&) {
      status = head.OutOfMemory();
    } catch (const std::exception& error) {
      status = Internal("{}", error.what());
    }
    if (IsCancelled()) return;
    v1::TaskEvent event;
    // The account names the operator that needed the memory, which need not be the one that noticed.
    const bool lacks_memory = memory != nullptr && !memory->failure().ok();
    *event.mutable_failed() =
        ToFailure(lacks_memory ? memory->failure() : Annotate(status, (blame_ != nullptr ? blame_ : &head)->name()));
    LogInfo("failed: {}", event.failed().message());
    Send(std::move(event));
  });
}

void Task::Wake() {
  {
    const MutexLock lock(mutex_);
    wake_pending_ = true;
  }
  woken_.notify_one();
}

void Task::Post(std::function<Status()> command) {
  {
    const MutexLock lock(mutex_);
    commands_.push_back(std::move(command));
  }
  Wake();
}

void Task::Trigger(const Barrier& barrier) {
  if (stages_[0]->context().spec.inputs().empty()) Post([this, barrier] { return OnTrigger(barrier); });
}

void Task::Order(v1::ReaderOrders orders) {
  Post([this, orders = std::move(orders)] { return input_->Obey(orders, *stages_[0]); });
}

void Task::NotifyComplete(uint64_t checkpoint) {
  Post([this, checkpoint] { return Commit(checkpoint); });
}

void Task::NotifyAborted(uint64_t checkpoint) {
  const MutexLock lock(mutex_);
  aborted_up_to_ = std::max(aborted_up_to_, checkpoint);
  if (uploading_ <= aborted_up_to_) upload_stop_.request_stop();
}

void Task::Cancel() {
  cancel_.request_stop();
  NotifyAborted(UINT64_MAX);
  state_abandoned_.request_stop();
  Wake();
}

void Task::Join() {
  if (thread_.joinable()) thread_.join();
  uploader_.Drain();
  writer_.Drain();
}

void Task::Report(v1::TaskMetrics& metrics) const {
  *metrics.mutable_task() = id_;
  metrics.set_idle_us(idle_.total_us());
  metrics.set_backpressured_us(backpressure_.stopwatch().total_us());
  metrics.set_elapsed_us(SteadyMicros() - created_us_);
  for (const std::unique_ptr<Stage>& stage : stages_) stage->Report(*metrics.add_operators());
}

Status Task::Run(const v1::CheckpointMetadata* restore, const InputFactory& open_input) {
  WEIR_ASSIGN_OR_RETURN(InFlightLog replay, OpenStages(restore));
  WEIR_ASSIGN_OR_RETURN(input_, open_input(*stages_[0], std::move(replay)));
  if (const OperatorContext& head = stages_[0]->context(); head.spec.has_source())
    pacer_.emplace(head.batch_rows, debloat_target_us_);
  v1::TaskEvent running;
  running.mutable_running();
  Send(std::move(running));
  while (!IsCancelled()) {
    WEIR_RETURN_IF_ERROR(RunCommands());
    WEIR_RETURN_IF_ERROR(Proceed());
  }
  return CheckCancelled();
}

StatusOr<InFlightLog> Task::OpenStages(const v1::CheckpointMetadata* restore) {
  InFlightLog replay;
  if (restore != nullptr) {
    WEIR_ASSIGN_OR_RETURN(replay, RestoreInFlight(*restore, stages_[0]->context()));
    for (const v1::SubtaskState& state : restore->states()) {
      const auto is_of = [&](const auto& stage) { return stage->context().spec.uid() == state.operator_uid(); };
      if (state.has_in_flight() && std::any_of(stages_.begin() + 1, stages_.end(), is_of))
        return InFlightDoesNotFit(restore->id());
    }
  }
  for (const std::unique_ptr<Stage>& stage : stages_) WEIR_RETURN_IF_ERROR(stage->Open(restore, !replay.empty()));
  return replay;
}

Status Task::RunCommands() {
  std::vector<std::function<Status()>> commands;
  {
    const MutexLock lock(mutex_);
    commands.swap(commands_);
  }
  for (const std::function<Status()>& command : commands) WEIR_RETURN_IF_ERROR(command());
  return OkStatus();
}

Status Task::Proceed() {
  if (stopped_) return Rest(INT64_MAX);
  if (std::optional<TaskInput::Overtaking> overtaking = input_->Overtake(*stages_[0]))
    return Checkpoint(overtaking->barrier, std::move(overtaking->overtaken));
  if (!backpressure_.IsOverdrawn()) return Step();
  AwaitWake(kLongestRestUs, backpressure_.stopwatch());
  return OkStatus();
}

Status Task::Step() {
  using Kind = TaskInput::Progress::Kind;
  Stage& head = *stages_[0];
  if (const Millis now = WallMillis(); NextWakeUp() <= now && head.FindPaused() == nullptr) {
    for (const std::unique_ptr<Stage>& stage : stages_) WEIR_RETURN_IF_ERROR(stage->WakeUp(now));
  }
  Stage* const paused = head.FindPaused();
  if (input_ended_ && paused == nullptr) ReportFinished();
  WEIR_ASSIGN_OR_RETURN(const TaskInput::Progress progress, paused != nullptr ? Resume(*paused) : Read());
  if (head.has_emitted_version() && ConveysTable(head.context().spec)) ReportFinished();
  switch (progress.kind) {
    case Kind::kBusy: return SteadyMicros() - flushed_us_ < buffer_timeout_us_ ? OkStatus() : Flush();
    case Kind::kWaiting: return Rest(progress.ready_at_us);
    case Kind::kBarrier: return Checkpoint(progress.barrier);
    case Kind::kBegan: return Announce({.kind = Element::Kind::kBegan});
    case Kind::kBecameIdle: return Announce({.kind = Element::Kind::kIdle});
    case Kind::kRoused: return Announce({.kind = Element::Kind::kRoused});
    case Kind::kWantsCheckpoint: RequestCheckpoint(); break;
    case Kind::kCaughtUp: ReportCaughtUp(); break;
    case Kind::kEnded: input_ended_ = true; return head.End();
  }
  return OkStatus();
}

// A barrier that no rows stand before goes ahead of the work that is left.
StatusOr<TaskInput::Progress> Task::Resume(Stage& paused) {
  WEIR_ASSIGN_OR_RETURN(const TaskInput::Progress progress, input_->StepWithoutRows(*stages_[0]));
  if (progress.kind != TaskInput::Progress::Kind::kWaiting) return progress;
  WEIR_RETURN_IF_ERROR(paused.Resume());
  return TaskInput::Progress{};
}

void Task::RequestCheckpoint() {
  v1::TaskEvent event;
  event.mutable_request();
  Send(std::move(event));
}

void Task::ReportCaughtUp() {
  v1::TaskEvent event;
  event.mutable_caught_up();
  Send(std::move(event));
}

void Task::ReportFinished() {
  if (std::exchange(finished_, true)) return;
  v1::TaskEvent event;
  event.mutable_finished();
  Send(std::move(event));
}

StatusOr<TaskInput::Progress> Task::Read() {
  Stage& head = *stages_[0];
  if (!pacer_) return input_->Step(head);
  if (OperatorContext& context = head.context(); context.memory != nullptr)
    context.batch_rows = std::min(context.batch_rows, context.memory->RowsToRead(head.row_bytes()));
  const uint64_t rows_before = head.rows_in();
  const int64_t began_us = SteadyMicros();
  StatusOr<TaskInput::Progress> progress = input_->Step(head);
  head.context().batch_rows = pacer_->After(head.rows_in() - rows_before, SteadyMicros() - began_us);
  return progress;
}

Millis Task::NextWakeUp() const {
  Millis next = kMaxTime;
  for (const std::unique_ptr<Stage>& stage : stages_) next = std::min(next, stage->NextWakeUp());
  return next;
}

Status Task::Rest(int64_t until_us) {
  WEIR_RETURN_IF_ERROR(Flush());
  const Millis timer_in = stopped_ ? kMaxTime : SaturatingAdd(NextWakeUp(), -WallMillis());
  const int64_t timer_in_us = std::clamp<Millis>(timer_in, 0, kLongestRestUs / 1000) * 1000;
  AwaitWake(std::min(until_us - SteadyMicros(), timer_in_us), idle_);
  return OkStatus();
}

void Task::AwaitWake(int64_t longest_us, Stopwatch& stopwatch) {
  const Stopwatch::Lap lap(stopwatch);
  MutexLock lock(mutex_);
  woken_.wait_for(lock, std::chrono::microseconds(longest_us),
                  [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return wake_pending_; });
  wake_pending_ = false;
}

Status Task::Flush() {
  for (const std::unique_ptr<Stage>& stage : stages_) WEIR_RETURN_IF_ERROR(stage->Flush());
  flushed_us_ = SteadyMicros();
  return OkStatus();
}

Status Task::Announce(const Element& element) {
  WEIR_RETURN_IF_ERROR(Flush());
  for (const std::unique_ptr<Stage>& stage : stages_) stage->Announce(element);
  return OkStatus();
}

// A drain ends only streams. A table that is looked up must stay whole for the rows that it releases.
Status Task::OnTrigger(const Barrier& barrier) {
  Stage& head = *stages_[0];
  const bool drains = barrier.drain && barrier.checkpoint > last_barrier_ && StartsStream(head.context().spec);
  if (drains && !head.ended()) WEIR_RETURN_IF_ERROR(head.End());
  return Checkpoint(barrier);
}

// All rows are sent before any barrier, as sending them can wait, and a task that has sent a barrier on
// one channel but waits to send it on another could deadlock the alignment.
Status Task::Checkpoint(const Barrier& barrier, InFlightLog overtaken) {
  if (barrier.checkpoint <= last_barrier_) return OkStatus();
  last_barrier_ = barrier.checkpoint;
  // What a job is stopped or saved with does not lie halfway through the end of its input.
  Stage& head = *stages_[0];
  const bool settles = head.ending() ? barrier.last || barrier.savepoint : barrier.last && barrier.savepoint;
  while (settles && head.FindPaused() != nullptr) WEIR_RETURN_IF_ERROR(head.FindPaused()->Resume());
  if (input_ended_ && head.FindPaused() == nullptr) ReportFinished();
  stopped_ = barrier.last;
  const Millis began = SteadyMillis();
  WEIR_RETURN_IF_ERROR(Flush());
  for (const std::unique_ptr<Stage>& stage : stages_)
    stage->Announce({.kind = Element::Kind::kBarrier, .barrier = barrier});

  Capture capture = {.overtaken = std::move(overtaken)};
  v1::TaskEvent::CheckpointAck& ack = capture.ack;
  ack.set_checkpoint(barrier.checkpoint);
  for (const std::unique_ptr<Stage>& stage : stages_) {
    // In case the notice was lost.
    if (barrier.last_completed != 0) WEIR_RETURN_IF_ERROR(stage->Commit(barrier.last_completed));
    WEIR_ASSIGN_OR_RETURN(capture.uploads.emplace_back(), stage->Snapshot(barrier, *ack.add_states()));
    stage->Report(*ack.add_metrics());
  }
  for (v1::SubtaskState& state : *ack.mutable_states()) state.set_ending(head.ending() && !state.finished());
  input_->Snapshot(barrier.checkpoint, *ack.mutable_states(0));
  if (barrier.last && std::ranges::none_of(stages_, &Stage::needs_state)) state_abandoned_.request_stop();
  capture.taken_at = SteadyMillis();
  ack.set_snapshot_ms(capture.taken_at - began);
  uploader_.Post([this, capture = std::move(capture)]() mutable { Answer(capture); });
  return OkStatus();
}

std::stop_token Task::BeginUpload(uint64_t checkpoint) {
  const MutexLock lock(mutex_);
  uploading_ = checkpoint;
  upload_stop_ = {};
  if (uploading_ <= aborted_up_to_) upload_stop_.request_stop();
  return upload_stop_.get_token();
}

// A failed upload costs only this checkpoint, so the task goes on.
void Task::Answer(Capture& capture) {
  const CancelScope cancel_scope(BeginUpload(capture.ack.checkpoint()));
  v1::TaskEvent event;
  if (const Status uploaded = Upload(capture); uploaded.ok()) {
    capture.ack.set_upload_ms(SteadyMillis() - capture.taken_at);
    *event.mutable_ack() = std::move(capture.ack);
  } else {
    event.mutable_decline()->set_checkpoint(capture.ack.checkpoint());
    *event.mutable_decline()->mutable_failure() = ToFailure(uploaded);
  }
  if (!IsCancelled()) Send(std::move(event));
}

Status Task::Upload(Capture& capture) {
  auto& states = *capture.ack.mutable_states();
  for (int stage = 0; stage < states.size(); ++stage) WEIR_RETURN_IF_ERROR(capture.uploads[stage](states[stage]));
  if (capture.overtaken.empty()) return OkStatus();
  return StoreInFlight(capture.overtaken, stages_[0]->context(), capture.ack.checkpoint(), states[0]);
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
