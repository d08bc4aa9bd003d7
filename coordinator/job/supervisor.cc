#include "coordinator/job/supervisor.h"

#include <algorithm>

#include "common/net/channel.h"

namespace weir {
namespace {

constexpr Millis kTotalsInterval = 250;

}  // namespace

Supervisor::Supervisor(Ledger& ledger, Ending& ending, SlotClaim& slots, bool fail_fast)
    : ledger_(ledger),
      ending_(ending),
      slots_(slots),
      cycle_(ledger),
      judge_(ledger, fail_fast),
      totals_(ledger.status()) {}

Supervisor::Milestone Supervisor::Advance(Step& step) {
  wall_ = step.wall;
  if (!execution_) return AdvanceToDeployment(step);
  if (has_new_metrics_ && step.now >= update_totals_at_) UpdateTotals(step);
  for (PipelineRun& run : execution_->pipelines()) {
    if (restarts_pipelines()) AdvancePipeline(step, run);
  }
  if (ending_.decided() && has_tasks()) Release(step);
  execution_->Advance(step);

  if (execution_->released()) {
    UpdateTotals(step);
    *ledger_.Report().mutable_tally() = totals_.tally();
    execution_.reset();
    GiveUpSlots();
  } else if (execution_->CheckStarted()) {
    if (!ending_.stop_requested()) ledger_.Report().set_state(v1::JobStatus::RUNNING);
    ledger_.NoteChange();
    ledger_.Log(step, LogLevel::kInfo, fmt::format("attempt {} is running", ledger_.status().attempt()));
    slots_.OnStarted(step.now);
    return Milestone::kRunning;
  }
  return Milestone::kNone;
}

Millis Supervisor::NextDeadline() const {
  if (!execution_) return slots_.placement().empty() || ending_.decided() ? kMaxTime : cycle_.NextDeadline();
  return std::min(execution_->NextDeadline(), restarts_pipelines() ? execution_->NextRestart() : kMaxTime);
}

Supervisor::Milestone Supervisor::AdvanceToDeployment(Step& step) {
  if (slots_.placement().empty() || ending_.decided()) return Milestone::kNone;
  if (slots_.must_move()) {
    GiveUpSlots();
    return Milestone::kNone;
  }
  const std::optional<Launch> launch = cycle_.Advance(step, ledger_.graph(), slots_.placement().size());
  if (!launch) return Milestone::kNone;
  Deploy(step, *launch);
  return Milestone::kDeployed;
}

void Supervisor::OnPlanned(Step& step, StorageResult plan) {
  if (has_tasks()) return execution_->OnPipelinePlanned(step, std::move(plan));
  if (!cycle_.awaits_plan()) return;
  const Status planned = cycle_.OnPlanned(std::move(plan));
  if (planned.ok()) {
    ForgetMetrics();
  } else if (ledger_.trial() || !judge_.FallBack(step, planned)) {
    GiveUpSlots();
    cycle_.OnFailure({planned});
  }
}

void Supervisor::Deploy(Step& step, const Launch& launch) {
  const Placement& placement = slots_.placement();
  const uint64_t restored = launch.plan.checkpoint;
  ledger_.Log(step, LogLevel::kInfo,
              fmt::format("deploying attempt {} to {} slot(s), from {}", launch.attempt, placement.size(),
                          restored == 0 ? "the start" : fmt::format("checkpoint {}", restored)));
  results_.BeginAttempt(launch.attempt, restored);
  execution_.emplace(step, ledger_, placement, launch);
  for (const v1::Deploy::Slot& slot : placement) hosts_.insert(slot.worker_id());
  slots_.OnDeployed();
  judge_.OnDeployed();
  ledger_.NoteChange();
}

const PipelineRun* Supervisor::OnTaskEvent(Step& step, const v1::TaskEvent& event) {
  if (event.has_crashed()) {
    Fail(step, {.cause = FromFailure(event.crashed()), .crash = TaskFailure::Crash::kOwn});
    return nullptr;
  }
  PipelineRun* run = execution_ ? execution_->Find(event.attempt()) : nullptr;
  if (run == nullptr) return nullptr;
  const PipelineRun::Phase before = run->phase();
  if (event.has_failed()) {
    const Status cause = FromFailure(event.failed());
    FailPipeline(step, *run,
                 {.cause = cause,
                  .may_be_echo = !IsPermanent(cause),
                  .while_restoring = before == PipelineRun::Phase::kDeploying});
  } else {
    if (event.has_ack()) totals_.OnAck(event.ack());
    run->OnTaskEvent(step, event);
  }
  if (run->phase() != before) ledger_.NoteChange();
  return run;
}

void Supervisor::OnEnumerated(Step& step, const SourceId& source, const StatusOr<Handout>& handout) {
  execution_->Find(source.attempt)->sources().OnEnumerated(step, source.op, handout);
}

void Supervisor::OnMetrics(const v1::AttemptMetrics& metrics) {
  const PipelineRun* run = execution_ ? execution_->Find(metrics.attempt()) : nullptr;
  if (run == nullptr || !run->has_tasks()) return;
  has_new_metrics_ = true;
  if (metrics_.Update(run->InTermsOfJob(metrics), /*over=*/false)) ledger_.NoteChange();
}

void Supervisor::OnReleased(const std::string& worker, const v1::AttemptMetrics& metrics) {
  PipelineRun* run = execution_ ? execution_->Find(metrics.attempt()) : nullptr;
  if (run == nullptr || run->has_tasks()) return;
  metrics_.Update(run->InTermsOfJob(metrics), /*over=*/true);
  run->OnWorkerDone(worker);
}

void Supervisor::OnWorkerLost(Step& step, const std::string& worker, const TaskFailure& failure) {
  hosts_.erase(worker);
  if (!slots_.Includes(worker)) return;
  if (!execution_) return GiveUpSlots();
  execution_->OnWorkerLost(worker);
  Fail(step, failure);
}

void Supervisor::UpdateTotals(Step& step) {
  has_new_metrics_ = false;
  update_totals_at_ = step.now + kTotalsInterval;
  v1::JobStatus status = ledger_.status();
  metrics_.Describe(*ledger_.graph(), status);
  totals_.Update(*ledger_.graph(), step.wall, status);
  // The next coordinator must know that more has been shown than it finds.
  if (totals_.tally().rising() && !ledger_.status().tally().rising())
    *ledger_.Amend().mutable_status()->mutable_tally() = totals_.tally();
}

void Supervisor::ForgetMetrics() {
  metrics_ = {};
  totals_.Restart();
}

void Supervisor::OnCheckpointTaken(uint64_t id) {
  totals_.OnCheckpointTaken(*ledger_.graph(), id, execution_->CarriedOperators());
}

void Supervisor::OnCheckpointListed(Step& step) {
  totals_.OnCheckpointListed(*ledger_.graph());
  UpdateTotals(step);
  *ledger_.Report().mutable_tally() = totals_.tally();
}

void Supervisor::OnCheckpointCompleted(uint64_t id) {
  // A pipeline that keeps failing gains nothing from the health of the others.
  if (!execution_ || execution_->all_take_part()) judge_.OnCheckpointCompleted();
  results_.OnCheckpointCompleted(id);
}

void Supervisor::Release(Step& step) {
  const bool job_over = ending_.decided();
  results_.EndAttempt();
  execution_->Release(step, job_over);
  if (job_over) {
    // These have just been told so.
    for (const std::string& worker : execution_->pipelines().back().workers()) hosts_.erase(worker);
  }
  ledger_.NoteChange();
}

void Supervisor::Fail(Step& step, const TaskFailure& failure) {
  if (has_tasks() || cycle_.has_failure()) cycle_.OnFailure(failure);
  if (has_tasks()) Release(step);
}

std::optional<TaskFailure> Supervisor::TakeFailure() { return execution_ ? std::nullopt : cycle_.TakeFailure(); }

Status Supervisor::Restart(Step& step, const TaskFailure& failure) {
  WEIR_RETURN_IF_ERROR(BackOff(step, cycle_, failure, ""));
  ledger_.Report().set_state(v1::JobStatus::RESTARTING);
  if (const uint32_t drill = ledger_.config().drill_parallelism; drill != 0) slots_.SetTarget(drill);
  return OkStatus();
}

Status Supervisor::BackOff(Step& step, RestartCycle& cycle, const TaskFailure& failure, std::string_view subject) {
  WEIR_ASSIGN_OR_RETURN(const Millis delay, judge_.Judge(step, failure));
  cycle.BackOffUntil(SaturatingAdd(step.now, delay));
  ReportRestart(step, ledger_, fmt::format("{}{}", subject, ToFailure(failure.cause).message()));
  return OkStatus();
}

void Supervisor::GiveUpSlots() {
  slots_.GiveUp();
  cycle_.Abandon();
}

bool Supervisor::CanRestartAlone(const TaskFailure& failure) const {
  const bool on_trial = ledger_.trial() || slots_.on_trial();
  if (!restarts_pipelines() || on_trial || ending_.stop_requested() || IsPermanent(failure.cause)) return false;
  const uint32_t drill = ledger_.config().drill_parallelism;
  const bool restart_rescales = drill != 0 && drill != slots_.placement().size();
  const bool others_run = std::ranges::count_if(execution_->pipelines(), &PipelineRun::has_tasks) > 1;
  return others_run && !restart_rescales;
}

void Supervisor::FailPipeline(Step& step, PipelineRun& run, const TaskFailure& failure) {
  if (has_tasks() && !run.has_tasks()) {
    run.restart().OnFailure(failure);
  } else if (CanRestartAlone(failure)) {
    execution_->Withdraw(step, run, failure);
  } else {
    Fail(step, failure);
  }
}

void Supervisor::AdvancePipeline(Step& step, PipelineRun& run) {
  if (run.released()) {
    UpdateTotals(step);
    const TaskFailure failure = *run.restart().TakeFailure();
    if (IsPermanent(failure.cause)) return Fail(step, failure);
    const Status allowed = BackOff(step, run.restart(), failure, fmt::format("the pipeline of {} alone: ", run.name()));
    if (!allowed.ok()) return ending_.Decide(v1::JobStatus::FAILED, allowed);
    run.AwaitRestart();
  }
  if (run.phase() != PipelineRun::Phase::kAwaitingRestart) return;
  const std::optional<Launch> launch = run.restart().Advance(step, run.pipeline().graph, slots_.placement().size());
  if (!launch) return;
  metrics_.Forget(run.tasks());
  for (const v1::Operator& op : run.pipeline().graph->operators()) totals_.Restart(op.uid());
  slots_.RestartAutoscaler(step.now);
  run.Deploy(step, execution_->site(), *launch);
}

void Supervisor::OnNewVersion() {
  judge_.OnNewVersion();
  ForgetMetrics();
  cycle_.BackOffUntil(kMinTime);
  GiveUpSlots();
}

void Supervisor::Close(Step& step) {
  GiveUpSlots();
  v1::CoordinatorMessage message;
  v1::Release& release = *message.mutable_release();
  release.mutable_attempt()->set_job_id(ledger_.id());
  release.mutable_attempt()->set_number(ledger_.status().attempt());
  release.set_job_over(true);
  for (const std::string& worker : hosts_) step.actions.emplace_back(SendToWorker{worker, message});
  hosts_.clear();
  metrics_ = {};
}

void Supervisor::Describe(v1::JobStatus& status) const {
  metrics_.Describe(*ledger_.graph(), status);
  JobTotals(totals_).Update(*ledger_.graph(), wall_, status);
  if (!running()) return;
  for (const PipelineRun& run : execution_->pipelines()) {
    if (run.phase() != PipelineRun::Phase::kRunning) status.set_waiting("restarting the pipeline of " + run.name());
  }
}

}  // namespace weir
