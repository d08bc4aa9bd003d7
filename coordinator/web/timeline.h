// The last minutes of each job, so that a chart has a past when its page is opened.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// Thread-safe.
class Timeline {
 public:
  static constexpr Millis kInterval = 2000;

  struct Point {
    // `job` describes `graph`.
    static Point Of(Millis now, const v1::JobGraph& graph, const v1::JobStatus& job);

    Millis at = 0;
    double rows_read_per_second = 0;
    double rows_written_per_second = 0;
    bool has_event_time = false;
    // Absent while a split that has given no row keeps event time from beginning, as the lag then has no bound.
    std::optional<Millis> watermark_lag;
    // How long such a split has been quiet, or one that a finding blames.
    std::optional<Millis> stalled_for;
    uint64_t state_memory_bytes = 0;
    uint64_t state_disk_bytes = 0;
  };
  // By the job's id. One that has ended has no new point, and keeps those that it has.
  using Latest = std::map<std::string, std::optional<Point>>;

  // Forgets the jobs that are not among these.
  void Record(const Latest& latest);
  // An array of points, oldest first.
  std::string AsJson(const std::string& job_id) const;

 private:
  mutable Mutex mutex_;
  std::map<std::string, std::deque<Point>> jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
