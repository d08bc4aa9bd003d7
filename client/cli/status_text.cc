#include "client/cli/status_text.h"

#include <absl/time/time.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "client/cli/text_table.h"
#include "common/base/strings.h"

namespace weir {
namespace {

// 1234567 as "1,234,567".
std::string CountText(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string DurationText(Millis millis) {
  const int64_t seconds = millis / 1000;
  if (seconds < 1) return fmt::format("{} ms", std::max<Millis>(millis, 0));
  if (seconds < 60) return fmt::format("{} s", seconds);
  if (seconds < 3600) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  if (seconds < 86400) return fmt::format("{} h {} min", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{} d {} h", seconds / 86400, seconds / 3600 % 24);
}

// In UTC, which leaves the wall-clock time of a TIMESTAMP column as it is.
std::string WatermarkText(const v1::OperatorStatus& op) {
  if (!op.has_watermark() || op.watermark() == kMinTime) return "";
  if (op.watermark() == kMaxTime) return "end";
  return absl::FormatTime("%Y-%m-%d %H:%M:%E3S", absl::FromUnixMillis(op.watermark()), absl::UTCTimeZone());
}

std::string ShareText(double share) { return fmt::format("{:.0f}%", share * 100); }

std::string AgeOf(const v1::JobStatus& job, Millis now) {
  return DurationText((job.ended() ? job.ended_at_ms() : now) - job.submitted_at_ms());
}

std::string OperatorsAsText(const v1::JobStatus& job) {
  std::vector<TableRow> rows;
  for (const v1::OperatorStatus& op : job.operators()) {
    rows.push_back({Clip(Printable(op.name()), 48), CountText(op.parallelism()), CountText(op.rows_in()),
                    CountText(op.rows_out()), CountText(op.late_rows()), CountText(op.bad_rows()), ShareText(op.busy()),
                    ShareText(op.backpressured()), SizeText(op.state_memory_bytes()), WatermarkText(op)});
  }
  return DrawTable({{"operator"},
                    {"tasks", true},
                    {"rows in", true},
                    {"rows out", true},
                    {"late", true},
                    {"bad", true},
                    {"busy", true},
                    {"backpressured", true},
                    {"state", true},
                    {"watermark"}},
                   rows);
}

}  // namespace

std::string OperationAsText(const v1::Operation& operation) {
  const std::string& text = operation.description();
  if (operation.has_failure()) return text + ": failed: " + operation.failure().message();
  if (!operation.savepoint().empty()) return text + ": " + operation.savepoint();
  return text +
         (operation.pause_ms() == 0 ? ": done" : fmt::format(": done, with a pause of {} ms", operation.pause_ms()));
}

std::string StatePlanAsText(const v1::StatePlan& plan) {
  std::string text;
  for (const v1::StatePlan::Change& change : plan.changes()) {
    text += fmt::format("{:<10}{}\n", ToLower(v1::StatePlan::Change::Kind_Name(change.kind())),
                        Printable(change.operator_name()));
    if (!change.detail().empty()) text += fmt::format("{:<12}{}\n", "", Printable(change.detail()));
  }
  return text;
}

std::string SizeText(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{:.1f} {}", size, kUnits.at(unit));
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
  line("", job.failure().message());
  line("submitted", LocalTimeText(job.submitted_at_ms()));
  line("duration", AgeOf(job, now));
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
                         DurationText(now - checkpoints.latest_at_ms()), DurationText(checkpoints.latest_duration_ms()),
                         SizeText(checkpoints.latest_uploaded_bytes()), SizeText(checkpoints.latest_state_bytes())));
  }
  line("", checkpoints.latest_failure());
  for (const v1::OperatorStatus& op : job.operators()) {
    for (const v1::Warning& warning : op.warnings()) {
      line("warning", fmt::format("{}: {}: {}", LocalTimeText(warning.at_ms()), op.name(),
                                  SplitText(warning.text(), '\n').front()));
    }
  }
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
                    DurationText(worker.silent_for_ms()) + " ago"});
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
