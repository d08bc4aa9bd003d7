// The part of Job that keeps its record saved and takes its checkpoints.
#include <algorithm>

#include "common/base/option_list.h"
#include "common/data/vertices.h"
#include "common/net/channel.h"
#include "coordinator/checkpoint/checkpoint_history.h"
#include "coordinator/job/job.h"

namespace weir {
namespace {

constexpr Millis kSaveRetryInterval = 500;
// A job fails if its record cannot be saved for this long, or for its checkpoint timeout.
constexpr Millis kSavePatience = 60'000;
// A bounded job would otherwise restart for as long as its disk is full.
constexpr int kMaxLastCheckpointFailures = 3;
// With more state in memory, a move begins with a checkpoint during which rows still flow.
constexpr uint64_t kWarmUpBytes = uint64_t{32} << 20;

}  // namespace

void Job::Await(Step& step, Awaited awaited, StorageRequest::Operation operation) {
  WEIR_CHECK(awaited_ == Awaited::kNothing);
  awaited_ = awaited;
  step.actions.emplace_back(StorageRequest{id(), config_.checkpoint_dir, std::move(operation)});
}

void Job::OnStored(Step& step, StorageResult result) {
  switch (std::exchange(awaited_, Awaited::kNothing)) {
    case Awaited::kSave: return OnSaved(step, result.status());
    case Awaited::kPrepare: return OnPrepared(step, std::move(result));
    case Awaited::kPreparePipeline: return OnPipelinePrepared(step, std::move(result));
    case Awaited::kSavepointDirectory: return OnSavepointDirectoryMade(step, result.status());
    case Awaited::kSavepoint: return OnSavepointWritten(step, result.status());
    case Awaited::kWrite: return OnWritten(step, result.status());
    case Awaited::kDiscard:
      if (!result.ok()) step.Log(LogLevel::kWarning, std::string(Message(result.status())), id());
      return End(step);
    case Awaited::kNothing: WEIR_CHECK(false);
  }
}

void Job::SaveIfDue(Step& step) {
  if (ended() || !unsaved_ || awaited_ != Awaited::kNothing || step.now < retry_save_at_) return;
  unsaved_ = false;
  // This reserves the next id. However that checkpoint ends, the record is saved before another begins.
  record_.set_highest_checkpoint(last_triggered_ + 1);
  SaveJob save{record_, unsaved_libraries_};
  if (trial_) {
    *save.record.mutable_request() = trial_->version.request;
    save.record.mutable_retained()->Assign(trial_->retained.begin(), trial_->retained.end());
    save.record.mutable_status()->set_name(trial_->version.request.graph().name());
  }
  saving_operations_ = unsaved_operations_;
  Await(step, Awaited::kSave, std::move(save));
}

void Job::OnSaved(Step& step, const Status& status) {
  if (status != save_error_) {
    ++revision_;
    if (!status.ok()) step.Log(LogLevel::kWarning, fmt::format("cannot be stored: {}", Message(status)), id());
  }
  save_error_ = status;
  if (status.ok()) {
    accepted_ = true;
    unsaved_libraries_.clear();
    unsaved_operations_ -= saving_operations_;
    give_up_saving_at_ = kMaxTime;
    return;
  }
  const Millis patience = accepted_ ? std::min(kSavePatience, config_.checkpoints.timeout) : 0;
  give_up_saving_at_ = std::min(give_up_saving_at_, step.now + patience);
  unsaved_ = true;
  if (step.now < give_up_saving_at_) {
    retry_save_at_ = step.now + kSaveRetryInterval;
  } else if (phase_ == Phase::kRecordingEnd) {
    // The record is in doubt, so the checkpoints stay.
    if (outcome_->cause.ok()) {
      *record_.mutable_status()->mutable_failure() =
          ToFailure(Annotate(status, "the job's end cannot be stored, so a restarted coordinator may resume it"));
    }
    End(step);
  } else {
    Conclude(step, v1::JobStatus::FAILED, Annotate(status, "the job cannot be stored"));
    retry_save_at_ = execution_ ? step.now + kSaveRetryInterval : step.now;
  }
}

void Job::DriveCheckpoints(Step& step) {
  CheckpointTracker& tracker = execution_->checkpoints();
  if (step.now >= tracker.deadline()) {
    const auto [vertex, subtask] = *tracker.pending()->waiting.begin();
    return FailCheckpoint(step,
                          Unavailable("{} task(s) did not answer within {} ms ({}), such as subtask {} of {}",
                                      tracker.pending()->waiting.size(), config_.checkpoints.timeout,
                                      opt::kCheckpointTimeout.key, subtask, graph_->vertices(vertex).name()),
                          TaskKey(vertex, subtask));
  }
  if (!settled()) return;
  // A last checkpoint that needs no state is quicker than one that is still uploading some.
  const bool outdated = tracker.pending() && !tracker.pending()->waiting.empty() && execution_->all_finished() &&
                        !trigger_.last() && !trigger_.savepoint() &&
                        std::ranges::none_of(graph_->operators(), KeepsStateAfterEnd);
  if (outdated) {
    unsaved_ = true;
    return tracker.Abandon(step.now);
  }
  if (!tracker.pending()) return TriggerIfDue(step);
  if (!tracker.pending()->waiting.empty()) return;
  answered_at_ = step.now;
  WriteCheckpoint write{tracker.pending()->metadata, execution_->CarriedOperators(), *record_.retained().rbegin()};
  write.metadata.set_job_id(id());
  write.metadata.set_completed_at_ms(step.wall);
  Await(step, Awaited::kWrite, std::move(write));
}

void Job::TriggerIfDue(Step& step) {
  using Stage = PendingOperation::Stage;
  if (execution_->Count(PipelineRun::Phase::kRunning) == 0) return;
  PendingOperation* savepoint =
      execution_->all_running() ? OperationAt(v1::OperationRequest::kSavepoint, Stage::kWaiting) : nullptr;
  const bool stops = savepoint != nullptr && savepoint->request.savepoint().stop();
  const bool moves = must_move() || OperationAt(v1::OperationRequest::kUpgrade, Stage::kWaiting) != nullptr;
  const bool ends = stops || stop_requested_ || execution_->all_finished();
  if (savepoint == nullptr && !moves && !ends && step.now < execution_->checkpoints().due()) return;
  // The job would stand still while a savepoint is copied, so a move comes after that.
  const bool pauses = moves && !ends && savepoint == nullptr &&
                      (std::exchange(warmed_up_, true) || metrics_.StateMemoryBytes() < kWarmUpBytes);

  WEIR_CHECK(last_triggered_ < record_.highest_checkpoint());
  trigger_.set_checkpoint(++last_triggered_);
  trigger_.set_last_completed(*record_.retained().rbegin());
  trigger_.set_last(ends || pauses);
  trigger_.set_savepoint(savepoint != nullptr);
  trigger_.set_drain(stops && savepoint->request.savepoint().drain());
  execution_->Trigger(step, trigger_);
  ++revision_;

  state_after_commit_.reset();
  if (stop_requested_ || trigger_.drain()) state_after_commit_ = v1::JobStatus::STOPPED;
  if (execution_->all_finished())
    state_after_commit_ = record_.drained() ? v1::JobStatus::STOPPED : v1::JobStatus::FINISHED;
  if (savepoint != nullptr) {
    savepoint->stage = Stage::kUnderWay;
    savepoint->deadline = kMaxTime;
  }
  if (pauses && !paused_at_) paused_at_ = step.now;
}

void Job::OnWritten(Step& step, const Status& status) {
  // A file that the record does not list means nothing, and a later sweep takes it.
  if (phase_ != Phase::kRunning) return;
  if (!status.ok()) return FailCheckpoint(step, status);

  const CheckpointTracker::Pending& pending = *execution_->checkpoints().pending();
  auto& retained = *record_.mutable_retained();
  retained.Add(pending.id);
  while (retained.size() > config_.checkpoints.retained || retained[0] == 0) retained.erase(retained.begin());
  unsaved_ = true;
  if (trigger_.drain()) record_.set_drained(true);
  if (std::exchange(trial_, std::nullopt)) EndOperation(step, OkStatus());

  before_publishing_ = record_.status().checkpoints();
  NoteCompleted(step, pending, answered_at_, *record_.mutable_status()->mutable_checkpoints());
}

void Job::OnPublished(Step& step) {
  before_publishing_.reset();
  ++revision_;
  const v1::CheckpointStatus& shown = record_.status().checkpoints();
  step.Log(LogLevel::kDebug,
           fmt::format("checkpoint {} completed in {} ms, with {} of {} bytes uploaded", shown.latest_id(),
                       shown.latest_duration_ms(), shown.latest_uploaded_bytes(), shown.latest_state_bytes()),
           id());
  // A pipeline that keeps failing gains nothing from the health of the others.
  if (!execution_ || execution_->CarriedOperators().empty()) restart_policy_.OnCheckpointCompleted();
  results_.OnCheckpointCompleted(shown.latest_id());
  if (phase_ == Phase::kRunning) {
    const bool awaits_commit =
        trigger_.last() || OperationAt(v1::OperationRequest::kSavepoint, PendingOperation::Stage::kUnderWay) != nullptr;
    if (awaits_commit) {
      phase_deadline_ = SaturatingAdd(step.now, config_.checkpoints.timeout);
      Enter(Phase::kCommitting);
    }
    execution_->Complete(step, awaits_commit);
  }
  SweepCheckpoints sweep{{record_.retained().begin(), record_.retained().end()}};
  step.actions.emplace_back(StorageRequest{id(), config_.checkpoint_dir, std::move(sweep), false});
}

void Job::FailCheckpoint(Step& step, const Status& cause, std::optional<TaskKey> task) {
  CheckpointTracker& tracker = execution_->checkpoints();
  const bool last = tracker.pending()->last;
  // Whatever the cause's code, another try may succeed.
  const Status failure =
      Unavailable("{}checkpoint {} failed: {}", last ? "the last " : "", tracker.pending()->id, Message(cause));
  step.Log(LogLevel::kWarning, std::string(Message(failure)), id());
  NoteFailed(step, tracker, failure, task, *record_.mutable_status()->mutable_checkpoints());
  unsaved_ = true;
  ++revision_;

  if (OperationAt(v1::OperationRequest::kSavepoint, PendingOperation::Stage::kUnderWay) != nullptr) {
    EndOperation(step, failure);
  }
  const bool tolerated = tracker.Fail(step.now);
  const bool ending = last && state_after_commit_ && !trigger_.drain() && !trial_;
  if (ending && ++last_checkpoint_failures_ >= kMaxLastCheckpointFailures) {
    Conclude(step, v1::JobStatus::FAILED, failure);
  } else if (last || trial_) {
    FailAttempt(step, {failure, true});
  } else if (!tolerated) {
    FailAttempt(step, {Unavailable("{} (more in a row than {}, which is {})", Message(failure),
                                   opt::kTolerableCheckpointFailures.key, config_.checkpoints.tolerable_failures),
                       true});
  }
}

}  // namespace weir
