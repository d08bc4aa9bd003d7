// Chooses a job's parallelism from how busy its tasks are and how far its sources lag.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.h"

namespace weir {

struct ScalingConfig {
  enum class Mode : uint8_t { kFixed, kReactive, kAutoscaled };

  Mode mode = Mode::kFixed;
  uint32_t least = 1;
  uint32_t most = 1;
  // The wait for further workers, before slots that have come are taken.
  Millis slot_stabilization = 0;

  double target = 0.7;
  double boundary = 0.2;
  Millis window = 1;
  Millis stabilization = 0;
  Millis catch_up = 0;
  Millis scale_down_interval = 0;
};

// Totals since the tasks began. Times are in seconds.
struct JobLoad {
  struct Task {
    bool singleton = false;
    double elapsed = 0;
    double busy = 0;
    // Of its source, if it has one.
    double rows_read = 0;
    double missed_rows = 0;
    double lag_rows = 0;
  };
  std::vector<Task> tasks;
};

class Autoscaler {
 public:
  struct Decision {
    uint32_t parallelism = 1;
    std::string reason;
  };

  explicit Autoscaler(const ScalingConfig& config) : config_(config) {}

  // Tasks have started, so totals begin anew.
  void Restart(Millis now);
  // When Observe should be called.
  Millis due() const { return due_; }
  // `available` is the most slots that the job could have.
  std::optional<Decision> Observe(Millis now, JobLoad load, uint32_t parallelism, uint32_t available);

 private:
  // Over one window. Rates are in rows a second.
  struct Measure {
    double busy = 0;
    double rate = 0;
    // What would keep the lag from growing, and work it off in time.
    double demand = 0;
    double lag_rows = 0;
  };
  struct Memory {
    Millis at = 0;
    uint32_t parallelism = 1;
    double rate = 0;
  };

  Measure MeasureWindow() const;
  void NoteSaturation(const Memory& limit);
  // How many subtasks the demand would keep busy all the time.
  double WorkOf(const Measure& measure, uint32_t parallelism, Millis now);
  bool LastScaleUpWasInVain(const Measure& measure, uint32_t parallelism, Millis now) const;

  ScalingConfig config_;
  Millis due_ = kMaxTime;
  std::deque<JobLoad> samples_;
  // Since when fewer subtasks would do, and the most that were needed meanwhile.
  std::optional<Millis> low_since_;
  int samples_while_low_ = 0;
  uint32_t needed_while_low_ = 0;
  // When the job last ran at its limit, and what it did before it was last scaled up.
  std::optional<Memory> saturated_;
  std::optional<Memory> before_scale_up_;
  // Since it last ran at its limit.
  bool scaled_down_ = false;
};

}  // namespace weir
