#include "coordinator/job/job.h"

#include <algorithm>

#include "common/data/vertices.h"
#include "common/net/channel.h"
#include "common/plugin/library_store.h"
#include "coordinator/diagnosis/findings.h"

namespace weir {
namespace {

using JobState = v1::JobStatus;

// Workers that come back, or follow a new leader, are there by then.
constexpr Millis kSlotPatience = 5000;
// Lets an upgraded job meet some rows before its first checkpoint closes the way back.
constexpr Millis kTrialTime = 200;

}  // namespace

Job::Job(Step& step, v1::JobRecord record, JobConfig config, Origin origin)
    : record_(std::move(record)),
      config_(std::move(config)),
      unsaved_libraries_(TakeLibraries(*record_.mutable_request()->mutable_graph())),
      graph_(std::make_shared<v1::JobGraph>(record_.request().graph())),
      target_slots_(config_.parallelism),
      restart_policy_(config_.restarts),
      fail_fast_(origin == Origin::kSubmitted),
      accepted_(origin != Origin::kSubmitted),
      last_triggered_(record_.highest_checkpoint()),
      autoscaler_(config_.scaling) {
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
    step.Log(LogLevel::kInfo, fmt::format("submitted at parallelism {}", config_.parallelism), id());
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
    status.set_state(JobState::RESTARTING);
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
    DriveOperations(step);
    Proceed(step);
  } while (phase_ != before);
  if (execution_) execution_->Repeat(step);
  SaveIfDue(step);
}

void Job::Proceed(Step& step) {
  if (phase_ < Phase::kDeploying) {
    if (outcome_) return RecordEnd(step);
    if (phase_ != Phase::kWaitingForSlots && must_move()) return GiveUpSlots();
  }
  for (size_t index = 0; restarts_pipelines() && index < execution_->pipelines().size(); ++index) {
    DrivePipeline(step, execution_->pipelines()[index]);
  }
  switch (phase_) {
    case Phase::kBackingOff:
      if (settled() && step.now >= phase_deadline_) Prepare(step);
      break;
    case Phase::kRecordingAttempt:
      if (settled()) Deploy(step);
      break;
    case Phase::kDeploying:
      if (execution_->started()) OnRunning(step);
      break;
    case Phase::kRunning:
      if (step.now >= autoscaler_.due()) Autoscale(step);
      DriveCheckpoints(step);
      break;
    case Phase::kCommitting:
      if (execution_->all_committed()) {
        AfterCommit(step);
      } else if (step.now >= phase_deadline_) {
        FailAttempt(step, {Unavailable("the sinks did not commit within {} ms", config_.checkpoints.timeout)});
      }
      break;
    case Phase::kReleasing:
      if (!execution_->released()) break;
      execution_.reset();
      GiveUpSlots();
      if (!outcome_ && failure_) RestartOrFail(step, *failure_);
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
    case Phase::kWritingSavepoint:
    case Phase::kDiscarding:
    case Phase::kEnded: break;
  }
}

Millis Job::NextDeadline() const {
  if (ended()) return kMaxTime;
  Millis deadline = std::min(client_deadline_, outcome_ ? kMaxTime : grow_at_);
  const auto also = [&](Millis time) { deadline = std::min(deadline, time); };
  if (unsaved_ && awaited_ == Awaited::kNothing) also(retry_save_at_);
  if (!operations_.empty() && operations_.front().deadline != kMaxTime) {
    also(std::min(operations_.front().deadline, starved_at_));
  }
  if (execution_) also(execution_->NextDeadline());
  if (restarts_pipelines() && settled()) also(execution_->NextRestart());
  if (phase_ == Phase::kCommitting && !execution_->all_committed()) also(phase_deadline_);
  if (phase_ == Phase::kBackingOff && settled()) also(phase_deadline_);
  if (phase_ == Phase::kRunning) {
    also(std::min(execution_->checkpoints().deadline(), autoscaler_.due()));
    if (settled() && execution_->Count(PipelineRun::Phase::kRunning) > 0) also(execution_->checkpoints().due());
  }
  return deadline;
}

