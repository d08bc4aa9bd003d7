// The last minutes of each job, so that a chart has a past when its page is opened.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// Thread-safe.
class Timeline {
 public:
  static constexpr Millis kInterval = 2000;

  // Forgets the jobs that are not among these.
  void Record(Millis now, std::span<const v1::JobStatus> jobs);
  // An array of points, oldest first.
  std::string AsJson(const std::string& job_id) const;

 private:
  struct Point {
    Millis at = 0;
    double rows_read_per_second = 0;
    double rows_written_per_second = 0;
    std::optional<Millis> watermark_lag;
    uint64_t state_memory_bytes = 0;
    uint64_t state_disk_bytes = 0;
  };

  static Point PointOf(Millis now, const v1::JobStatus& job);

  mutable Mutex mutex_;
  std::map<std::string, std::deque<Point>> jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
