// Standard input, read so that a wait can be interrupted.
#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "common/base/clock.h"

namespace weir {

class Keyboard {
 public:
  // Nothing after `patience`, once `stop` is requested, or at the end of the input.
  std::optional<char> Next(const std::stop_token& stop, Millis patience = kMaxTime);
  bool ended() const { return ended_; }

 private:
  std::string buffer_;
  size_t taken_ = 0;
  bool ended_ = false;
};

}  // namespace weir
