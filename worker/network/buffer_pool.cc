#include "worker/network/buffer_pool.h"

#include "common/base/options/option_list.h"
#include "worker/memory/memory_budget.h"

namespace weir {

NetworkConfig NetworkConfig::From(const Options& options) {
  const auto count = [&](const OptionSpec& option) { return static_cast<uint32_t>(options.Integer(option)); };
  const int64_t memory = MemoryBudget::From(options).network;
  // Larger buffers mean larger batches and fewer wake-ups, but a wide job needs thousands of them.
  const int64_t fitting = std::clamp<int64_t>(memory / 4096, 16 << 10, 256 << 10);
  return {.memory_bytes = memory,
          .buffer_bytes = options.Has(opt::kBufferSize) ? options.Integer(opt::kBufferSize) : fitting,
          .buffers_per_channel = count(opt::kBuffersPerChannel),
          .floating_buffers_per_gate = count(opt::kFloatingBuffersPerGate),
          .max_buffers_per_channel = count(opt::kMaxBuffersPerChannel),
          .max_overdraft_buffers = count(opt::kMaxOverdraftBuffers),
          .debloat_target_us = options.Switch(opt::kDebloat) ? options.Integer(opt::kDebloatTarget) * 1000 : 0,
          .debloat_period_us = options.Integer(opt::kDebloatPeriod) * 1000,
          .debloat_samples = count(opt::kDebloatSamples)};
}

Status BufferPool::Reserve(int64_t count) {
  if (TryTake(count, capacity_)) return OkStatus();
  return FailedPrecondition(
      "the job needs {} network buffers of {} bytes on this worker, and {} of {} are free; raise {}, or lower {} or "
      "the parallelism",
      count, config_.buffer_bytes, capacity_ - used_, capacity_, opt::kNetworkMemory.key, opt::kBufferSize.key);
}

bool BufferPool::TryTake(int64_t count, int64_t ceiling) {
  int64_t used = used_;
  do {
    if (used + count > ceiling) return false;
  } while (!used_.compare_exchange_weak(used, used + count));
  int64_t peak = peak_;
  while (peak < used + count && !peak_.compare_exchange_weak(peak, used + count)) {
  }
  return true;
}

}  // namespace weir
