#include "client/cli/render/status_text.h"

#include <absl/time/time.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "client/cli/render/text_table.h"
#include "common/base/quantities.h"
#include "common/base/strings.h"
#include "common/net/reports/row_fates.h"

namespace weir {
namespace {

std::string AgeOf(const v1::JobStatus& job, Millis now) {
  return ElapsedText((job.ended() ? job.ended_at_ms() : now) - job.submitted_at_ms());
}

std::string PhasesOf(const v1::CheckpointReport& report) {
  return fmt::format("{} ms for barriers, {} for snapshots, {} for uploads and {} for metadata", report.barrier_ms(),
                     report.snapshot_ms(), report.upload_ms(), report.metadata_ms());
}

// With its number in `weir explain`.
std::string NumberedName(const v1::JobStatus& job, size_t index) {
  return fmt::format("#{} {}", index + 1, Printable(job.operators(static_cast<int>(index)).name()));
}

}  // namespace

std::string OperatorsAsText(const v1::JobStatus& job, size_t width) {
  // Those at the end go first where room is short.
  std::vector<TableColumn> columns = {{"operator"},      {"tasks", true},         {"rows/s", true}, {"rows in", true},
                                      {"busy", true},    {"backpressured", true}, {"state", true},  {"rows out", true},
                                      {"on disk", true}, {"late", true},          {"bad", true},    {"dropped", true},
                                      {"watermark"}};
  std::vector<TableRow> rows;
  for (const v1::OperatorStatus& op : job.operators()) {
    rows.push_back({Clip(NumberedName(job, rows.size()), std::min<size_t>(52, width / 3)), CountText(op.parallelism()),
                    RateText(op.rows_in_per_second()), CountText(op.rows_in()), ShareText(op.own_busy()),
                    ShareText(op.backpressured()), SizeText(op.state_memory_bytes()), CountText(op.rows_out()),
                    SizeText(op.state_disk_bytes()), CountText(op.late_rows()), CountText(op.bad_rows()),
                    CountText(op.dropped_rows()), op.has_watermark() ? WatermarkText(op.watermark()) : ""});
  }
  return DrawTable(std::move(columns), rows, width);
}

std::string FindingAsText(const v1::JobStatus& job, const v1::Finding& finding, size_t indent, size_t width) {
  std::string text = v1::Finding::Kind_Name(finding.kind()) + ":";
  size_t used = indent + text.size();
  std::string message = Printable(finding.message());
  const auto blamed = std::ranges::find(job.operators(), finding.operator_uid(), &v1::OperatorStatus::uid);
  const std::string name = Printable(finding.operator_name());
  if (const size_t at = message.find(name); blamed != job.operators().end() && at != std::string::npos)
    message.insert(at + name.size(), fmt::format(" #{}", blamed - job.operators().begin() + 1));
  for (const std::string_view word : SplitText(message, ' ')) {
    const bool fits = used + 1 + DisplayWidth(word) <= width;
    text.append(fits ? " " : "\n" + std::string(indent, ' ')).append(word);
    used = (fits ? used + 1 : indent) + DisplayWidth(word);
  }
  return text + "\n";
}

std::vector<std::string> TroubledRowsOf(const v1::JobStatus& job) {
  std::vector<RowFate> sums = FatesOf(v1::OperatorStatus::default_instance());
  for (const v1::OperatorStatus& op : job.operators()) {
    const std::vector<RowFate> fates = FatesOf(op);
    for (size_t i = 0; i < fates.size(); ++i) sums[i].count += fates[i].count;
  }
  std::vector<std::string> parts;
  for (const RowFate& sum : sums) {
    if (sum.count > 0) parts.push_back(sum.AsCount());
  }
  return parts;
}

std::string OperationAsText(const v1::Operation& operation) {
  const std::string& text = operation.description();
  if (operation.has_failure()) return text + ": failed: " + operation.failure().message();
  if (operation.unchanged()) return text + ": nothing to change";
  if (!operation.savepoint().empty()) return text + ": " + operation.savepoint();
  return text +
         (operation.pause_ms() == 0 ? ": done" : fmt::format(": done, with a pause of {} ms", operation.pause_ms()));
}

std::string StatePlanAsText(const v1::StatePlan& plan) {
  if (plan.unchanged()) return "unchanged: the job already runs this script\n";
  std::string text;
  for (const v1::StatePlan::Change& change : plan.changes()) {
    text += fmt::format("{:<10}{}\n", ToLower(v1::StatePlan::Change::Kind_Name(change.kind())),
                        Printable(change.operator_name()));
    if (!change.detail().empty()) text += fmt::format("{:<12}{}\n", "", Printable(change.detail()));
  }
  return text;
}

std::string LocalTimeText(Millis time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::FromUnixMillis(time), absl::LocalTimeZone());
}

