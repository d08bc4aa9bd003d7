#include "worker/task/backpressure.h"

namespace weir {

Status Backpressure::AwaitRoom(OutputChannel& channel, size_t bytes) {
  const Stopwatch::Lap lap(stopwatch_);
  WEIR_ASSIGN_OR_RETURN(const bool has_room, channel.AwaitRoomOrHurry());
  if (has_room) return OkStatus();
  // A barrier is overdue, and the task can take it only once this step has ended.
  if (Overdraw(channel, bytes)) return OkStatus();
  return channel.AwaitRoom();
}

bool Backpressure::Overdraw(OutputChannel& channel, size_t bytes) {
  const NetworkConfig& config = pool_.config();
  overdrawn_.insert(&channel);
  overdraft_bytes_ += static_cast<int64_t>(std::max<size_t>(bytes, 1));
  while (overdraft_buffers_ * config.buffer_bytes < overdraft_bytes_) {
    if (overdraft_buffers_ >= config.max_overdraft_buffers || !pool_.TryOverdraw()) return false;
    ++overdraft_buffers_;
  }
  return true;
}

bool Backpressure::IsOverdrawn() {
  if (overdrawn_.empty()) return false;
  std::erase_if(overdrawn_, [&](OutputChannel* channel) { return channel->HasDrained(wake_); });
  if (!overdrawn_.empty()) return true;
  pool_.Return(std::exchange(overdraft_buffers_, 0));
  overdraft_bytes_ = 0;
  return false;
}

}  // namespace weir
