#include "worker/network/buffer_pool.h"

#include "common/base/option_list.h"

namespace weir {

NetworkConfig NetworkConfig::From(const Options& options) {
  const auto count = [&](const OptionSpec& option) { return static_cast<uint32_t>(options.Integer(option)); };
  return {.memory_bytes = options.Integer(opt::kNetworkMemory),
          .buffer_bytes = options.Integer(opt::kBufferSize),
          .buffers_per_channel = count(opt::kBuffersPerChannel),
          .floating_buffers_per_gate = count(opt::kFloatingBuffersPerGate),
          .max_buffers_per_channel = count(opt::kMaxBuffersPerChannel)};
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
