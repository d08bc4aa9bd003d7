// The part of Job that judges failures, and restarts the job or a single pipeline.
#include <algorithm>

#include "common/base/option_list.h"
#include "common/net/channel.h"
#include "coordinator/job/job.h"

namespace weir {
namespace {

constexpr int kRestartsShown = 10;
constexpr Millis kCrashMemory = 3'600'000;

}  // namespace

// The cause is judged only after the release. By then a dead worker has been noticed, as it cannot
// answer, and every task that failed has said why.
void Job::FailAttempt(Step& step, TaskFailure failure) {
  if (has_tasks()) {
    failure_ = std::move(failure);
    Release(step);
  } else if (failure_) {
    failure_->Consider(failure);
  }
}

void Job::RestartOrFail(Step& step, const TaskFailure& failure) {
  if (stop_requested_) return Conclude(step, v1::JobStatus::FAILED, failure.cause);
  if (trial_) return GoBack(step, failure.cause);
  std::optional<Millis> delay = 0;
  if (!failure.while_restoring || !FallBack(step, failure.cause)) delay = RestartDelay(step, failure);
  if (!delay) return;
  phase_deadline_ = SaturatingAdd(step.now, *delay);
  record_.mutable_status()->set_state(v1::JobStatus::RESTARTING);
  if (config_.drill_parallelism != 0) target_slots_ = config_.drill_parallelism;
  NoteRestart(step, ToFailure(failure.cause).message());
}

std::optional<Millis> Job::RestartDelay(Step& step, const TaskFailure& failure) {
  const Status& cause = failure.cause;
  if (IsPermanent(cause) || fail_fast_) {
    Conclude(step, v1::JobStatus::FAILED, cause);
    return std::nullopt;
  }
  if (failure.crash == TaskFailure::Crash::kOthers) return 0;
  std::erase_if(crashes_, [&](Millis at) { return step.now - at > kCrashMemory; });
  if (failure.crash == TaskFailure::Crash::kOwn) crashes_.push_back(step.now);
  const StatusOr<Millis> allowed =
      std::ssize(crashes_) > config_.tolerable_crashes
          ? FailedPrecondition("not restarted, as {} is {}", opt::kTolerableCrashes.key, config_.tolerable_crashes)
          : restart_policy_.OnFailure(step.now);
  if (allowed.ok()) return *allowed;
  Conclude(step, v1::JobStatus::FAILED,
           Status(cause.code(), fmt::format("{} ({})", Message(cause), Message(allowed.status()))));
  return std::nullopt;
}

void Job::NoteRestart(Step& step, const std::string& cause) {
  step.Log(LogLevel::kWarning, fmt::format("restarting: {}", cause), id());
  v1::JobStatus& status = *record_.mutable_status();
  status.set_restarts(status.restarts() + 1);
  if (status.recent_restarts_size() >= kRestartsShown) status.mutable_recent_restarts()->DeleteSubrange(0, 1);
  v1::JobStatus::Restart& restart = *status.add_recent_restarts();
  restart.set_at_ms(step.wall);
  restart.set_cause(cause);
  ++revision_;
}

bool Job::FallBack(Step& step, const Status& cause) {
  if (!absl::IsDataLoss(cause) || !config_.checkpoints.restore_older || record_.retained_size() < 2) return false;
  record_.mutable_retained()->RemoveLast();
  unsaved_ = true;
  step.Log(LogLevel::kWarning,
           fmt::format("{}; going back to checkpoint {}, which may repeat committed output", Message(cause),
                       *record_.retained().rbegin()),
           id());
  return true;
}

// Not once the tasks are about to end anyway.
bool Job::restarts_pipelines() const { return has_tasks() && !trigger_.last(); }

void Job::FailPipeline(Step& step, PipelineRun& run, TaskFailure failure) {
  if (has_tasks() && !run.has_tasks()) return run.failure().Consider(failure);
  const bool rescales = config_.drill_parallelism != 0 && config_.drill_parallelism != placement_.size();
  const bool others_run = std::ranges::count_if(execution_->pipelines(), &PipelineRun::has_tasks) > 1;
  if (!restarts_pipelines() || !others_run || rescales || trial_ || stop_requested_ || IsPermanent(failure.cause)) {
    return FailAttempt(step, std::move(failure));
  }
  execution_->Withdraw(step, run, std::move(failure));
  PostponeSavepoint(step.now);
  ++revision_;
}

void Job::DrivePipeline(Step& step, PipelineRun& run) {
  switch (run.phase()) {
    case PipelineRun::Phase::kReleasing: {
      if (!run.workers().empty()) break;
      if (IsPermanent(run.failure().cause)) return FailAttempt(step, run.failure());
      const std::optional<Millis> delay = RestartDelay(step, run.failure());
      if (!delay) break;
      NoteRestart(step,
                  fmt::format("the pipeline of {} alone: {}", run.name(), ToFailure(run.failure().cause).message()));
      run.BackOff(SaturatingAdd(step.now, *delay));
      [[fallthrough]];
    }
    case PipelineRun::Phase::kBackingOff:
      if (!settled() || step.now < run.deadline()) break;
      Await(step, Awaited::kPreparePipeline,
            PrepareAttempt{.graph = run.pipeline().graph,
                           .parallelism = static_cast<uint32_t>(placement_.size()),
                           .checkpoint = *record_.retained().rbegin(),
                           .drained = record_.drained()});
      run.BeginPreparing();
      break;
    case PipelineRun::Phase::kRecordingAttempt:
      if (!settled()) break;
      metrics_.Forget(run.tasks());
      autoscaler_.Restart(step.now);
      run.Redeploy(step, execution_->site());
      break;
    case PipelineRun::Phase::kDeploying:
    case PipelineRun::Phase::kRunning:
    case PipelineRun::Phase::kPreparing: break;
  }
}

void Job::OnPipelinePrepared(Step& step, StorageResult plan) {
  if (!has_tasks()) return;
  PipelineRun& run = *std::ranges::find(execution_->pipelines(), PipelineRun::Phase::kPreparing, &PipelineRun::phase);
  if (plan.ok()) {
    const uint32_t attempt = NoteAttempt(plan->checkpoint);
    return run.OnPrepared(*std::move(plan), attempt);
  }
  run.failure() = {.cause = plan.status(), .while_restoring = true};
  run.Release(step, /*job_over=*/false);
}

}  // namespace weir