void Job::Enter(Phase phase) {
  phase_ = phase;
  slot_shortage_.clear();
  starved_at_ = kMaxTime;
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

void Job::Grant(Placement placement) {
  WEIR_CHECK(placement.size() == wanted_slots());
  placement_ = std::move(placement);
  Enter(Phase::kBackingOff);
}

void Job::OnTooFewSlots(Step& step, uint64_t free) {
  std::string shortage = fmt::format("{}: the job needs {}, and {} {} free", kWaitingForSlots, wanted_slots(), free,
                                     free == 1 ? "is" : "are");
  if (shortage == slot_shortage_) return;
  step.Log(LogLevel::kInfo, shortage, id());
  slot_shortage_ = std::move(shortage);
  starved_at_ = std::min(starved_at_, step.now + kSlotPatience);
  ++revision_;
}

void Job::GiveUpSlots() {
  if (!placement_.empty()) freed_ = std::exchange(placement_, {});
  leaving_ = false;
  plan_ = {};
  Enter(Phase::kWaitingForSlots);
}

bool Job::holds_slot_of(const std::string& worker) const {
  return std::ranges::find(placement_, worker, &v1::Deploy::Slot::worker_id) != placement_.end();
}

void Job::Prepare(Step& step) {
  PrepareAttempt prepare{.graph = graph_, .parallelism = target_slots_, .drained = record_.drained()};
  const bool upgrades_state = trial_ && !trial_->retained.empty();
  const bool resumes_other_graph = record_.has_resumed_graph();
  if (!record_.retained().empty() && !resumes_other_graph) {
    prepare.checkpoint = *record_.retained().rbegin();
  } else if (upgrades_state || resumes_other_graph || !config_.savepoint.empty()) {
    // The checkpoint that is made of it needs an id, which a save reserves.
    unsaved_ = last_triggered_ >= record_.highest_checkpoint();
    if (unsaved_) return;
    Inheritance& inheritance = prepare.inheritance.emplace(Inheritance{++last_triggered_});
    if (resumes_other_graph) {
      inheritance.old_graph = std::make_shared<v1::JobGraph>(record_.resumed_graph());
      inheritance.old_checkpoint = *record_.retained().rbegin();
      inheritance.committed = false;
    } else if (upgrades_state) {
      inheritance.old_graph = std::make_shared<v1::JobGraph>(trial_->version.request.graph());
      inheritance.old_checkpoint = trial_->retained.back();
      inheritance.committed = trial_->committed;
    } else {
      inheritance.savepoint = config_.savepoint;
    }
  }
  Await(step, Awaited::kPrepare, std::move(prepare));
  Enter(Phase::kPreparing);
}

void Job::OnPrepared(Step& step, StorageResult plan) {
  if (phase_ != Phase::kPreparing) return;
  if (!plan.ok()) {
    if (!trial_ && FallBack(step, plan.status())) return Enter(Phase::kBackingOff);
    GiveUpSlots();
    return RestartOrFail(step, {plan.status()});
  }
  plan_ = *std::move(plan);
  if (record_.has_resumed_graph()) record_.clear_retained();
  record_.clear_resumed_graph();
  if (record_.retained().empty()) record_.add_retained(plan_.checkpoint);
  NoteAttempt(plan_.checkpoint);
  record_.mutable_status()->set_parallelism(placement_.size());
  metrics_ = {};
  Enter(Phase::kRecordingAttempt);
}

uint32_t Job::NoteAttempt(uint64_t checkpoint) {
  v1::JobStatus& status = *record_.mutable_status();
  status.set_attempt(status.attempt() + 1);
  status.set_restored_checkpoint(checkpoint);
  unsaved_ = true;
  return status.attempt();
}

void Job::Deploy(Step& step) {
  v1::Attempt attempt;
  attempt.set_job_id(id());
  attempt.set_number(record_.status().attempt());
  const uint64_t restored = plan_.checkpoint;
  step.Log(LogLevel::kInfo,
           fmt::format("deploying attempt {} to {} slot(s), from {}", attempt.number(), placement_.size(),
                       restored == 0 ? "the start" : fmt::format("checkpoint {}", restored)),
           id());
  results_.BeginAttempt(attempt.number(), restored);
  execution_.emplace(step, std::move(attempt), graph_, Site{placement_, config_.key_groups, config_.checkpoint_dir},
                     plan_, config_.checkpoints);
  for (const v1::Deploy::Slot& slot : placement_) hosts_.insert(slot.worker_id());
  previous_placement_ = placement_;
  plan_ = {};
  trigger_.Clear();
  fail_fast_ = committed_ = warmed_up_ = false;
  Enter(Phase::kDeploying);
}

void Job::OnRunning(Step& step) {
  execution_->checkpoints().Start(step.now);
  if (trial_) execution_->checkpoints().ScheduleAt(step.now + kTrialTime);
  autoscaler_.Restart(step.now);
  if (!stop_requested_) record_.mutable_status()->set_state(JobState::RUNNING);
  step.Log(LogLevel::kInfo, fmt::format("attempt {} is running", record_.status().attempt()), id());
  Enter(Phase::kRunning);

  const Millis pause = step.now - std::exchange(paused_at_, std::nullopt).value_or(step.now);
  if (!operations_.empty() && !operations_.front().request.has_savepoint()) {
    operations_.front().outcome.set_pause_ms(pause);
  }
  if (move_description_.empty() || must_move()) return;
  v1::Operation move;
  move.set_description(std::exchange(move_description_, {}));
  move.set_pause_ms(pause);
  NoteOperation(step, std::move(move));
}

void Job::AfterCommit(Step& step) {
  committed_ = trigger_.last() && execution_->CarriedOperators().empty();
  PendingOperation* savepoint = OperationAt(v1::OperationRequest::kSavepoint, PendingOperation::Stage::kUnderWay);
  if (savepoint != nullptr && savepoint->outcome.savepoint().empty()) {
    if (settled()) CopySavepoint(step, *savepoint);
  } else if (!trigger_.last()) {
    Enter(Phase::kRunning);
  } else if (state_after_commit_ || stop_requested_) {
    Conclude(step, state_after_commit_.value_or(JobState::STOPPED));
  } else {
    record_.mutable_status()->set_state(JobState::RESTARTING);
    Release(step);
  }
}

void Job::OnTaskEvent(Step& step, const v1::TaskEvent& event) {
  if (!execution_) return;
  if (event.has_crashed()) {
    return FailAttempt(step, {.cause = FromFailure(event.crashed()), .crash = TaskFailure::Crash::kOwn});
  }
  PipelineRun* run = execution_->Find(event.attempt());
  if (run == nullptr) return;
  if (event.has_failed()) {
    const Status cause = FromFailure(event.failed());
    FailPipeline(step, *run, {cause, !IsPermanent(cause), run->phase() == PipelineRun::Phase::kDeploying});
  } else if (!event.has_decline()) {
    const PipelineRun::Phase before = run->phase();
    execution_->OnTaskEvent(*run, event);
    if (run->phase() != before) ++revision_;
  } else if (phase_ == Phase::kRunning &&
             execution_->checkpoints().Awaits(run->KeyOf(event.task()), event.decline().checkpoint())) {
    FailCheckpoint(step, FromFailure(event.decline().failure()), run->KeyOf(event.task()));
  }
}

void Job::OnMetrics(const v1::AttemptMetrics& metrics) {
  const PipelineRun* run = execution_ ? execution_->Find(metrics.attempt()) : nullptr;
  if (run != nullptr && run->has_tasks() && metrics_.Update(run->InTermsOfJob(metrics), false)) ++revision_;
}

void Job::OnReleased(const std::string& worker, const v1::AttemptMetrics& metrics) {
  PipelineRun* run = execution_ ? execution_->Find(metrics.attempt()) : nullptr;
  if (run == nullptr || run->has_tasks()) return;
  metrics_.Update(run->InTermsOfJob(metrics), true);
  run->OnWorkerDone(worker);
}

void Job::OnWorkerLost(Step& step, const std::string& worker, const Status& cause, bool crashed) {
  hosts_.erase(worker);
  if (!holds_slot_of(worker)) return;
  if (!execution_) return GiveUpSlots();
  execution_->OnWorkerLost(worker);
  FailAttempt(step, {.cause = cause, .crash = crashed ? TaskFailure::Crash::kOthers : TaskFailure::Crash::kNone});
}

std::vector<std::string> Job::StuckWorkers(Millis now) const {
  return execution_ ? execution_->StuckWorkers(now) : std::vector<std::string>();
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
    for (const std::string& worker : execution_->pipelines().back().workers()) hosts_.erase(worker);
  }
  PostponeSavepoint(step.now);
  phase_deadline_ = kMinTime;
  Enter(Phase::kReleasing);
}

