#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "worker/network/element.h"

namespace weir {

// What the rows of a task's other channels wait for, once a watermark has come before them.
enum class Awaited : uint8_t {
  kNothing,
  // The first word of a source subtask, which tells whether it has anything to read and so a say in time.
  kFirstWord,
  // The same watermark, which all subtasks of its sender are sure to reach.
  kSameWatermark,
  // A lookup's first version, before which the receiver lets no watermark through.
  kFirstVersion,
};

// A task's watermark is the lowest of its channels', so a row that is late would count if another channel happened
// to be slow. This says how far a channel may be read, so that it is late whichever thread runs first.
// It belongs to a gate, whose lock guards it.
class ChannelOrder {
 public:
  void AddChannel(Awaited awaited) {
    channels_.push_back({.awaited = awaited, .limit = awaited == Awaited::kNothing ? kMaxTime : kMinTime});
  }

  // The element has been given to the task.
  void Note(size_t number, const Element& element) {
    Channel& channel = channels_[number];
    if (channel.awaited == Awaited::kNothing || element.is_barrier() || element.kind == Element::Kind::kRoused) return;
    if (channel.awaited == Awaited::kFirstVersion) {
      if (element.kind == Element::Kind::kVersionEnd) channel.limit = kMaxTime;
      return;
    }
    channel.watermark = std::max(channel.watermark, element.watermark);
    const bool goes_on = element.kind != Element::Kind::kIdle && element.kind != Element::Kind::kEnd;
    channel.limit = channel.awaited == Awaited::kSameWatermark && goes_on ? channel.watermark : kMaxTime;
  }

  // Finds the highest watermark behind which rows may be read. `is_blocked` tells the channels that cannot catch up.
  template <typename Predicate>
  void FindLimit(const Predicate& is_blocked) {
    Millis lowest = kMaxTime;
    for (size_t number = 0; number < channels_.size(); ++number) {
      if (!is_blocked(number)) lowest = std::min(lowest, channels_[number].limit);
    }
    if (std::exchange(limit_, lowest) != lowest) held_since_us_ = INT64_MAX;
  }

  // Whether the channel's next rows must wait, by the last limit. A sender that is stuck is not awaited for ever.
  bool Holds(size_t number) {
    constexpr int64_t kPatienceUs = 10'000'000;
    if (channels_[number].watermark <= limit_) return false;
    const int64_t now_us = SteadyMicros();
    held_since_us_ = std::min(held_since_us_, now_us);
    return now_us - held_since_us_ < kPatienceUs;
  }

 private:
  struct Channel {
    Awaited awaited;
    // What it lets the others pass.
    Millis limit;
    Millis watermark = kMinTime;
  };

  std::vector<Channel> channels_;
  Millis limit_ = kMinTime;
  int64_t held_since_us_ = INT64_MAX;
};

}  // namespace weir
