#pragma once

#include <absl/time/time.h>

#include <string>
#include <string_view>

#include "common/base/clock.h"
#include "common/base/status.h"

namespace weir {

// Converts between instants and wall-clock times, both counted from 1970. Cheap to copy. It
// remembers the last offset that it used, so each thread needs its own copy.
class TimeZone {
 public:
  // UTC.
  TimeZone() = default;
  // "Asia/Tokyo", "UTC", "GMT+08:00", "+08:00", or "default" for the machine's.
  static StatusOr<TimeZone> Load(std::string_view name);

  bool is_utc() const { return zone_ == absl::UTCTimeZone(); }
  const absl::TimeZone& rules() const { return zone_; }

  // Seconds to add to the instant to get the wall clock.
  int64_t OffsetAtInstant(int64_t seconds) const {
    if (seconds < valid_from_ || seconds >= valid_until_) [[unlikely]]
      Remember(seconds);
    return offset_;
  }
  // Seconds to take from the wall clock to get the instant. As in Java, a repeated time is its
  // earlier instant, and a skipped time moves forward by the length of the gap.
  int64_t OffsetAtWallClock(int64_t seconds) const;

  // `per_second` gives the unit: 1000 for milliseconds.
  template <typename T>
  T ToWallClock(T instant, int64_t per_second) const {
    return instant + (T{OffsetAtInstant(static_cast<int64_t>(FloorDiv(instant, per_second)))} * per_second);
  }
  template <typename T>
  T ToInstant(T wall_clock, int64_t per_second) const {
    return wall_clock - (T{OffsetAtWallClock(static_cast<int64_t>(FloorDiv(wall_clock, per_second)))} * per_second);
  }

 private:
  void Remember(int64_t seconds) const;

  absl::TimeZone zone_;
  mutable int64_t valid_from_ = 0;
  mutable int64_t valid_until_ = 0;
  mutable int64_t offset_ = 0;
};

}  // namespace weir
