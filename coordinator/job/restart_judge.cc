#include "coordinator/job/restart_judge.h"

#include "common/base/options/option_list.h"

namespace weir {
namespace {

constexpr int kRestartsShown = 10;
constexpr Millis kCrashMemory = 3'600'000;

}  // namespace

StatusOr<Millis> RestartJudge::Judge(Step& step, const TaskFailure& failure) {
  const Status& cause = failure.cause;
  if (failure.while_restoring && FallBack(step, cause)) return 0;
  if (IsPermanent(cause) || fail_fast_) return cause;
  if (failure.crash == TaskFailure::Crash::kOthers) return 0;
  const StatusOr<Millis> delay = CountAgainstLimits(step.now, failure.crash == TaskFailure::Crash::kOwn);
  if (delay.ok()) return *delay;
  return Status(cause.code(), fmt::format("{} ({})", Message(cause), Message(delay.status())));
}

StatusOr<Millis> RestartJudge::CountAgainstLimits(Millis now, bool crashed) {
  std::erase_if(crashes_, [&](Millis at) { return now - at > kCrashMemory; });
  if (crashed) crashes_.push_back(now);
  const int64_t tolerable = ledger_.config().tolerable_crashes;
  if (std::ssize(crashes_) <= tolerable) return policy_.OnFailure(now);
  return FailedPrecondition("not restarted, so that it crashes no other worker: {} is {}", opt::kTolerableCrashes.key,
                            tolerable);
}

bool RestartJudge::FallBack(Step& step, const Status& cause) {
  const bool has_older = ledger_.record().retained_size() > 1;
  if (!absl::IsDataLoss(cause) || !ledger_.config().checkpoints.restore_older || !has_older) return false;
  ledger_.Amend().mutable_retained()->RemoveLast();
  ledger_.set_committed(false);
  ledger_.Log(step, LogLevel::kWarning,
              fmt::format("{}; going back to checkpoint {}, which may repeat committed output", Message(cause),
                          ledger_.newest_checkpoint()));
  return true;
}

void ReportRestart(Step& step, Ledger& ledger, const std::string& cause) {
  ledger.Log(step, LogLevel::kWarning, fmt::format("restarting: {}", cause));
  v1::JobStatus& status = ledger.Report();
  status.set_restarts(status.restarts() + 1);
  if (status.recent_restarts_size() >= kRestartsShown) status.mutable_recent_restarts()->DeleteSubrange(0, 1);
  v1::JobStatus::Restart& restart = *status.add_recent_restarts();
  restart.set_at_ms(step.wall);
  restart.set_cause(cause);
}

}  // namespace weir