std::string JobAsText(const v1::JobStatus& job, Millis now) {
  std::string text;
  const auto line = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) text += fmt::format("{:<13}{}\n", label, Printable(value));
  };
  line("job", fmt::format("{} ({})", job.id(), job.name()));
  line("state", v1::JobStatus::State_Name(job.state()));
  line("", job.waiting());
  line("", job.backfill());
  line("", job.failure().message());
  if (job.resumable())
    line("to go on", fmt::format("`weir resume {0}`, or with an edited script, `weir resume {0} JOB`", job.id()));
  line("submitted", LocalTimeText(job.submitted_at_ms()));
  line("duration", AgeOf(job, now));
  line("read", fmt::format("{} rows{}", CountText(job.rows_read()),
                           job.has_input_read() ? fmt::format(", {} of the input", ShareText(job.input_read())) : ""));
  line("", JoinText(TroubledRowsOf(job), ", "));
  line("parallelism", CountText(job.parallelism()));
  line("restarts", CountText(job.restarts()));
  for (const v1::JobStatus::Restart& restart : job.recent_restarts()) {
    line("", fmt::format("{}: {}", LocalTimeText(restart.at_ms()), restart.cause()));
  }
  std::string_view label = "operations";
  for (const v1::Operation& operation : job.operations()) {
    line(std::exchange(label, ""), fmt::format("{}: {}", LocalTimeText(operation.at_ms()), OperationAsText(operation)));
  }
  const v1::CheckpointStatus& checkpoints = job.checkpoints();
  line("checkpoints", fmt::format("{} completed, {} failed, in {}", CountText(checkpoints.completed()),
                                  CountText(checkpoints.failed()), checkpoints.directory()));
  if (checkpoints.completed() > 0) {
    line("", fmt::format("the latest was {} ago, took {}, and uploaded {} of {}",
                         ElapsedText(now - checkpoints.latest_at_ms()), ElapsedText(checkpoints.latest_duration_ms()),
                         SizeText(checkpoints.latest_uploaded_bytes()), SizeText(checkpoints.latest_state_bytes())));
  }
  if (!checkpoints.history().empty() && checkpoints.history().rbegin()->failure().empty())
    line("", PhasesOf(*checkpoints.history().rbegin()));
  line("", checkpoints.latest_failure());
  for (int index = 0; index < job.operators_size(); ++index) {
    for (const v1::Warning& warning : job.operators(index).warnings()) {
      line("warning", fmt::format("{}: {}: {}", LocalTimeText(warning.at_ms()), NumberedName(job, index),
                                  SplitText(warning.text(), '\n').front()));
    }
  }
  label = "findings";
  if (job.findings().empty()) line(label, "none");
  for (const v1::Finding& finding : job.findings())
    text += fmt::format("{:<13}{}", std::exchange(label, ""), FindingAsText(job, finding, 13, 120));
  return text + "\n" + OperatorsAsText(job);
}

std::string JobsAsText(const v1::ListJobsResponse& jobs, Millis now) {
  std::vector<TableRow> rows;
  for (const v1::JobStatus& job : jobs.jobs()) {
    rows.push_back({Printable(job.id()), Clip(Printable(job.name()), 40),
                    v1::JobStatus::State_Name(job.state()) + (job.waiting().empty() ? "" : " (waiting)"),
                    CountText(job.parallelism()), CountText(job.restarts()), CountText(job.checkpoints().completed()),
                    LocalTimeText(job.submitted_at_ms()), AgeOf(job, now)});
  }
  return DrawTable({{"id"},
                    {"name"},
                    {"state"},
                    {"parallelism", true},
                    {"restarts", true},
                    {"checkpoints", true},
                    {"submitted"},
                    {"duration", true}},
                   rows);
}

std::string WorkersAsText(const v1::ListWorkersResponse& workers) {
  std::vector<TableRow> rows;
  for (const v1::WorkerStatus& worker : workers.workers()) {
    const v1::Hello& hello = worker.hello();
    const v1::Heartbeat& beat = worker.heartbeat();
    rows.push_back({Printable(hello.worker_id()), Printable(hello.data_address()), std::to_string(hello.pid()),
                    CountText(hello.slots()), worker.draining() ? "draining" : CountText(worker.free_slots()),
                    fmt::format("{} of {}", SizeText(beat.state_bytes_used()), SizeText(beat.state_bytes_limit())),
                    fmt::format("{} of {}", SizeText(beat.network_bytes_used()), SizeText(beat.network_bytes_limit())),
                    ElapsedText(worker.silent_for_ms()) + " ago"});
  }
  return DrawTable({{"id"},
                    {"address"},
                    {"pid", true},
                    {"slots", true},
                    {"free", true},
                    {"state memory", true},
                    {"network memory", true},
                    {"heard", true}},
                   rows);
}

}  // namespace weir