void Job::RecordEnd(Step& step) {
  // A savepoint that is being copied is still wanted, and needs its checkpoint.
  if (awaited_ == Awaited::kSavepoint) return;
  const v1::JobStatus::State state = outcome_->state;
  const Status too_late = FailedPrecondition("the job has ended as {}{}{}", JobState::State_Name(state),
                                             outcome_->cause.ok() ? "" : ": ", Message(outcome_->cause));
  if (trial_) GoBack(step, too_late);
  while (!operations_.empty())
    EndOperation(step, operations_.front().outcome.savepoint().empty() ? too_late : OkStatus());
  GiveUpSlots();
  v1::CoordinatorMessage message;
  message.mutable_release()->mutable_attempt()->set_job_id(id());
  message.mutable_release()->mutable_attempt()->set_number(record_.status().attempt());
  message.mutable_release()->set_job_over(true);
  for (const std::string& worker : hosts_) step.actions.emplace_back(SendToWorker{worker, message});
  hosts_.clear();

  const bool resumable = (state == JobState::STOPPED && !superseded_) ||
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
  Diagnose(*graph_, status);
  if (record_.retained().empty()) {
    record_.mutable_request()->mutable_graph()->clear_operators();
    record_.clear_resumed_graph();
  }
  unsaved_ = true;
  Enter(Phase::kRecordingEnd);
}

void Job::End(Step& step) {
  const v1::JobStatus& status = record_.status();
  // Its submitter is told of a failure, so the log need not warn of it.
  step.Log(LogLevel::kInfo,
           fmt::format("{}{}{}", JobState::State_Name(status.state()), status.has_failure() ? ": " : "",
                       status.failure().message()),
           id());
  graph_.reset();
  unsaved_operations_ = 0;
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
  status.set_waiting(slot_shortage_);
  for (size_t index = 0; phase_ == Phase::kRunning && index < execution_->pipelines().size(); ++index) {
    const PipelineRun& run = execution_->pipelines()[index];
    if (run.phase() != PipelineRun::Phase::kRunning) status.set_waiting("restarting the pipeline of " + run.name());
  }
  if (!save_error_.ok()) status.set_waiting("waiting to store the job: " + ToFailure(save_error_).message());
  Diagnose(*graph_, status);
  return status;
}

}  // namespace weir
