#include "client/cli/render/job_reporter.h"

#include <algorithm>

#include "common/data/vertices.h"
#include "common/net/reports/row_fates.h"

namespace weir {

JobReporter::JobReporter(Console& console, const v1::JobStatus& known, bool embedded)
    : console_(console),
      embedded_(embedded),
      restarts_(known.restarts()),
      known_attempt_(known.attempt()),
      reported_attempt_(embedded ? 0 : known.attempt()),
      failed_checkpoints_(known.checkpoints().failed()) {}

void JobReporter::Report(const v1::JobStatus& status) {
  if (status.checkpoints().failed() > failed_checkpoints_) {
    failed_checkpoints_ = status.checkpoints().failed();
    console_.Note("warning: " + status.checkpoints().latest_failure());
  }
  ReportRestarts(status);
  const bool for_own_worker = embedded_ && status.waiting().starts_with(kWaitingForSlots);
  if (status.waiting() != waiting_ && !for_own_worker) {
    waiting_ = status.waiting();
    if (!waiting_.empty()) console_.Note(fmt::format("job {} is {}", status.id(), waiting_));
  }
  ReportDroppedRows(status);
  ReportWarnings(status);
}

void JobReporter::ReportWarnings(const v1::JobStatus& status) {
  std::set<std::pair<int64_t, std::string>> current;
  for (const v1::OperatorStatus& op : status.operators()) {
    for (const v1::Warning& warning : op.warnings())
      current.emplace(warning.at_ms(), op.name() + ": " + warning.text());
  }
  for (const auto& warning : current) {
    if (!warnings_.contains(warning)) console_.Note("warning: " + warning.second);
  }
  warnings_ = std::move(current);
}

void JobReporter::ReportRestarts(const v1::JobStatus& status) {
  if (status.restarts() > restarts_) {
    const int listed = status.recent_restarts_size();
    const int fresh = std::min<int>(listed, status.restarts() - restarts_);
    for (int i = listed - fresh; i < listed; ++i) {
      console_.Note(fmt::format("warning: the job is restarting: {}", status.recent_restarts(i).cause()));
    }
    restarts_ = status.restarts();
  }
  // The first status of a resumed job may have the attempt before, or already the new one.
  const bool under_way = status.state() == v1::JobStatus::RUNNING || status.state() == v1::JobStatus::FINISHED;
  if (status.attempt() <= (under_way ? reported_attempt_ : known_attempt_)) return;
  known_attempt_ = reported_attempt_ = status.attempt();
  if (status.attempt() == 1) return;
  const uint64_t checkpoint = status.restored_checkpoint();
  console_.Note(fmt::format("the job goes on from {} at parallelism {}",
                            checkpoint == 0 ? "its start" : fmt::format("checkpoint {}", checkpoint),
                            status.parallelism()));
}

// A job that drops rows all day says so at the first, at each tenfold, and at its end.
void JobReporter::ReportDroppedRows(const v1::JobStatus& status) {
  for (const v1::OperatorStatus& op : status.operators()) {
    const std::vector<RowFate> fates = FatesOf(op);
    std::vector<uint64_t>& reported = reported_rows_[op.uid()];
    reported.resize(fates.size());
    for (size_t i = 0; i < fates.size(); ++i) {
      const RowFate& fate = fates[i];
      if (fate.count <= reported[i] || (!status.ended() && fate.count < reported[i] * 10)) continue;
      reported[i] = fate.count;
      console_.Note(fmt::format("warning: {} {}{}{}{}", op.name(), fate.AsDeed(), status.ended() ? "" : " so far",
                                fate.path.empty() ? "" : "; see ", fate.path));
    }
  }
}

Status OutcomeOf(const v1::JobStatus& status) {
  const std::string& cause = status.failure().message();
  if (status.state() == v1::JobStatus::FAILED) return Internal("the job failed: {}", cause);
  if (status.state() != v1::JobStatus::CANCELED) return OkStatus();
  return Cancelled("the job was cancelled{}{}", cause.empty() ? "" : ": ", cause);
}

}  // namespace weir
