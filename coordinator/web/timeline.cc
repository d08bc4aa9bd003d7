#include "coordinator/web/timeline.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "common/base/json.h"

namespace weir {

Timeline::Point Timeline::PointOf(Millis now, const v1::JobStatus& job) {
  Point point{.at = now, .rows_read_per_second = job.rows_read_per_second()};
  std::vector<bool> feeds_another(job.operators_size());
  for (int index = job.operators_size(); index-- > 0;) {
    const v1::OperatorStatus& op = job.operators(index);
    for (const v1::OperatorStatus::Input& input : op.inputs()) feeds_another[input.from()] = true;
    if (!feeds_another[index]) point.rows_written_per_second += op.rows_in_per_second();
    if (op.has_watermark_lag_ms())
      point.watermark_lag = std::max(op.watermark_lag_ms(), point.watermark_lag.value_or(kMinTime));
    point.state_memory_bytes += op.state_memory_bytes();
    point.state_disk_bytes += op.state_disk_bytes();
  }
  return point;
}

void Timeline::Record(Millis now, std::span<const v1::JobStatus> jobs) {
  constexpr size_t kPointsKept = 600'000 / kInterval;
  const MutexLock lock(mutex_);
  std::map<std::string, std::deque<Point>> kept;
  for (const v1::JobStatus& job : jobs) {
    std::deque<Point>& points = kept[job.id()] = std::move(jobs_[job.id()]);
    if (job.ended()) continue;
    if (points.size() == kPointsKept) points.pop_front();
    points.push_back(PointOf(now, job));
  }
  jobs_ = std::move(kept);
}

std::string Timeline::AsJson(const std::string& job_id) const {
  const MutexLock lock(mutex_);
  const auto found = jobs_.find(job_id);
  if (found == jobs_.end()) return "[]";
  const auto point_object = [](const Point& point) -> Json {
    return {{"at_ms", point.at},
            {"rows_read_per_second", JsonFraction(point.rows_read_per_second)},
            {"rows_written_per_second", JsonFraction(point.rows_written_per_second)},
            {"watermark_lag_ms", point.watermark_lag ? Json(*point.watermark_lag) : Json()},
            {"state_memory_bytes", point.state_memory_bytes},
            {"state_disk_bytes", point.state_disk_bytes}};
  };
  return DumpJson(JsonArrayOf(found->second, point_object));
}

}  // namespace weir
