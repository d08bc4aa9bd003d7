#include "coordinator/web/timeline.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "common/base/json.h"

namespace weir {
namespace {

using Laggard = v1::OperatorMetrics::Laggard;

constexpr Millis kSpan = 600'000;
// Every split is quiet for a moment as it is opened.
constexpr Millis kLeastStall = 2000;

// The split that is furthest behind, or null if none holds time back.
const Laggard* LaggardOf(const v1::OperatorStatus& source) {
  const auto time_of = [](const Laggard& split) { return split.has_watermark() ? split.watermark() : kMinTime; };
  const Laggard* last = nullptr;
  for (const v1::SubtaskStatus& subtask : source.subtasks()) {
    const Laggard& own = subtask.totals().laggard();
    if (subtask.totals().has_laggard() && (last == nullptr || time_of(own) < time_of(*last))) last = &own;
  }
  return last;
}

bool AwaitsFirstRow(const v1::SubtaskStatus& subtask) {
  const v1::OperatorMetrics& totals = subtask.totals();
  return totals.has_laggard() && !totals.laggard().has_watermark() && !totals.has_watermark();
}

bool IsBlamedForStall(const v1::OperatorStatus& op, const v1::JobStatus& job) {
  return std::ranges::any_of(job.findings(), [&](const v1::Finding& finding) {
    return finding.kind() == v1::Finding::WATERMARK_STALLED && finding.operator_uid() == op.uid();
  });
}

void MeasureEventTime(const v1::JobStatus& job, Timeline::Point& point) {
  bool unbounded = false;
  for (const v1::OperatorStatus& op : job.operators()) {
    if (op.has_watermark_lag_ms())
      point.watermark_lag = std::max(op.watermark_lag_ms(), point.watermark_lag.value_or(kMinTime));
    unbounded |= std::ranges::any_of(op.subtasks(), AwaitsFirstRow);
    const Laggard* laggard = LaggardOf(op);
    if (laggard == nullptr || laggard->quiet_ms() < kLeastStall) continue;
    if (!laggard->has_watermark() || IsBlamedForStall(op, job))
      point.stalled_for = std::max(laggard->quiet_ms(), point.stalled_for.value_or(0));
  }
  if (unbounded) point.watermark_lag.reset();
}

Json PointObject(const Timeline::Point& point) {
  const auto time_or_null = [](std::optional<Millis> time) { return time ? Json(*time) : Json(); };
  return {{"at_ms", point.at},
          {"rows_read_per_second", JsonFraction(point.rows_read_per_second)},
          {"rows_written_per_second", JsonFraction(point.rows_written_per_second)},
          {"has_event_time", point.has_event_time},
          {"watermark_lag_ms", time_or_null(point.watermark_lag)},
          {"stalled_for_ms", time_or_null(point.stalled_for)},
          {"state_memory_bytes", point.state_memory_bytes},
          {"state_disk_bytes", point.state_disk_bytes}};
}

}  // namespace

Timeline::Point Timeline::Point::Of(Millis now, const v1::JobGraph& graph, const v1::JobStatus& job) {
  Point point{.at = now, .rows_read_per_second = job.rows_read_per_second()};
  std::vector<bool> feeds_another(job.operators_size());
  for (int index = job.operators_size(); index-- > 0;) {
    const v1::OperatorStatus& op = job.operators(index);
    for (const v1::OperatorStatus::Input& input : op.inputs()) feeds_another[input.from()] = true;
    if (!feeds_another[index]) point.rows_written_per_second += op.rows_in_per_second();
    point.state_memory_bytes += op.state_memory_bytes();
    point.state_disk_bytes += op.state_disk_bytes();
  }
  point.has_event_time = std::ranges::any_of(graph.operators(), [](const v1::Operator& op) {
    return op.source().has_watermark() || op.user().owns_watermarks();
  });
  if (point.has_event_time) MeasureEventTime(job, point);
  return point;
}

void Timeline::Record(const Latest& latest) {
  const MutexLock lock(mutex_);
  std::erase_if(jobs_, [&](const auto& job) { return !latest.contains(job.first); });
  for (const auto& [id, point] : latest) {
    if (!point) continue;
    std::deque<Point>& points = jobs_[id];
    // Times must rise, also after the clock has been set back.
    while (!points.empty() && points.back().at >= point->at) points.pop_back();
    points.push_back(*point);
    while (points.front().at < point->at - kSpan) points.pop_front();
  }
}

std::string Timeline::AsJson(const std::string& job_id) const {
  const MutexLock lock(mutex_);
  const auto found = jobs_.find(job_id);
  return found == jobs_.end() ? "[]" : DumpJson(JsonArrayOf(found->second, PointObject));
}

}  // namespace weir
