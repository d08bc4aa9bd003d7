#include "worker/network/debloater.h"

#include <algorithm>
#include <utility>

namespace weir {
namespace {

constexpr int64_t kLeastBufferBytes = 256;
constexpr int64_t kStartingBufferBytes = 1024;
constexpr int64_t kStepsPerTarget = 16;
constexpr int64_t kLongStepsPerTarget = 4;

}  // namespace

Debloater::Debloater(const NetworkConfig& config) : config_(config), buffer_bytes_(StartingBytes(config)) {}

uint32_t Debloater::StartingBytes(const NetworkConfig& config) {
  return config.debloats() ? std::min(kStartingBufferBytes, config.buffer_bytes) : config.buffer_bytes;
}

int64_t Debloater::BufferCount(size_t channels) const {
  const int64_t per_channel = std::max(config_.buffers_per_channel, 1U) + config_.max_buffers_per_channel;
  return (static_cast<int64_t>(channels) * per_channel) + config_.floating_buffers_per_gate;
}

size_t Debloater::step_bytes(size_t channels, Steps steps) const {
  const bool is_long = steps == Steps::kLong;
  const int64_t most = is_long ? int64_t{config_.buffer_bytes} * 8 : config_.buffer_bytes / 2;
  const int64_t fitting = buffer_bytes() * BufferCount(channels) / (is_long ? kLongStepsPerTarget : kStepsPerTarget);
  return config_.debloats() ? std::min(most, fitting) : most;
}

void Debloater::Count(size_t bytes, int64_t busy_us, size_t channels) {
  if (!config_.debloats()) return;
  current_.bytes += static_cast<int64_t>(bytes);
  current_.busy_us += busy_us;
  const int64_t size = buffer_bytes();
  const int64_t buffers = BufferCount(channels);
  // A fast task need not wait out the period for larger buffers.
  const bool outgrown = size < config_.buffer_bytes && current_.bytes >= size * buffers;
  if (!outgrown && current_.busy_us < config_.debloat_period_us) return;
  Remember(std::exchange(current_, {}));

  const double bytes_per_us = static_cast<double>(total_.bytes) / static_cast<double>(total_.busy_us + 1);
  const double fitting = bytes_per_us * static_cast<double>(config_.debloat_target_us) / static_cast<double>(buffers);
  const auto largest = static_cast<double>(std::min(2 * size, config_.buffer_bytes));
  buffer_bytes_ = static_cast<uint32_t>(std::min(std::max<double>(fitting, kLeastBufferBytes), largest));
}

// One slow step makes a sample that is longer than the period, and it stands for as many.
void Debloater::Remember(Sample sample) {
  samples_.push_back(sample);
  total_ = {total_.bytes + sample.bytes, total_.busy_us + sample.busy_us};
  const int64_t span_us = config_.debloat_period_us * config_.debloat_samples;
  while (samples_.size() > config_.debloat_samples || total_.busy_us - samples_.front().busy_us >= span_us) {
    total_ = {total_.bytes - samples_.front().bytes, total_.busy_us - samples_.front().busy_us};
    samples_.pop_front();
  }
}

}  // namespace weir
