#include "client/cli/render/progress.h"

#include <algorithm>

#include "client/cli/coordinator_client.h"
#include "client/cli/render/status_text.h"
#include "common/base/cancel.h"
#include "common/base/quantities.h"
#include "common/base/strings.h"

namespace weir {
namespace {

constexpr Millis kProgressInterval = 500;

std::string ReadText(const v1::JobStatus& job) {
  return fmt::format("{} {} read", CountText(job.rows_read()), job.rows_read() == 1 ? "row" : "rows");
}

std::string ProgressOf(const v1::JobStatus& job, Millis now) {
  if (job.state() != v1::JobStatus::RUNNING) return ToLower(v1::JobStatus::State_Name(job.state()));
  std::vector<std::string> parts = {ElapsedText(std::max<Millis>(now - job.submitted_at_ms(), 1000)), ReadText(job),
                                    RateText(job.rows_read_per_second()) + " rows/s"};
  if (job.has_input_read()) parts.push_back(ShareText(job.input_read()) + " of the input");
  for (std::string& rows : TroubledRowsOf(job)) parts.push_back(std::move(rows));
  for (const v1::Finding& finding : job.findings()) {
    if (finding.kind() == v1::Finding::LATE_ROWS || finding.kind() == v1::Finding::BAD_ROWS) continue;
    parts.push_back(fmt::format("{} {}", v1::Finding::Kind_Name(finding.kind()), finding.operator_name()));
  }
  return JoinText(parts, " · ");
}

}  // namespace

ProgressLine::ProgressLine(std::vector<std::string> coordinators, std::string job_id, Console& console)
    : thread_(
          [coordinators = std::move(coordinators), job_id = std::move(job_id), &console](const std::stop_token& stop) {
            CoordinatorClient client(coordinators, console, stop);
            while (PauseFor(kProgressInterval, stop)) {
              const StatusOr<v1::JobStatus> job = client.GetJob(job_id);
              console.ShowProgress(job.ok() ? ProgressOf(*job, WallMillis()) : "");
            }
            console.ShowProgress("");
          }) {}

bool HasDroppedRows(const v1::JobStatus& job) { return !TroubledRowsOf(job).empty(); }

std::string SummaryOf(const v1::JobStatus& job) {
  const Millis elapsed = std::max<Millis>(job.ended_at_ms() - job.submitted_at_ms(), 1);
  std::string text = fmt::format("{} after {}: {}", ToLower(v1::JobStatus::State_Name(job.state())),
                                 ElapsedText(elapsed), ReadText(job));
  // A job that has been down did not read all the while.
  if (job.attempt() == 1 && elapsed >= 1000)
    text += fmt::format(", {} a second", RateText(static_cast<double>(job.rows_read()) * 1000 / elapsed));
  const std::vector<std::string> troubled = TroubledRowsOf(job);
  return text + (troubled.empty() ? "; none dropped" : "; " + JoinText(troubled, ", "));
}

}  // namespace weir
