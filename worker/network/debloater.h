#pragma once

#include <atomic>
#include <cstdint>
#include <deque>

#include "worker/network/buffer_pool.h"

namespace weir {

// How much of a backlog a task takes at once.
enum class Steps : uint8_t {
  // It stays in the processor's cache.
  kShort,
  // For state on disk, where the keys of one step share the passes over filters and pages.
  kLong,
};

// Chooses how much senders put into a buffer, so that a task gets through all that waits for it in
// about the target time. Buffers start small and at most double with each sample, as a sink can look
// fast until its own buffers are full.
class Debloater {
 public:
  explicit Debloater(const NetworkConfig& config);

  // Before anything is known of the receiver.
  static uint32_t StartingBytes(const NetworkConfig& config);

  // Thread-safe.
  uint32_t buffer_bytes() const { return buffer_bytes_.load(std::memory_order_relaxed); }
  // The most that the task should take in one step, so that it soon comes back for a barrier.
  size_t step_bytes(size_t channels, Steps steps) const;

  // The task has spent `busy_us` on `bytes` from its `channels`. For one thread at a time.
  void Count(size_t bytes, int64_t busy_us, size_t channels);

 private:
  struct Sample {
    int64_t bytes = 0;
    int64_t busy_us = 0;
  };

  // On both ends of the channels.
  int64_t BufferCount(size_t channels) const;
  void Remember(Sample sample);

  const NetworkConfig& config_;
  std::atomic<uint32_t> buffer_bytes_;
  Sample current_;
  std::deque<Sample> samples_;
  Sample total_;
};

}  // namespace weir
