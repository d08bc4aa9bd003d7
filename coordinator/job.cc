#include "coordinator/job.h"

#include <algorithm>

#include "common/base/option_list.h"
#include "common/plugin/library_store.h"
#include "common/rpc/channel.h"

namespace weir {
namespace {

using JobState = v1::JobStatus;

constexpr Millis kReleaseTimeout = 60'000;
constexpr int kRestartsShown = 10;

}  // namespace

Job::Job(Step& step, v1::JobRecord record, JobConfig config, Origin origin)
    : record_(std::move(record)),
      config_(std::move(config)),
      unsaved_libraries_(TakeLibraries(*record_.mutable_request()->mutable_graph())),
      graph_(std::make_shared<v1::JobGraph>(record_.request().graph())),
      restart_policy_(config_.restarts),
      fail_fast_(origin == Origin::kSubmitted),
      accepted_(origin != Origin::kSubmitted),
      last_triggered_(record_.highest_checkpoint()) {
  v1::JobStatus& status = *record_.mutable_status();
  status.mutable_checkpoints()->set_directory(config_.checkpoint_dir);
  if (origin == Origin::kSubmitted) {
    status.set_id(id());
    status.set_name(graph_->name());
    status.set_state(JobState::CREATED);
    status.set_parallelism(config_.parallelism);
    if (status.submitted_at_ms() == 0) status.set_submitted_at_ms(step.wall);
    status.clear_ended();
    status.clear_ended_at_ms();
    status.clear_resumable();
    status.clear_failure();
    metrics_.Describe(*graph_, status);
    step.Log(LogLevel::kInfo, fmt::format("job {}: submitted at parallelism {}", id(), config_.parallelism));
  } else if (status.ended() || origin == Origin::kSuspended) {
    phase_ = Phase::kEnded;
    if (!status.ended()) {
      status.set_state(JobState::STOPPED);
      status.set_ended(true);
      status.set_ended_at_ms(step.wall);
      status.set_resumable(true);
    } else if (record_.retained().empty()) {
      // The coordinator before may have died between recording the end and cleaning up.
      step.actions.emplace_back(StorageRequest{id(), config_.checkpoint_dir, DiscardCheckpoints{}, false});
    }
    return;
  } else if (status.attempt() > 0) {
    NoteRestart(step, "the coordinator was restarted");
  } else {
    status.set_state(JobState::CREATED);
  }
  unsaved_ = true;
  OnClientGone(step.now);
}

void Job::Advance(Step& step) {
  if (ended()) return;
  if (step.now >= client_deadline_) {
    client_deadline_ = kMaxTime;
    Conclude(step, JobState::CANCELED, Cancelled("no client has been attached for {} ms", config_.client_timeout));
  }
  if (before_publishing_ && settled()) OnPublished(step);
  Phase before = phase_;
  do {
    before = phase_;
    Proceed(step);
  } while (phase_ != before);
  if (execution_) execution_->Repeat(step);
  SaveIfDue(step);
}

void Job::Proceed(Step& step) {
  if (outcome_ && phase_ < Phase::kDeploying) return RecordEnd(step);
  switch (phase_) {
    case Phase::kBackingOff:
      if (settled() && step.now >= phase_deadline_) Prepare(step);
      break;
    case Phase::kRecordingAttempt:
      if (settled()) Deploy(step);
      break;
    case Phase::kDeploying:
      if (!execution_->all_running()) break;
      execution_->checkpoints().Start(step.now);
      if (!stop_requested_) record_.mutable_status()->set_state(JobState::RUNNING);
      step.Log(LogLevel::kInfo, fmt::format("job {}: attempt {} is running", id(), execution_->number()));
      Enter(Phase::kRunning);
      break;
    case Phase::kRunning: DriveCheckpoints(step); break;
    case Phase::kCommitting:
      if (execution_->all_committed()) {
        Conclude(step, state_after_commit_);
      } else if (step.now >= phase_deadline_) {
        FailAttempt(step, {Unavailable("the sinks did not commit within {} ms", config_.checkpoints.timeout)});
      }
      break;
    case Phase::kReleasing:
      if (!execution_->workers().empty()) break;
      execution_.reset();
      GiveUpSlots();
      if (!outcome_) RestartOrFail(step, *failure_);
      failure_.reset();
      break;
    case Phase::kRecordingEnd:
      if (!settled()) break;
      if (!record_.retained().empty()) return End(step);
      Await(step, Awaited::kDiscard, DiscardCheckpoints{});
      Enter(Phase::kDiscarding);
      break;
    case Phase::kWaitingForSlots:
    case Phase::kPreparing:
    case Phase::kDiscarding:
    case Phase::kEnded: break;
  }
}

Millis Job::NextDeadline() const {
  if (ended()) return kMaxTime;
  Millis deadline = client_deadline_;
  const auto also = [&](Millis time) { deadline = std::min(deadline, time); };
  if (unsaved_ && awaited_ == Awaited::kNothing) also(retry_save_at_);
  if (execution_) also(execution_->repeat_at());
  if (phase_ == Phase::kCommitting || phase_ == Phase::kReleasing) also(phase_deadline_);
  if (phase_ == Phase::kBackingOff && settled()) also(phase_deadline_);
  if (phase_ == Phase::kRunning) {
    also(execution_->checkpoints().deadline());
    if (settled()) also(execution_->checkpoints().due());
  }
  return deadline;
}

void Job::Enter(Phase phase) {
  phase_ = phase;
  slot_shortage_.clear();
  ++revision_;
}

void Job::Cancel(Step& step) { Conclude(step, JobState::CANCELED); }

void Job::Stop(Step& step) {
  if (outcome_ || ended()) return;
  stop_requested_ = true;
  record_.mutable_status()->set_state(JobState::STOPPING);
  ++revision_;
  if (!has_tasks()) Conclude(step, JobState::STOPPED);
}

void Job::OnClientGone(Millis now) {
  if (record_.request().attached()) client_deadline_ = SaturatingAdd(now, config_.client_timeout);
}

uint32_t Job::wanted_slots() const {
  if (phase_ != Phase::kWaitingForSlots) return 0;
  return record_.status().state() == JobState::RESTARTING ? config_.restart_parallelism : config_.parallelism;
}

void Job::Grant(Placement placement) {
  WEIR_CHECK(placement.size() == wanted_slots());
  placement_ = std::move(placement);
  Enter(Phase::kBackingOff);
}

void Job::OnTooFewSlots(Step& step, uint64_t free) {
  std::string shortage = fmt::format("waiting for slots: the job needs {}, and {} {} free", wanted_slots(), free,
                                     free == 1 ? "is" : "are");
  if (shortage == slot_shortage_) return;
  step.Log(LogLevel::kInfo, fmt::format("job {}: {}", id(), shortage));
  slot_shortage_ = std::move(shortage);
  ++revision_;
}

void Job::GiveUpSlots() {
  placement_.clear();
  plan_ = {};
  Enter(Phase::kWaitingForSlots);
}

void Job::Prepare(Step& step) {
  PrepareAttempt prepare{.graph = graph_, .parallelism = static_cast<uint32_t>(placement_.size())};
  if (!record_.retained().empty()) prepare.checkpoint = *record_.retained().rbegin();
  Await(step, Awaited::kPrepare, std::move(prepare));
  Enter(Phase::kPreparing);
}

void Job::OnPrepared(Step& step, StorageResult plan) {
  if (phase_ != Phase::kPreparing) return;
  if (!plan.ok()) {
    if (FallBack(step, plan.status())) return Enter(Phase::kBackingOff);
    GiveUpSlots();
    return RestartOrFail(step, {plan.status()});
  }
  plan_ = *std::move(plan);
  if (record_.retained().empty()) record_.add_retained(0);
  v1::JobStatus& status = *record_.mutable_status();
  status.set_attempt(status.attempt() + 1);
  status.set_parallelism(placement_.size());
  status.set_restored_checkpoint(plan_.restore.id());
  metrics_ = {};
  unsaved_ = true;
  Enter(Phase::kRecordingAttempt);
}

void Job::Deploy(Step& step) {
  v1::Attempt attempt;
  attempt.set_job_id(id());
  attempt.set_number(record_.status().attempt());
  const uint64_t restored = plan_.restore.id();
  step.Log(LogLevel::kInfo,
           fmt::format("job {}: deploying attempt {} to {} slot(s), from {}", id(), attempt.number(), placement_.size(),
                       restored == 0 ? "the start" : fmt::format("checkpoint {}", restored)));
  results_.BeginAttempt(attempt.number(), restored);
  execution_.emplace(step, std::move(attempt), *graph_, placement_, plan_, config_.checkpoint_dir, config_.checkpoints);
  hosts_.insert(execution_->workers().begin(), execution_->workers().end());
  previous_placement_ = placement_;
  plan_ = {};
  fail_fast_ = false;
  Enter(Phase::kDeploying);
}

void Job::OnTaskEvent(Step& step, const v1::TaskEvent& event) {
  if (!execution_ || event.attempt().number() != execution_->number()) return;
  if (event.has_failed()) {
    const Status cause = FromFailure(event.failed());
    FailAttempt(step, {cause, !IsPermanent(cause), phase_ == Phase::kDeploying});
  } else if (event.has_crashed()) {
    FailAttempt(step, {.cause = FromFailure(event.crashed()), .crash = Failure::Crash::kOwn});
  } else if (!event.has_decline()) {
    execution_->OnTaskEvent(event);
  } else if (phase_ == Phase::kRunning &&
             execution_->checkpoints().Awaits({event.task().vertex(), event.task().subtask()},
                                              event.decline().checkpoint())) {
    FailCheckpoint(step, FromFailure(event.decline().failure()));
  }
}

void Job::OnMetrics(const v1::AttemptMetrics& metrics) {
  if (has_tasks() && metrics.attempt().number() == execution_->number() && metrics_.Update(metrics, false)) ++revision_;
}

void Job::OnReleased(const std::string& worker, const v1::AttemptMetrics& metrics) {
  if (phase_ != Phase::kReleasing || metrics.attempt().number() != execution_->number()) return;
  metrics_.Update(metrics, true);
  execution_->OnWorkerDone(worker);
}

void Job::OnWorkerLost(Step& step, const std::string& worker, const Status& cause, bool crashed) {
  hosts_.erase(worker);
  if (std::ranges::find(placement_, worker, &v1::Deploy::Slot::worker_id) == placement_.end()) return;
  if (!execution_) return GiveUpSlots();
  execution_->OnWorkerDone(worker);
  FailAttempt(step, {.cause = cause, .crash = crashed ? Failure::Crash::kOthers : Failure::Crash::kNone});
}

std::vector<std::string> Job::StuckWorkers(Millis now) const {
  if (phase_ != Phase::kReleasing || now < phase_deadline_) return {};
  return {execution_->workers().begin(), execution_->workers().end()};
}

// The cause is judged only after the release. By then a dead worker has been noticed, as it cannot
// answer, and every task that failed has said why.
void Job::FailAttempt(Step& step, Failure failure) {
  if (has_tasks()) {
    failure_ = std::move(failure);
    Release(step);
  } else if (failure_ && ((failure_->may_be_echo && !failure.may_be_echo) || failure.crash == Failure::Crash::kOwn)) {
    failure.while_restoring = failure_->while_restoring;
    failure_ = std::move(failure);
  }
}

void Job::Conclude(Step& step, v1::JobStatus::State state, Status cause) {
  if (outcome_ || ended()) return;
  outcome_ = Outcome{state, std::move(cause)};
  if (state == JobState::CANCELED) record_.mutable_status()->set_state(JobState::CANCELLING);
  ++revision_;
  if (has_tasks()) Release(step);
}

void Job::Release(Step& step) {
  results_.EndAttempt();
  execution_->Release(step, outcome_.has_value());
  if (outcome_) {
    for (const std::string& worker : execution_->workers()) hosts_.erase(worker);
  }
  phase_deadline_ = step.now + kReleaseTimeout;
  Enter(Phase::kReleasing);
}

void Job::RestartOrFail(Step& step, const Failure& failure) {
  const Status& cause = failure.cause;
  Millis delay = 0;
  if (stop_requested_) return Conclude(step, JobState::FAILED, cause);
  if (!failure.while_restoring || !FallBack(step, cause)) {
    if (IsPermanent(cause) || fail_fast_) return Conclude(step, JobState::FAILED, cause);
    const StatusOr<Millis> allowed = RestartDelay(step.now, failure);
    if (!allowed.ok()) {
      return Conclude(step, JobState::FAILED,
                      Status(cause.code(), fmt::format("{} ({})", Message(cause), Message(allowed.status()))));
    }
    delay = *allowed;
  }
  phase_deadline_ = SaturatingAdd(step.now, delay);
  NoteRestart(step, ToFailure(cause).message());
}

StatusOr<Millis> Job::RestartDelay(Millis now, const Failure& failure) {
  constexpr Millis kCrashMemory = 3'600'000;
  if (failure.crash == Failure::Crash::kOthers) return 0;
  if (failure.crash == Failure::Crash::kOwn) {
    std::erase_if(crashes_, [&](Millis at) { return now - at > kCrashMemory; });
    crashes_.push_back(now);
    if (std::ssize(crashes_) > config_.tolerable_crashes)
      return FailedPrecondition("not restarted, as {} is {}", opt::kTolerableCrashes.key, config_.tolerable_crashes);
  }
  return restart_policy_.OnFailure(now);
}

void Job::NoteRestart(Step& step, const std::string& cause) {
  step.Log(LogLevel::kWarning, fmt::format("job {}: restarting: {}", id(), cause));
  v1::JobStatus& status = *record_.mutable_status();
  status.set_state(JobState::RESTARTING);
  status.set_restarts(status.restarts() + 1);
  if (status.recent_restarts_size() >= kRestartsShown) status.mutable_recent_restarts()->DeleteSubrange(0, 1);
  v1::JobStatus::Restart& restart = *status.add_recent_restarts();
  restart.set_at_ms(step.wall);
  restart.set_cause(cause);
  ++revision_;
}

void Job::RecordEnd(Step& step) {
  GiveUpSlots();
  v1::CoordinatorMessage message;
  message.mutable_release()->mutable_attempt()->set_job_id(id());
  message.mutable_release()->mutable_attempt()->set_number(record_.status().attempt());
  message.mutable_release()->set_job_over(true);
  for (const std::string& worker : hosts_) step.actions.emplace_back(SendToWorker{worker, message});
  hosts_.clear();

  const v1::JobStatus::State state = outcome_->state;
  const bool resumable = state == JobState::STOPPED ||
                         (state == JobState::FAILED && config_.checkpoints.keep_when_failed) ||
                         (state == JobState::CANCELED && config_.checkpoints.keep_when_canceled);
  // With no real checkpoint nothing was committed, so a resumed job may as well list its sources anew.
  if (!resumable || (record_.retained_size() == 1 && record_.retained(0) == 0)) record_.clear_retained();
  before_publishing_.reset();

  v1::JobStatus& status = *record_.mutable_status();
  state_while_ending_ = status.state();
  status.set_state(state);
  status.set_ended(true);
  status.set_ended_at_ms(step.wall);
  status.set_resumable(resumable);
  if (!outcome_->cause.ok()) *status.mutable_failure() = ToFailure(outcome_->cause);
  metrics_.Describe(*graph_, status);
  record_.mutable_request()->mutable_graph()->clear_operators();
  unsaved_ = true;
  Enter(Phase::kRecordingEnd);
}

void Job::End(Step& step) {
  const v1::JobStatus& status = record_.status();
  // Its submitter is told of a failure, so the log need not warn of it.
  step.Log(LogLevel::kInfo, fmt::format("job {}: {}{}{}", id(), JobState::State_Name(status.state()),
                                        status.has_failure() ? ": " : "", status.failure().message()));
  graph_.reset();
  metrics_ = {};
  Enter(Phase::kEnded);
}

v1::JobStatus Job::Describe() const {
  v1::JobStatus status = record_.status();
  if (ended()) return status;
  if (status.ended()) {
    // Nobody is told of the end before it is stored.
    status.set_state(state_while_ending_);
    status.clear_ended();
    status.clear_ended_at_ms();
    status.clear_resumable();
    status.clear_failure();
  }
  metrics_.Describe(*graph_, status);
  for (const v1::Deploy::Slot& slot : placement_) status.add_workers(slot.worker_id());
  if (before_publishing_) *status.mutable_checkpoints() = *before_publishing_;
  if (phase_ == Phase::kRunning && execution_->checkpoints().pending()) {
    status.mutable_checkpoints()->set_in_progress(execution_->checkpoints().pending()->id);
  }
  status.set_waiting(save_error_.ok() ? slot_shortage_
                                      : "waiting to store the job: " + ToFailure(save_error_).message());
  return status;
}

}  // namespace weir
