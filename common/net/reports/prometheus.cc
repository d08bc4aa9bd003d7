#include "common/net/reports/prometheus.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>

namespace weir {
namespace {

std::string Label(std::string_view name, std::string_view value) {
  std::string label = fmt::format("{}=\"", name);
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') label += '\\';
    label += c == '\n' ? 'n' : c;
  }
  return label + '"';
}

// Keeps the samples of each metric together, as the format wants.
class Exposition {
 public:
  // For the samples that follow, with commas between them.
  void SetLabels(const std::string& labels) { labels_ = labels.empty() ? "" : "{" + labels + "}"; }

  // A name that ends in "_total" is that of a counter.
  void Add(std::string_view name, double value, std::string_view help) {
    std::string& lines = families_[name];
    if (lines.empty()) {
      lines = fmt::format("# HELP weir_{0} {1}\n# TYPE weir_{0} {2}\n", name, help,
                          name.ends_with("_total") ? "counter" : "gauge");
    }
    lines += fmt::format("weir_{}{} {}\n", name, labels_, value);
  }

  std::string Finish() const {
    std::string page;
    for (const auto& [name, lines] : families_) page += lines;
    return page;
  }

 private:
  std::map<std::string_view, std::string> families_;
  std::string labels_;
};

void AddProcess(Exposition& page) {
  int64_t pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident_pages;
  page.Add("process_resident_memory_bytes", resident_pages * sysconf(_SC_PAGESIZE), "Memory that this process holds.");
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const auto seconds = [](timeval time) { return time.tv_sec + (time.tv_usec / 1e6); };
  page.Add("process_cpu_seconds_total", seconds(usage.ru_utime) + seconds(usage.ru_stime),
           "CPU time that it has used.");
}

void AddOperator(const v1::OperatorStatus& op, Exposition& page) {
  page.Add("operator_rows_in_total", op.rows_in(), "Rows that came in, in this attempt.");
  page.Add("operator_rows_out_total", op.rows_out(), "Rows that went out, in this attempt.");
  page.Add("operator_in_bytes_total", op.bytes_in(), "Bytes of the rows that came in, by a sample.");
  page.Add("operator_out_bytes_total", op.bytes_out(), "Bytes of the rows that went out, by a sample.");
  page.Add("operator_late_rows_total", op.late_rows(), "Rows that were dropped as late.");
  page.Add("operator_bad_rows_total", op.bad_rows(), "Rows or fields that could not be read.");
  page.Add("operator_shed_rows_total", op.shed_rows(), "Rows that a source skipped to catch up.");
  page.Add("operator_busy_ratio", op.busy(), "Share of time that its busiest task is busy.");
  page.Add("operator_idle_ratio", op.idle(), "Share of time that its least idle task is idle.");
  page.Add("operator_backpressured_ratio", op.backpressured(), "Share of time that its worst task waits to send.");
  page.Add("operator_buffered_bytes", op.buffered_bytes(), "Bytes of the rows that wait for its tasks.");
  page.Add("operator_state_entries", op.state_entries(), "Entries of keyed state, estimated once it has spilled.");
  page.Add("operator_state_memory_bytes", op.state_memory_bytes(), "Keyed state in memory.");
  page.Add("operator_state_disk_bytes", op.state_disk_bytes(), "Keyed state in RocksDB.");
  if (op.has_lag_rows()) page.Add("operator_lag_rows", op.lag_rows(), "Rows that wait for a source to read them.");
  if (!op.has_watermark_lag_ms()) return;
  page.Add("operator_watermark_timestamp_seconds", op.watermark() / 1e3, "The lowest watermark of its subtasks.");
  page.Add("operator_watermark_lag_seconds", op.watermark_lag_ms() / 1e3, "The clock less that watermark.");
}

void AddJob(const v1::JobStatus& job, Exposition& page) {
  // Prometheus keeps the label "job" for itself.
  const std::string labels = Label("job_id", job.id()) + "," + Label("job_name", job.name());
  page.SetLabels(labels);
  page.Add("job_running", job.state() == v1::JobStatus::RUNNING, "Whether the job is RUNNING.");
  page.Add("job_parallelism", job.parallelism(), "Its slots.");
  page.Add("job_restarts_total", job.restarts(), "Its restarts after failures.");
  page.Add("job_rows_read_total", job.rows_read(), "Rows that its sources gave, in this attempt.");
  const v1::CheckpointStatus& checkpoints = job.checkpoints();
  page.Add("job_checkpoints_completed_total", checkpoints.completed(), "Checkpoints that completed.");
  page.Add("job_checkpoints_failed_total", checkpoints.failed(), "Checkpoints that failed.");
  page.Add("job_checkpoint_uploaded_bytes_total", checkpoints.total_uploaded_bytes(),
           "What checkpoints have uploaded.");
  const int64_t latest_at = checkpoints.completed() > 0 ? checkpoints.latest_at_ms() : job.submitted_at_ms();
  page.Add("job_checkpoint_timestamp_seconds", latest_at / 1e3, "When the latest one completed, or else the job came.");
  if (checkpoints.completed() > 0) {
    page.Add("job_checkpoint_duration_seconds", checkpoints.latest_duration_ms() / 1e3,
             "How long the latest one took.");
    page.Add("job_checkpoint_size_bytes", checkpoints.latest_state_bytes(), "The state of the latest one.");
  }
  for (int kind = v1::Finding::BOTTLENECK; kind <= v1::Finding::Kind_MAX; ++kind) {
    page.SetLabels(labels + "," + Label("kind", v1::Finding::Kind_Name(kind)));
    page.Add("job_findings", std::ranges::count(job.findings(), kind, &v1::Finding::kind), "What is wrong, by kind.");
  }
  for (const v1::OperatorStatus& op : job.operators()) {
    page.SetLabels(labels + "," + Label("operator", op.name()) + "," + Label("operator_uid", op.uid()));
    AddOperator(op, page);
  }
}

void AddTask(const v1::TaskMetrics& task, Exposition& page) {
  page.Add("task_elapsed_seconds_total", task.elapsed_us() / 1e6,
           "The task's age. It is busy unless idle or held back.");
  page.Add("task_idle_seconds_total", task.idle_us() / 1e6, "Time in which it had nothing to read.");
  page.Add("task_backpressured_seconds_total", task.backpressured_us() / 1e6, "Time in which it waited to send.");
  page.Add("task_buffered_bytes", task.buffered_bytes(), "Bytes of the rows that wait for it.");
  if (!task.operators().empty()) page.Add("task_rows_in_total", task.operators(0).rows_in(), "Rows that it has read.");
}

}  // namespace

