#pragma once

#include <algorithm>
#include <vector>

#include "common/base/clock.h"
#include "worker/network/element.h"

namespace weir {

// Makes one watermark of those of a task's input channels.
class WatermarkValve {
 public:
  // `input` is that of the task's first operator which the channel feeds.
  void AddChannel(size_t input) {
    channels_.push_back({.input = input});
    rousings_.resize(std::max(rousings_.size(), input + 1));
  }
  size_t size() const { return channels_.size(); }

  // The element has come over the channel.
  void Note(size_t number, const Element& element) {
    Channel& channel = channels_[number];
    switch (element.kind) {
      case Element::Kind::kRows: channel.idle = false; break;
      case Element::Kind::kWatermark:
        channel.idle = false;
        channel.watermark = element.watermark;
        break;
      case Element::Kind::kRoused:
        channel.idle = false;
        rousings_[channel.input] = std::max(rousings_[channel.input], ++channel.rousings);
        break;
      case Element::Kind::kIdle: channel.idle = true; break;
      case Element::Kind::kEnd: channel.ended = true; break;
      default: break;
    }
  }

  bool ended() const { return std::ranges::all_of(channels_, &Channel::ended); }
  bool idle() const {
    return !ended() && std::ranges::none_of(channels_, [&](const Channel& channel) { return IsActive(channel); });
  }
  size_t active_count() const {
    return std::ranges::count_if(channels_, [&](const Channel& channel) { return IsActive(channel); });
  }

  // The lowest of the active channels, or if there is none, the highest of the idle ones. So an end of
  // input is never taken for a time. It can fall when a channel wakes, which the caller ignores.
  Millis watermark() const {
    Millis lowest_active = kMaxTime;
    Millis highest_idle = kMinTime;
    for (const Channel& channel : channels_) {
      if (IsActive(channel)) lowest_active = std::min(lowest_active, channel.watermark);
      if (channel.idle && !channel.ended) highest_idle = std::max(highest_idle, channel.watermark);
    }
    return idle() ? highest_idle : lowest_active;
  }

 private:
  struct Channel {
    size_t input = 0;
    Millis watermark = kMinTime;
    uint64_t rousings = 0;
    bool idle = false;
    bool ended = false;
  };

  // Once one channel of an input is roused, what the others have said of being idle is stale until they are too.
  bool IsActive(const Channel& channel) const {
    return !channel.ended && (!channel.idle || channel.rousings < rousings_[channel.input]);
  }

  std::vector<Channel> channels_;
  // For each input, the most that any of its channels has had.
  std::vector<uint64_t> rousings_;
};

}  // namespace weir
