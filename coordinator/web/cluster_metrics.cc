#include "coordinator/web/cluster_metrics.h"

#include <algorithm>

#include "common/net/reports/prometheus.h"
#include "coordinator/diagnosis/job_metrics.h"
#include "coordinator/diagnosis/job_totals.h"

namespace weir {
namespace {

// `counts` are an OperatorMetrics or an OperatorStatus.
template <typename Counts>
void AddCounters(const Counts& counts, MetricsPage& page) {
  page.Add("operator_rows_in_total", counts.rows_in(), "Rows that came in.");
  page.Add("operator_rows_out_total", counts.rows_out(), "Rows that went out.");
  page.Add("operator_in_bytes_total", counts.bytes_in(), "Bytes of the rows that came in, by a sample.");
  page.Add("operator_out_bytes_total", counts.bytes_out(), "Bytes of the rows that went out, by a sample.");
  page.Add("operator_late_rows_total", counts.late_rows(), "Rows that came too late, whether dropped or kept.");
  page.Add("operator_bad_rows_total", counts.bad_rows(), "Bad rows or fields, whether dropped or kept.");
  page.Add("operator_shed_rows_total", counts.shed_rows(), "Rows that a source skipped to catch up.");
  page.Add("operator_dropped_rows_total", counts.dropped_rows(), "Late, bad and shed rows that are lost.");
}

void AddLoad(const v1::OperatorStatus& op, MetricsPage& page) {
  page.Add("operator_busy_ratio", op.busy(), "Share of time that its busiest task is busy.");
  page.Add("operator_idle_ratio", op.idle(), "Share of time that its least idle task is idle.");
  page.Add("operator_backpressured_ratio", op.backpressured(), "Share of time that its worst task waits to send.");
  page.Add("operator_buffered_bytes", op.buffered_bytes(), "Bytes of the rows that wait for its tasks.");
}

void AddOperator(const v1::JobStatus& job, const v1::OperatorStatus& op, MetricsPage& page) {
  // Prometheus would take a counter that steps back for one that has begun anew, and count all its rows again.
  if (!job.tally().behind()) {
    const auto entry = job.tally().operators().find(op.uid());
    entry != job.tally().operators().end() ? AddCounters(entry->second.highest(), page) : AddCounters(op, page);
  }
  AddLoad(Runs(job) ? op : v1::OperatorStatus::default_instance(), page);
  page.Add("operator_state_entries", op.state_entries(), "Entries of keyed state, estimated once it has spilled.");
  page.Add("operator_state_memory_bytes", op.state_memory_bytes(), "Keyed state in memory.");
  page.Add("operator_state_disk_bytes", op.state_disk_bytes(), "Keyed state on disk.");
  if (op.has_lag_rows()) page.Add("operator_lag_rows", op.lag_rows(), "Rows that wait for a source to read them.");
  if (!op.has_watermark_lag_ms()) return;
  page.Add("operator_watermark_timestamp_seconds", op.watermark() / 1e3, "The lowest watermark of its subtasks.");
  page.Add("operator_watermark_lag_seconds", op.watermark_lag_ms() / 1e3, "The clock less that watermark.");
}

void AddJob(const v1::JobStatus& job, MetricsPage& page) {
  // Prometheus keeps the label "job" for itself.
  const auto set_labels = [&](MetricsPage::Labels labels) {
    labels.insert(labels.begin(), {{"job_id", job.id()}, {"job_name", job.name()}});
    page.SetLabels(labels);
  };
  set_labels({});
  page.Add("job_running", job.state() == v1::JobStatus::RUNNING, "Whether the job is RUNNING.");
  page.Add("job_parallelism", job.parallelism(), "Its slots.");
  page.Add("job_restarts_total", job.restarts(), "Its restarts after failures.");
  if (!job.tally().behind())
    page.Add("job_rows_read_total", std::max(job.rows_read(), MostRowsRead(job.tally())),
             "Rows that its sources gave.");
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
    set_labels({{"kind", v1::Finding::Kind_Name(kind)}});
    page.Add("job_findings", std::ranges::count(job.findings(), kind, &v1::Finding::kind), "What is wrong, by kind.");
  }
  for (const v1::OperatorStatus& op : job.operators()) {
    set_labels({{"operator", op.name()}, {"operator_uid", op.uid()}});
    AddOperator(job, op, page);
  }
}

// A failure calls for someone until the job is resumed, or a later one has taken its name.
bool HasSeries(const v1::JobStatus& job, std::span<const v1::JobStatus> jobs) {
  const auto replaces = [&](const v1::JobStatus& other) {
    return &other != &job && other.name() == job.name() && other.submitted_at_ms() >= job.ended_at_ms();
  };
  return !job.ended() || (job.state() == v1::JobStatus::FAILED && std::ranges::none_of(jobs, replaces));
}

}  // namespace

std::string ClusterAsPrometheus(bool leads, std::span<const v1::JobStatus> jobs,
                                const v1::ListWorkersResponse& workers) {
  MetricsPage page;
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
    page.SetLabels({{"state", v1::JobStatus::State_Name(state)}});
    page.Add("jobs", std::ranges::count(jobs, state, &v1::JobStatus::state), "Jobs that the coordinator remembers.");
  }
  for (const v1::JobStatus& job : jobs) {
    if (HasSeries(job, jobs)) AddJob(job, page);
  }
  return page.Finish();
}

}  // namespace weir
