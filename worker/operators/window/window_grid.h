// Where windows begin and end. Their times are in milliseconds: on the wall clock, but instants for sessions,
// whose gaps no change of the clock may stretch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "worker/operators/operator.h"

namespace weir {

// Reads event or processing time, in the zone that the windows follow.
class WindowClock {
 public:
  static StatusOr<WindowClock> Make(const OperatorContext& context, const v1::Window& window);

  bool is_processing_time() const { return !time_column_; }
  Status TimesOf(const Batch& batch, std::vector<Millis>& times);
  // No row gets a processing time before this instant any more.
  void Reach(Millis now) { now_ = std::max(now_, now); }
  // The latest wall-clock time that no instant after `instant` shows. Windows up to it are complete.
  Millis PassedAt(Millis instant) const;
  // The instant at which processing time will have passed `time`.
  Millis WhenPassed(Millis time) const;

  // The latest watermark, up to this one, that leaves the window_time of each open window ahead of it. In an hour
  // that repeats, that time is in the first pass, though the window closes in the second.
  Millis BeforeOpenWindows(Millis watermark) const;

  // window_start, window_end and window_time.
  void AppendFields(std::vector<Field>& fields) const;
  void AppendColumns(std::span<const Millis> starts, std::span<const Millis> ends, Batch& batch) const;

 private:
  std::optional<uint32_t> time_column_;
  Type time_type_;
  // The zone of its times, and that in which window_start and window_end show them.
  TimeZone zone_;
  TimeZone shown_zone_;
  // Processing time never goes back.
  Millis now_ = kMinTime;
};

// TUMBLE, HOP or CUMULATE. Each window is made of whole slices.
class WindowGrid {
 public:
  static StatusOr<WindowGrid> Make(const OperatorContext& context, const v1::Window& window);

  WindowClock& clock() { return clock_; }
  const WindowClock& clock() const { return clock_; }
  bool cumulates() const { return cumulates_; }
  Millis size() const { return size_; }
  // From one window's end to the next.
  Millis step() const { return step_; }
  Millis slice_width() const { return slice_width_; }
  bool tumbles() const { return step_ == size_; }

  Millis SliceStart(Millis time) const { return Floor(time, slice_width_); }
  // The windows of `time` end at each step from FirstEnd to LastEnd. Between two short windows of HOP, there is none.
  Millis LastEnd(Millis time) const { return Floor(time, cumulates_ ? size_ : step_) + size_; }
  Millis FirstEnd(Millis time) const { return time + step_ - FloorMod(time - offset_ - size_, step_); }
  // The earliest time that is in just the same windows.
  Millis FirstAlike(Millis time) const { return std::max(FirstEnd(time) - step_, LastEnd(time) - size_); }
  Millis StartOf(Millis end) const { return cumulates_ ? Floor(end - 1, size_) : end - size_; }

 private:
  Millis Floor(Millis time, Millis width) const { return time - FloorMod(time - offset_, width); }

  WindowClock clock_;
  bool cumulates_ = false;
  Millis size_ = 1;
  Millis step_ = 1;
  Millis slice_width_ = 1;
  Millis offset_ = 0;
};

// Keeps sums of times and lengths of windows far from overflow.
inline constexpr Millis kLongestWindow = Millis{1} << 50;

}  // namespace weir
