// A worker's `network.memory`.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "common/base/options/options.h"
#include "common/base/status.h"

namespace weir {

struct NetworkConfig {
  static NetworkConfig From(const Options& options);

  bool debloats() const { return debloat_target_us != 0; }

  int64_t memory_bytes = 0;
  int64_t buffer_bytes = 0;
  // What a job may lower that to, if memory is short or it has many channels. 0 if it may not.
  int64_t least_buffer_bytes = 0;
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
  explicit BufferPool(const NetworkConfig& config) : BufferPool(config, std::make_shared<Usage>()) {}
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool() { Return(reserved_); }

  const NetworkConfig& config() const { return config_; }

  // A pool for one deployment, in the same memory. While it lasts it holds `count` buffers, without which channels
  // could deadlock. Its buffers are smaller if these would leave little room. The error names the option to raise.
  StatusOr<std::unique_ptr<BufferPool>> Reserve(int64_t count);
  // For buffers that only add speed. They stop at half the memory, so that the next job can reserve.
  bool TryBorrow() { return TryTake(1, config_.memory_bytes / 2); }
  // For buffers that let a task get to an overdue barrier. They are needed when all others are taken.
  bool TryOverdraw() { return TryTake(1, config_.memory_bytes * 3 / 4); }
  void Return(int64_t count) { usage_->used -= count * config_.buffer_bytes; }

  // Of all pools in this memory.
  int64_t used_bytes() const { return usage_->used; }
  int64_t peak_bytes() const { return usage_->peak; }

 private:
  struct Usage {
    std::atomic<int64_t> used = 0;
    std::atomic<int64_t> peak = 0;
  };

  BufferPool(const NetworkConfig& config, std::shared_ptr<Usage> usage) : config_(config), usage_(std::move(usage)) {}

  bool TryTake(int64_t count, int64_t ceiling_bytes);

  const NetworkConfig config_;
  const std::shared_ptr<Usage> usage_;
  int64_t reserved_ = 0;
};

}  // namespace weir
