#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "common/base/clock.h"

namespace weir {

// What a topic's settings say of the messages that it takes and keeps.
struct TopicRules {
  static TopicRules From(const std::map<std::string, std::string>& settings);

  // If not, as this user may not describe the topic's settings, the rest rules nothing out.
  bool known = false;
  // Of a batch, after compression.
  size_t max_bytes = SIZE_MAX;
  // How far a timestamp may be from the broker's clock.
  Millis most_ahead = kMaxTime;
  Millis most_behind = kMaxTime;
  bool compacted = false;
};

}  // namespace weir