std::string ClusterAsPrometheus(bool leads, std::span<const v1::JobStatus> jobs,
                                const v1::ListWorkersResponse& workers) {
  Exposition page;
  AddProcess(page);
  page.Add("coordinator_leads", leads, "Whether this coordinator leads.");
  if (!leads) return page.Finish();
  uint64_t slots = 0;
  uint64_t free_slots = 0;
  for (const v1::WorkerStatus& worker : workers.workers()) {
    slots += worker.hello().slots();
    free_slots += worker.free_slots();
  }
  page.Add("workers", workers.workers_size(), "Workers in the cluster.");
  page.Add("slots", slots, "Slots of all workers.");
  page.Add("slots_free", free_slots, "Slots that no job holds.");
  for (int state = v1::JobStatus::State_MIN; state <= v1::JobStatus::State_MAX; ++state) {
    page.SetLabels(Label("state", v1::JobStatus::State_Name(state)));
    page.Add("jobs", std::ranges::count(jobs, state, &v1::JobStatus::state), "Jobs that the coordinator remembers.");
  }
  for (const v1::JobStatus& job : jobs) {
    if (!job.ended()) AddJob(job, page);
  }
  return page.Finish();
}

std::string WorkerAsPrometheus(const v1::Heartbeat& heartbeat, int slots) {
  Exposition page;
  AddProcess(page);
  page.Add("worker_slots", slots, "Slots of this worker.");
  page.Add("worker_state_memory_bytes", heartbeat.state_bytes_used(), "Keyed state in memory.");
  page.Add("worker_state_memory_limit_bytes", heartbeat.state_bytes_limit(), "Its budget.");
  page.Add("worker_network_memory_bytes", heartbeat.network_bytes_used(), "Network buffers that are taken.");
  page.Add("worker_network_memory_limit_bytes", heartbeat.network_bytes_limit(), "Their budget.");
  page.Add("worker_data_connections", heartbeat.data_connections(), "Open connections to other workers.");
  for (const v1::AttemptMetrics& attempt : heartbeat.attempts()) {
    for (const v1::TaskMetrics& task : attempt.tasks()) {
      page.SetLabels(fmt::format(R"({},pipeline="{}",vertex="{}",subtask="{}")",
                                 Label("job_id", attempt.attempt().job_id()), attempt.attempt().pipeline(),
                                 task.task().vertex(), task.task().subtask()));
      AddTask(task, page);
    }
  }
  return page.Finish();
}

}  // namespace weir
