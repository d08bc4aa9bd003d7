#include "coordinator/job/job.h"

#include <algorithm>

#include "common/net/channel.h"
#include "coordinator/diagnosis/findings.h"

namespace weir {

Job::Job(Step& step, v1::JobRecord record, JobConfig config, Origin origin)
    : ledger_(std::move(record), std::move(config), /*stored=*/origin != Origin::kSubmitted),
      supervisor_(ledger_, ending_, slots_, /*fail_fast=*/origin == Origin::kSubmitted) {
  Backfill::RemoveRemains(step, ledger_);
  v1::JobStatus& status = ledger_.Report();
  status.mutable_checkpoints()->set_directory(ledger_.config().checkpoint_dir);
  if (origin == Origin::kSubmitted) {
    ClearEnd(status, v1::JobStatus::CREATED);
    status.set_id(id());
    status.set_name(ledger_.graph()->name());
    status.set_parallelism(slots_.target());
    if (status.submitted_at_ms() == 0) status.set_submitted_at_ms(step.wall);
    supervisor_.Describe(status);
    ledger_.Log(step, LogLevel::kInfo, fmt::format("submitted at parallelism {}", slots_.target()));
  } else if (status.ended() || origin == Origin::kSuspended) {
    ending_.EndAsFound(step);
    return;
  } else if (status.attempt() > 0) {
    status.set_state(v1::JobStatus::RESTARTING);
    ReportRestart(step, ledger_, "the coordinator was restarted");
  } else {
    status.set_state(v1::JobStatus::CREATED);
  }
  ledger_.Amend();
  ending_.OnClientGone(step.now);
}

void Job::Advance(Step& step) {
  if (ended()) return;
  ending_.Advance(step);
  checkpointer_.PublishIfSaved(step);
  uint64_t before = 0;
  while (!ending_.recorded() && revision() != before) {
    before = revision();
    AdvanceParts(step);
  }
  ledger_.SaveIfDue(step);
}

void Job::AdvanceParts(Step& step) {
  if (const std::optional<TaskFailure> failure = supervisor_.TakeFailure()) OnAttemptFailed(step, *failure);
  operations_.Advance(step);
  switch (supervisor_.Advance(step)) {
    case Supervisor::Milestone::kDeployed: return checkpointer_.OnDeployed();
    case Supervisor::Milestone::kRunning: return operations_.OnRunning(step, checkpointer_.OnRunning(step.now));
    case Supervisor::Milestone::kNone: break;
  }
  AutoscaleIfDue(step.now);
  if (checkpointer_.Advance(step, Demand())) operations_.OnSavepointTriggered();

  // A savepoint that is being copied is still wanted, and needs its checkpoint.
  const bool at_rest = supervisor_.execution() == nullptr && ledger_.awaited() != Ledger::Awaited::kSavepoint;
  if (ending_.decided() && at_rest && !operations_.backfills()) RecordEnd(step);
}

CheckpointDemand Job::Demand() const {
  if (!ledger_.round()) return operations_.Demand();
  const auto caught_up = [](const PipelineRun& run) { return run.sources().caught_up(); };
  const bool is_over =
      supervisor_.all_running() && std::ranges::all_of(supervisor_.execution()->pipelines(), caught_up);
  return {.move = is_over, .pause = is_over && !slots_.must_move()};
}

void Job::Replay(Step& step, std::shared_ptr<const Round> round) {
  ledger_.set_round(std::move(round));
  if (supervisor_.has_tasks()) supervisor_.Release(step);
  if (supervisor_.execution() == nullptr) supervisor_.OnNewVersion();
}

Millis Job::NextDeadline() const {
  if (ended()) return kMaxTime;
  return std::min({ledger_.NextDeadline(), ending_.NextDeadline(), slots_.NextDeadline(), supervisor_.NextDeadline(),
                   checkpointer_.NextDeadline(), operations_.NextDeadline(),
                   checkpointer_.active() ? slots_.autoscale_at() : kMaxTime});
}

void Job::OnAttemptFailed(Step& step, const TaskFailure& failure) {
  if (ending_.decided()) return;
  if (ending_.stop_requested()) {
    ending_.Decide(v1::JobStatus::FAILED, failure.cause);
  } else if (ledger_.trial()) {
    operations_.GoBack(step, failure.cause);
  } else if (slots_.on_trial() && failure.crash != TaskFailure::Crash::kOwn) {
    // One failure that may pass, such as a worker's death, says nothing about the new parallelism.
    const bool tries_again = !IsPermanent(failure.cause) && slots_.CountFailedStart() == 1;
    if (!tries_again || !supervisor_.Restart(step, failure).ok()) operations_.GoBackFromRescale(step, failure.cause);
  } else if (const Status restarted = supervisor_.Restart(step, failure); !restarted.ok()) {
    ending_.Decide(v1::JobStatus::FAILED, restarted);
  }
}

void Job::AutoscaleIfDue(Millis now) {
  if (!checkpointer_.active() || now < slots_.autoscale_at()) return;
  const bool steady = operations_.empty() && !slots_.must_move() && supervisor_.all_running() &&
                      !supervisor_.execution()->winding_down();
  if (steady) {
    slots_.Autoscale(now, supervisor_.metrics().Load(*ledger_.graph()));
  } else {
    slots_.RestartAutoscaler(now + 1);
  }
}

void Job::RecordEnd(Step& step) {
  operations_.Close(step);
  checkpointer_.Close();
  ending_.Record(step);
  supervisor_.Describe(ledger_.Report());
  Diagnose(*ledger_.graph(), ledger_.Report(), step.wall);
  supervisor_.Close(step);
  ledger_.Close();
}

void Job::Stop() {
  ending_.RequestStop();
  if (!supervisor_.has_tasks()) ending_.Decide(v1::JobStatus::STOPPED);
}

void Job::OnTaskEvent(Step& step, const v1::TaskEvent& event) {
  if (const PipelineRun* run = supervisor_.OnTaskEvent(step, event)) checkpointer_.OnTaskEvent(step, *run, event);
}

void Job::OnReleased(const std::string& worker, const v1::AttemptMetrics& metrics) {
  supervisor_.OnReleased(worker, metrics);
}

void Job::OnWorkerLost(Step& step, const std::string& worker, const Status& cause, bool crashed) {
  using Crash = TaskFailure::Crash;
  supervisor_.OnWorkerLost(step, worker, {.cause = cause, .crash = crashed ? Crash::kOthers : Crash::kNone});
}

void Job::OnWorkerDraining(const std::string& worker) {
  slots_.OnWorkerDraining(worker, /*has_attempt=*/supervisor_.execution() != nullptr);
}

std::vector<std::string> Job::StuckWorkers(Millis now) const {
  const Execution* execution = supervisor_.execution();
  return execution != nullptr ? execution->StuckWorkers(now) : std::vector<std::string>();
}

void Job::OnStored(Step& step, StorageResult result) {
  using Awaited = Ledger::Awaited;
  switch (ledger_.OnAnswer()) {
    case Awaited::kSave: return OnSaved(step, result.status());
    case Awaited::kPlan: return supervisor_.OnPlanned(step, std::move(result));
    case Awaited::kCheckpoint: return checkpointer_.OnWritten(step, result.status());
    case Awaited::kSavepointDirectory: return operations_.OnSavepointDirectoryMade(step, result.status());
    case Awaited::kSavepoint: return operations_.OnSavepointCopied(step, result.status());
    case Awaited::kDiscard: return ending_.OnDiscarded(step, result.status());
    case Awaited::kRound: return operations_.OnRoundRead(step, std::move(result));
    case Awaited::kNothing: WEIR_CHECK(false);
  }
}

void Job::OnSaved(Step& step, const Status& status) {
  const Status lasting_error = ledger_.OnSaved(step, status);
  if (lasting_error.ok()) return;
  ending_.OnCannotSave(step, lasting_error);
  // With no tasks to wait for, there is one more try at once, which records the end.
  if (supervisor_.execution() == nullptr) ledger_.RetrySaveAt(step.now);
}

v1::JobStatus Job::Describe(Millis wall) const {
  v1::JobStatus status = ledger_.status();
  if (ended()) {
    MeasureLags(wall, status);
    return status;
  }
  ending_.Conceal(status);
  for (const v1::Deploy::Slot& slot : slots_.placement()) status.add_workers(slot.worker_id());
  status.set_waiting(slots_.shortage());
  // The record of an end holds the last metrics and findings.
  if (!ending_.recorded()) {
    supervisor_.Describe(status);
    checkpointer_.Describe(status);
    status.set_backfill(operations_.BackfillProgress());
  }
  if (const Status& error = ledger_.save_error(); !error.ok()) {
    status.set_waiting("waiting to store the job: " + ToFailure(error).message());
  }
  MeasureLags(wall, status);
  if (!ending_.recorded()) Diagnose(*ledger_.graph(), status, wall);
  return status;
}

}  // namespace weir
