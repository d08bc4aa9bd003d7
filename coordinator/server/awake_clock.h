#pragma once

#include <algorithm>

#include "common/base/clock.h"

namespace weir {

// A clock that nearly stands still while its process is paused, so that a coordinator which wakes up
// does not blame others for the silence. It keeps true time if it is read every period().
class AwakeClock {
 public:
  // A pause of any length counts for at most `longest_step`.
  AwakeClock(Millis longest_step, Millis steady) : longest_step_(std::max<Millis>(longest_step, 2)), last_(steady) {}

  Millis Read(Millis steady) {
    now_ += std::min(steady - last_, longest_step_);
    last_ = steady;
    return now_;
  }
  Millis period() const { return longest_step_ / 2; }

 private:
  Millis longest_step_;
  Millis last_;
  Millis now_ = 0;
};

}  // namespace weir
