#include "worker/worker_metrics.h"

#include "common/net/reports/prometheus.h"

namespace weir {
namespace {

void AddTask(const v1::TaskMetrics& task, MetricsPage& page) {
  page.Add("task_elapsed_seconds_total", task.elapsed_us() / 1e6,
           "The task's age. It is busy unless idle or held back.");
  page.Add("task_idle_seconds_total", task.idle_us() / 1e6, "Time in which it had nothing to read.");
  page.Add("task_backpressured_seconds_total", task.backpressured_us() / 1e6, "Time in which it waited to send.");
  page.Add("task_buffered_bytes", task.buffered_bytes(), "Bytes of the rows that wait for it.");
  if (!task.operators().empty()) page.Add("task_rows_in_total", task.operators(0).rows_in(), "Rows that it has read.");
}

}  // namespace

std::string WorkerAsPrometheus(const v1::Heartbeat& heartbeat, int slots) {
  MetricsPage page;
  page.Add("worker_slots", slots, "Slots of this worker.");
  page.Add("worker_memory_bytes", heartbeat.memory_bytes_used(), "What jobs and their state hold.");
  page.Add("worker_memory_limit_bytes", heartbeat.memory_bytes_limit(), "The worker's whole budget.");
  page.Add("worker_state_memory_bytes", heartbeat.state_bytes_used(), "Keyed state in memory.");
  page.Add("worker_state_memory_limit_bytes", heartbeat.state_bytes_limit(), "Its budget.");
  page.Add("worker_network_memory_bytes", heartbeat.network_bytes_used(), "Network buffers that are taken.");
  page.Add("worker_network_memory_limit_bytes", heartbeat.network_bytes_limit(), "Their budget.");
  page.Add("worker_data_connections", heartbeat.data_connections(), "Open connections to other workers.");
  for (const v1::AttemptMetrics& attempt : heartbeat.attempts()) {
    page.SetLabels(
        {{"job_id", attempt.attempt().job_id()}, {"pipeline", std::to_string(attempt.attempt().pipeline())}});
    page.Add("worker_job_memory_bytes", attempt.memory_bytes(), "What a job holds here, besides its tables of state.");
    for (const v1::TaskMetrics& task : attempt.tasks()) {
      page.SetLabels({{"job_id", attempt.attempt().job_id()},
                      {"pipeline", std::to_string(attempt.attempt().pipeline())},
                      {"vertex", std::to_string(task.task().vertex())},
                      {"subtask", std::to_string(task.task().subtask())}});
      AddTask(task, page);
    }
  }
  return page.Finish();
}

}  // namespace weir
