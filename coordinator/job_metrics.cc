#include "coordinator/job_metrics.h"

#include <algorithm>

#include "common/data/vertices.h"

namespace weir {

namespace {

std::string NewsOf(const v1::TaskMetrics& task) {
  const auto digits = [](uint64_t count) { return std::string(count == 0 ? 0 : std::to_string(count).size(), '.'); };
  std::string news;
  for (const v1::OperatorMetrics& op : task.operators()) {
    news += digits(op.late_rows() + op.bad_rows() + op.shed_rows());
    if (!op.warnings().empty()) news += op.warnings().rbegin()->SerializeAsString();
  }
  return news;
}

}  // namespace

bool JobMetrics::Update(const v1::AttemptMetrics& metrics, bool over) {
  bool has_news = false;
  for (const v1::TaskMetrics& totals : metrics.tasks()) {
    Sample& sample = tasks_[{totals.task().vertex(), totals.task().subtask()}];
    if (totals.elapsed_us() < sample.totals.elapsed_us()) continue;
    const v1::TaskMetrics& before = over ? v1::TaskMetrics::default_instance() : sample.totals;
    if (const auto elapsed = static_cast<double>(totals.elapsed_us() - before.elapsed_us()); elapsed > 0) {
      const auto share = [&](uint64_t from, uint64_t to) {
        return std::clamp((static_cast<double>(to) - static_cast<double>(from)) / elapsed, 0.0, 1.0);
      };
      sample.backpressured = share(before.backpressured_us(), totals.backpressured_us());
      sample.busy = std::max(0.0, 1 - sample.backpressured - share(before.idle_us(), totals.idle_us()));
    }
    has_news |= NewsOf(totals) != NewsOf(sample.totals);
    sample.totals = totals;
  }
  return has_news;
}

void JobMetrics::Forget(const TaskSet& tasks) {
  for (const TaskKey& task : tasks) tasks_.erase(task);
}

JobLoad JobMetrics::Load(const v1::JobGraph& graph) const {
  JobLoad load;
  for (const auto& [key, sample] : tasks_) {
    if (std::cmp_greater_equal(key.first, graph.vertices_size())) continue;
    const v1::TaskMetrics& totals = sample.totals;
    JobLoad::Task& task = load.tasks.emplace_back();
    task.singleton = SubtasksOf(graph.vertices(key.first), UINT32_MAX) == 1;
    task.elapsed = static_cast<double>(totals.elapsed_us()) / 1e6;
    task.busy = task.elapsed - (static_cast<double>(totals.idle_us() + totals.backpressured_us()) / 1e6);
    for (const v1::OperatorMetrics& op : totals.operators()) {
      if (std::cmp_greater_equal(op.index(), graph.operators_size())) continue;
      const v1::Operator& spec = graph.operators(op.index());
      if (!spec.has_source() || spec.source().lookup() != v1::SourceSpec::NONE) continue;
      task.rows_read += static_cast<double>(op.rows_out());
      // Rows that were shed are load that the job did not carry.
      task.missed_rows += static_cast<double>(op.shed_rows());
      task.lag_rows += static_cast<double>(op.lag_rows());
    }
  }
  return load;
}

uint64_t JobMetrics::StateMemoryBytes() const {
  uint64_t bytes = 0;
  for (const auto& [task, sample] : tasks_) {
    for (const v1::OperatorMetrics& op : sample.totals.operators()) bytes += op.state_memory_bytes();
  }
  return bytes;
}

void JobMetrics::Describe(const v1::JobGraph& graph, v1::JobStatus& status) const {
  status.clear_operators();
  for (const v1::Operator& op : graph.operators()) {
    v1::OperatorStatus& sum = *status.add_operators();
    sum.set_uid(op.uid());
    sum.set_name(op.name());
    sum.set_vertex(op.vertex());
    sum.set_set_aside_path(op.set_aside_path());
    sum.set_parallelism(SubtasksOf(graph.vertices(op.vertex()), status.parallelism()));
  }
  for (const auto& [task, sample] : tasks_) {
    for (const v1::OperatorMetrics& part : sample.totals.operators()) {
      if (std::cmp_greater_equal(part.index(), status.operators_size())) continue;
      v1::OperatorStatus& sum = *status.mutable_operators(part.index());
      sum.set_rows_in(sum.rows_in() + part.rows_in());
      sum.set_rows_out(sum.rows_out() + part.rows_out());
      sum.set_late_rows(sum.late_rows() + part.late_rows());
      sum.set_bad_rows(sum.bad_rows() + part.bad_rows());
      sum.set_shed_rows(sum.shed_rows() + part.shed_rows());
      if (part.has_lag_rows()) sum.set_lag_rows(sum.lag_rows() + part.lag_rows());
      sum.set_state_memory_bytes(sum.state_memory_bytes() + part.state_memory_bytes());
      sum.mutable_warnings()->MergeFrom(part.warnings());
      sum.set_backpressured(std::max(sum.backpressured(), sample.backpressured));
      sum.set_busy(std::max(sum.busy(), sample.busy));
      if (part.has_watermark() && (!sum.has_watermark() || part.watermark() < sum.watermark())) {
        sum.set_watermark(part.watermark());
      }
    }
  }
}

}  // namespace weir
