#include "coordinator/job/ending.h"

#include "common/net/channel.h"
#include "coordinator/evolution/inheritance.h"

namespace weir {
namespace {

void MarkEnded(v1::JobStatus& status, Ending::State state, Millis wall, bool resumable) {
  status.set_state(state);
  status.set_ended(true);
  status.set_ended_at_ms(wall);
  status.set_resumable(resumable);
}

}  // namespace

void ClearEnd(v1::JobStatus& status, Ending::State state) {
  status.set_state(state);
  status.clear_ended();
  status.clear_ended_at_ms();
  status.clear_resumable();
  status.clear_failure();
}

void Ending::Decide(State state, Status cause) {
  if (decided()) return;
  phase_ = Phase::kDecided;
  state_ = state;
  cause_ = std::move(cause);
  if (state == v1::JobStatus::CANCELED) ledger_.Report().set_state(v1::JobStatus::CANCELLING);
  ledger_.NoteChange();
}

void Ending::DecideAtSavepoint(State state, std::string path) {
  if (decided()) return;
  savepoint_ = std::move(path);
  Decide(state);
}

void Ending::RequestStop() {
  if (decided()) return;
  stop_requested_ = true;
  ledger_.Report().set_state(v1::JobStatus::STOPPING);
}

void Ending::EndAsFound(Step& step) {
  phase_ = Phase::kEnded;
  if (!ledger_.status().ended()) {
    MarkEnded(ledger_.Report(), v1::JobStatus::STOPPED, step.wall, /*resumable=*/true);
  } else if (ledger_.record().retained().empty()) {
    // The coordinator before may have died between recording the end and cleaning up.
    ledger_.CleanUp(step, DiscardCheckpoints{.keeps_libraries = ledger_.status().resumable()});
  }
}

void Ending::OnClientGone(Millis now) {
  if (ledger_.record().request().attached()) client_deadline_ = SaturatingAdd(now, ledger_.config().client_timeout);
}

Status Ending::TooLate() const {
  return FailedPrecondition("the job has ended as {}{}{}", v1::JobStatus::State_Name(state_), cause_.ok() ? "" : ": ",
                            Message(cause_));
}

bool Ending::KeepsState() const {
  switch (state_) {
    case v1::JobStatus::STOPPED: return savepoint_.empty() || !ledger_.record().drained();
    case v1::JobStatus::FAILED: return ledger_.config().checkpoints.keep_when_failed;
    case v1::JobStatus::CANCELED: return ledger_.config().checkpoints.keep_when_canceled;
    default: return false;
  }
}

void Ending::Record(Step& step) {
  phase_ = Phase::kRecording;
  v1::JobRecord& record = ledger_.Amend();
  const bool resumable = KeepsState();
  // With no real checkpoint nothing was committed, so a resumed job may as well list its bounded sources anew.
  const bool has_only_start = record.retained_size() == 1 && record.retained(0) == 0;
  const bool has_nothing_to_keep = has_only_start && !HasStartsToKeep(*ledger_.graph());
  if (!resumable || has_nothing_to_keep || !savepoint_.empty()) record.clear_retained();
  if (!savepoint_.empty()) record.set_stop_savepoint(savepoint_);
  if (!resumable) record.clear_stop_savepoint();

  v1::JobStatus& status = *record.mutable_status();
  state_shown_meanwhile_ = status.state();
  MarkEnded(status, state_, step.wall, resumable);
  if (!cause_.ok()) *status.mutable_failure() = ToFailure(cause_);
}

void Ending::Advance(Step& step) {
  if (step.now >= client_deadline_) {
    client_deadline_ = kMaxTime;
    Decide(v1::JobStatus::CANCELED,
           Cancelled("no client has been attached for {} ms", ledger_.config().client_timeout));
  }
  if (phase_ != Phase::kRecording || !ledger_.settled()) return;
  if (!ledger_.record().retained().empty()) return End(step);
  ledger_.Await(step, Ledger::Awaited::kDiscard, DiscardCheckpoints{.keeps_libraries = ledger_.status().resumable()});
  phase_ = Phase::kDiscarding;
}

void Ending::OnCannotSave(Step& step, const Status& error) {
  if (!recorded()) return Decide(v1::JobStatus::FAILED, Annotate(error, "the job cannot be stored"));
  // The record is in doubt, so the checkpoints stay.
  if (cause_.ok()) {
    *ledger_.Report().mutable_failure() =
        ToFailure(Annotate(error, "the job's end cannot be stored, so a restarted coordinator may resume it"));
  }
  End(step);
}

void Ending::OnDiscarded(Step& step, const Status& status) {
  if (!status.ok()) ledger_.Log(step, LogLevel::kWarning, std::string(Message(status)));
  End(step);
}

void Ending::End(Step& step) {
  phase_ = Phase::kEnded;
  ledger_.NoteChange();
  const v1::JobStatus& status = ledger_.status();
  // Its submitter is told of a failure, so the log need not warn of it.
  ledger_.Log(step, LogLevel::kInfo,
              fmt::format("{}{}{}", v1::JobStatus::State_Name(status.state()), status.has_failure() ? ": " : "",
                          status.failure().message()));
}

void Ending::Conceal(v1::JobStatus& status) const {
  if (recorded() && !ended()) ClearEnd(status, state_shown_meanwhile_);
}

}  // namespace weir
