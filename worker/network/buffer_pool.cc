#include "worker/network/buffer_pool.h"

#include <algorithm>

#include "common/base/options/option_list.h"
#include "worker/memory/memory_budget.h"

namespace weir {

NetworkConfig NetworkConfig::From(const Options& options) {
  const auto count = [&](const OptionSpec& option) { return static_cast<uint32_t>(options.Integer(option)); };
  return {.memory_bytes = MemoryBudget::From(options).network,
          .buffer_bytes = options.Integer(opt::kBufferSize),
          .least_buffer_bytes = options.Has(opt::kBufferSize) ? 0 : 4 << 10,
          .buffers_per_channel = count(opt::kBuffersPerChannel),
          .floating_buffers_per_gate = count(opt::kFloatingBuffersPerGate),
          .max_buffers_per_channel = count(opt::kMaxBuffersPerChannel),
          .max_overdraft_buffers = count(opt::kMaxOverdraftBuffers),
          .debloat_target_us = options.Switch(opt::kDebloat) ? options.Integer(opt::kDebloatTarget) * 1000 : 0,
          .debloat_period_us = options.Integer(opt::kDebloatPeriod) * 1000,
          .debloat_samples = count(opt::kDebloatSamples)};
}

StatusOr<std::unique_ptr<BufferPool>> BufferPool::Reserve(int64_t count) {
  // Larger buffers mean larger batches and fewer wake-ups. But even a narrow job borrows dozens, and others follow it.
  constexpr int64_t kLeastParts = 256;
  // With a quarter of what is free, as many again can be borrowed.
  const int64_t parts = std::max(4 * count, kLeastParts);
  const int64_t free_bytes = config_.memory_bytes - used_bytes();
  NetworkConfig config = config_;
  if (config.least_buffer_bytes != 0)
    config.buffer_bytes = std::clamp(free_bytes / parts, config.least_buffer_bytes, config.buffer_bytes);
  std::unique_ptr<BufferPool> share(new BufferPool(config, usage_));
  if (!share->TryTake(count, config.memory_bytes)) {
    return FailedPrecondition(
        "the job needs {} network buffers of {} bytes on this worker, and {} of {} are free; raise {}, or lower {} or "
        "the parallelism",
        count, config.buffer_bytes, free_bytes / config.buffer_bytes, config.memory_bytes / config.buffer_bytes,
        opt::kNetworkMemory.key, opt::kBufferSize.key);
  }
  share->reserved_ = count;
  return share;
}

bool BufferPool::TryTake(int64_t count, int64_t ceiling_bytes) {
  const int64_t bytes = count * config_.buffer_bytes;
  int64_t used = usage_->used;
  do {
    if (used + bytes > ceiling_bytes) return false;
  } while (!usage_->used.compare_exchange_weak(used, used + bytes));
  int64_t peak = usage_->peak;
  while (peak < used + bytes && !usage_->peak.compare_exchange_weak(peak, used + bytes)) {
  }
  return true;
}

}  // namespace weir
