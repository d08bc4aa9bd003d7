#include "coordinator/checkpoint/checkpointer.h"

#include <algorithm>
#include <utility>

#include "common/base/options/option_list.h"
#include "common/data/vertices.h"
#include "common/net/channel.h"
#include "coordinator/checkpoint/checkpoint_history.h"

namespace weir {
namespace {

// A bounded job would otherwise restart for as long as its disk is full.
constexpr int kMaxLastCheckpointFailures = 3;
// With more state in memory, a move begins with a checkpoint during which rows still flow.
constexpr uint64_t kWarmUpBytes = uint64_t{32} << 20;
// The last checkpoint must upload what changed during the warm-up, so a long one is followed by another.
constexpr Millis kLongWarmUp = 1500;
constexpr int kMaxWarmUps = 3;
// Lets an upgraded job meet some rows before its first checkpoint closes the way back.
constexpr Millis kTrialTime = 200;

}  // namespace

Checkpointer::Checkpointer(Ledger& ledger, Ending& ending, const SlotClaim& slots, Supervisor& supervisor)
    : ledger_(ledger), ending_(ending), slots_(slots), supervisor_(supervisor), tracker_(ledger.config().checkpoints) {}

void Checkpointer::OnDeployed() {
  tracker_ = CheckpointTracker(ledger_.config().checkpoints);
  warm_ups_ = 0;
  trigger_.Clear();
  commit_deadline_.reset();
  ledger_.set_committed(false);
}

Millis Checkpointer::OnRunning(Millis now) {
  tracker_.Start(now);
  if (ledger_.trial()) tracker_.ScheduleAt(now + kTrialTime);
  const Millis pause = now - paused_at_.value_or(now);
  paused_at_.reset();
  return pause;
}

void Checkpointer::OnTaskEvent(Step& step, const PipelineRun& run, const v1::TaskEvent& event) {
  const TaskKey task = run.KeyOf(event.task());
  if (event.has_ack()) tracker_.OnAck(task, event.ack());
  if (event.has_request()) tracker_.Request();
  if (event.has_failed()) tracker_.Excuse(run.tasks());
  if (event.has_decline() && active() && tracker_.Awaits(task, event.decline().checkpoint())) {
    Fail(step, FromFailure(event.decline().failure()), task);
  }
}

bool Checkpointer::Advance(Step& step, const CheckpointDemand& demand) {
  if (!supervisor_.running()) return false;
  if (commit_deadline_) {
    AwaitCommit(step, demand.hold || (demand.pause && paused()));
    return false;
  }
  if (step.now >= tracker_.deadline()) TimeOut(step);
  if (!ledger_.settled()) return false;
  if (!tracker_.pending()) {
    const auto wants_one = [](const PipelineRun& run) { return run.running() && run.sources().wants_checkpoint(); };
    if (demand.soon || std::ranges::any_of(execution().pipelines(), wants_one)) tracker_.Request();
    return TriggerIfDue(step, demand);
  }
  if (tracker_.pending()->waiting.empty()) {
    Write(step);
  } else if (IsOutdated()) {
    tracker_.Abandon(step.now);
    execution().Abort(step, latest_id());
    // The save reserves another id.
    ledger_.Amend();
  }
  return false;
}

Millis Checkpointer::NextDeadline() const {
  if (!supervisor_.running()) return kMaxTime;
  if (commit_deadline_) return committed() ? kMaxTime : *commit_deadline_;
  const bool can_trigger = ledger_.settled() && execution().any_running();
  return std::min(tracker_.deadline(), can_trigger ? tracker_.due() : kMaxTime);
}

bool Checkpointer::TriggerIfDue(Step& step, const CheckpointDemand& demand) {
  if (!execution().any_running()) return false;
  const bool finished = execution().all_finished() && !ledger_.round();
  const bool moves = demand.move || slots_.must_move();
  const bool ends = demand.stop || ending_.stop_requested() || finished;
  if (!demand.savepoint && !moves && !ends && step.now < tracker_.due()) return false;
  // The job would stand still while a savepoint is copied, so a move comes after that.
  const bool pauses = moves && !ends && !demand.savepoint && (ledger_.round() || IsReadyToPause());
  if (pauses && !paused_at_) paused_at_ = step.now;

  const std::optional<uint64_t> id = ledger_.TakeCheckpointId();
  WEIR_CHECK(id.has_value());
  trigger_.set_checkpoint(*id);
  trigger_.set_last_completed(ledger_.newest_checkpoint());
  trigger_.set_last(ends || pauses);
  trigger_.set_savepoint(demand.savepoint || (pauses && demand.pause));
  trigger_.set_drain(demand.drain);
  tracker_.Begin(*id, trigger_.last(), execution().Trigger(step, trigger_), step.now);
  ledger_.NoteChange();

  failure_ = OkStatus();
  final_state_.reset();
  if (finished && !ledger_.record().drained()) {
    final_state_ = v1::JobStatus::FINISHED;
  } else if (finished || demand.drain || ending_.stop_requested()) {
    final_state_ = v1::JobStatus::STOPPED;
  }
  return demand.savepoint;
}

bool Checkpointer::IsReadyToPause() {
  const bool has_little_to_upload = warm_ups_ == 0 ? supervisor_.metrics().StateMemoryBytes() < kWarmUpBytes
                                                   : ledger_.status().checkpoints().latest_duration_ms() < kLongWarmUp;
  return warm_ups_++ >= kMaxWarmUps || has_little_to_upload;
}

// A last checkpoint that needs no state is quicker than one that is still uploading some.
bool Checkpointer::IsOutdated() const {
  return execution().all_finished() && !trigger_.last() && !trigger_.savepoint() &&
         std::ranges::none_of(ledger_.graph()->operators(), KeepsStateAfterEnd);
}

void Checkpointer::Write(Step& step) {
  answered_at_ = step.now;
  WriteCheckpoint write{.metadata = tracker_.pending()->metadata,
                        .graph = ledger_.graph(),
                        .carried = execution().CarriedOperators(),
                        .previous = ledger_.newest_checkpoint()};
  for (const PipelineRun& run : execution().pipelines()) run.sources().AddStates(write.metadata);
  write.metadata.set_job_id(ledger_.id());
  write.metadata.set_completed_at_ms(step.wall);
  supervisor_.OnCheckpointTaken(latest_id());
  ledger_.Await(step, Ledger::Awaited::kCheckpoint, std::move(write));
}

void Checkpointer::OnWritten(Step& step, const Status& status) {
  // A file that the record does not list means nothing, and a later sweep takes it.
  if (!active()) return;
  if (!status.ok()) return Fail(step, status);
  ledger_.AddCheckpoint(latest_id());
  owes_rows_ = std::ranges::any_of(tracker_.pending()->metadata.states(), &v1::SubtaskState::owes_rows) ||
               (owes_rows_ && !execution().all_take_part());
  supervisor_.OnCheckpointListed(step);
  if (trigger_.drain()) ledger_.Amend().set_drained(true);
  shown_until_published_ = ledger_.status().checkpoints();
  NoteCompleted(step, *tracker_.pending(), answered_at_, *ledger_.Report().mutable_checkpoints());
}

void Checkpointer::PublishIfSaved(Step& step) {
  if (!shown_until_published_ || !ledger_.settled()) return;
  shown_until_published_.reset();
  ledger_.NoteChange();
  const v1::CheckpointStatus& shown = ledger_.status().checkpoints();
  ledger_.Log(step, LogLevel::kDebug,
              fmt::format("checkpoint {} completed in {} ms, with {} of {} bytes uploaded", shown.latest_id(),
                          shown.latest_duration_ms(), shown.latest_uploaded_bytes(), shown.latest_state_bytes()));
  supervisor_.OnCheckpointCompleted(latest_id());
  if (active()) {
    const bool awaits_commit = trigger_.last() || (trigger_.savepoint() && execution().all_take_part());
    if (awaits_commit) commit_deadline_ = SaturatingAdd(step.now, ledger_.config().checkpoints.timeout);
    execution().Complete(step, tracker_.pending()->metadata, /*insist=*/awaits_commit);
    tracker_.Complete(step.now);
  }
  const auto& retained = ledger_.record().retained();
  ledger_.CleanUp(step, SweepCheckpoints{{retained.begin(), retained.end()}});
}

bool Checkpointer::committed() const {
  return supervisor_.running() && commit_deadline_ && execution().all_committed();
}

bool Checkpointer::paused() const {
  return committed() && trigger_.last() && trigger_.savepoint() && execution().all_take_part() && !final_state_;
}

void Checkpointer::AwaitCommit(Step& step, bool hold) {
  if (!committed()) {
    if (step.now < *commit_deadline_) return;
    return supervisor_.Fail(
        step, {Unavailable("the sinks did not commit within {} ms", ledger_.config().checkpoints.timeout)});
  }
  ledger_.set_committed(trigger_.last() && execution().all_take_part());
  if (hold) return;
  if (!trigger_.last()) {
    commit_deadline_.reset();
    ledger_.NoteChange();
  } else if (final_state_ || ending_.stop_requested()) {
    ending_.Decide(final_state());
  } else {
    ledger_.Report().set_state(v1::JobStatus::RESTARTING);
    supervisor_.Release(step);
  }
}

void Checkpointer::TimeOut(Step& step) {
  const TaskSet& waiting = tracker_.pending()->waiting;
  const TaskKey task = *waiting.begin();
  const auto [vertex, subtask] = task;
  Fail(step,
       Unavailable("{} task(s) did not answer within {} ms ({}), such as subtask {} of {}", waiting.size(),
                   ledger_.config().checkpoints.timeout, opt::kCheckpointTimeout.key, subtask,
                   ledger_.graph()->vertices(vertex).name()),
       task);
}

void Checkpointer::Fail(Step& step, const Status& cause, std::optional<TaskKey> task) {
  const bool last = trigger_.last();
  // Whatever the cause's code, another try may succeed.
  failure_ = Unavailable("{}checkpoint {} failed: {}", last ? "the last " : "", latest_id(), Message(cause));
  ledger_.Log(step, LogLevel::kWarning, std::string(Message(failure_)));
  NoteFailed(step, tracker_, failure_, task, *ledger_.Amend().mutable_status()->mutable_checkpoints());

  execution().Abort(step, latest_id());
  const bool tolerated = tracker_.Fail(step.now);
  const bool was_to_end = last && final_state_ && !trigger_.drain() && !ledger_.trial();
  if (was_to_end && ++last_checkpoint_failures_ >= kMaxLastCheckpointFailures) {
    ending_.Decide(v1::JobStatus::FAILED, failure_);
  } else if (last || ledger_.trial()) {
    supervisor_.Fail(step, {.cause = failure_, .may_be_echo = true});
  } else if (!tolerated) {
    const Status too_many =
        Unavailable("{} (more in a row than {}, which is {})", Message(failure_), opt::kTolerableCheckpointFailures.key,
                    ledger_.config().checkpoints.tolerable_failures);
    supervisor_.Fail(step, {.cause = too_many, .may_be_echo = true});
  }
}

void Checkpointer::Describe(v1::JobStatus& status) const {
  if (shown_until_published_) *status.mutable_checkpoints() = *shown_until_published_;
  if (active() && tracker_.pending()) status.mutable_checkpoints()->set_in_progress(latest_id());
}

}  // namespace weir
