// A worker's `network.memory`.
#pragma once

#include <atomic>
#include <cstdint>

#include "common/base/options/options.h"
#include "common/base/status.h"

namespace weir {

struct NetworkConfig {
  static NetworkConfig From(const Options& options);

  bool debloats() const { return debloat_target_us != 0; }

  int64_t memory_bytes = 0;
  int64_t buffer_bytes = 0;
  uint32_t buffers_per_channel = 0;
  uint32_t floating_buffers_per_gate = 0;
  uint32_t max_buffers_per_channel = 0;
  uint32_t max_overdraft_buffers = 0;
  // 0 keeps buffers at their full size.
  int64_t debloat_target_us = 0;
  int64_t debloat_period_us = 0;
  uint32_t debloat_samples = 0;
};

// Counts buffers, each of which is the right to hold one batch of at most `buffer_bytes`. Thread-safe.
class BufferPool {
 public:
  explicit BufferPool(const NetworkConfig& config)
      : config_(config), capacity_(config.memory_bytes / config.buffer_bytes) {}

  const NetworkConfig& config() const { return config_; }

  // For the buffers without which channels could deadlock. The error names the option to raise.
  Status Reserve(int64_t count);
  // For buffers that only add speed. They stop at half the pool, so that the next job can reserve.
  bool TryBorrow() { return TryTake(1, capacity_ / 2); }
  // For buffers that let a task get to an overdue barrier. They are needed when all others are taken.
  bool TryOverdraw() { return TryTake(1, capacity_ * 3 / 4); }
  void Return(int64_t count) { used_ -= count; }

  int64_t used_bytes() const { return used_ * config_.buffer_bytes; }
  int64_t peak_bytes() const { return peak_ * config_.buffer_bytes; }

 private:
  bool TryTake(int64_t count, int64_t ceiling);

  const NetworkConfig config_;
  const int64_t capacity_;
  std::atomic<int64_t> used_ = 0;
  std::atomic<int64_t> peak_ = 0;
};

}  // namespace weir
