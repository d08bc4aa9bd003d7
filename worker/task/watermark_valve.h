#pragma once

#include <algorithm>
#include <vector>

#include "common/base/clock.h"
#include "worker/network/element.h"

namespace weir {

// Makes one watermark of those of a task's input channels.
class WatermarkValve {
 public:
  void AddChannel() { channels_.emplace_back(); }
  size_t size() const { return channels_.size(); }

  // The element has come over the channel. Rows or a watermark make an idle one active again.
  void Note(size_t number, const Element& element) {
    Channel& channel = channels_[number];
    switch (element.kind) {
      case Element::Kind::kRows: channel.idle = false; break;
      case Element::Kind::kWatermark: channel = {.watermark = element.watermark}; break;
      case Element::Kind::kIdle: channel.idle = true; break;
      case Element::Kind::kEnd: channel.ended = true; break;
      default: break;
    }
  }

  bool ended() const { return std::ranges::all_of(channels_, &Channel::ended); }
  bool idle() const { return !ended() && std::ranges::none_of(channels_, &Channel::active); }

  // The lowest of the active channels, or if there is none, the highest of the idle ones. So an end of
  // input is never taken for a time. It can fall when a channel wakes, which the caller ignores.
  Millis watermark() const {
    Millis lowest_active = kMaxTime;
    Millis highest_idle = kMinTime;
    for (const Channel& channel : channels_) {
      if (channel.active()) lowest_active = std::min(lowest_active, channel.watermark);
      if (channel.idle && !channel.ended) highest_idle = std::max(highest_idle, channel.watermark);
    }
    return idle() ? highest_idle : lowest_active;
  }

 private:
  struct Channel {
    bool active() const { return !idle && !ended; }

    Millis watermark = kMinTime;
    bool idle = false;
    bool ended = false;
  };

  std::vector<Channel> channels_;
};

}  // namespace weir
