#include "worker/task/meters.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "common/base/clock.h"
#include "common/base/utf8.h"
#include "worker/operators/rows/row_text.h"

namespace weir {
namespace {

constexpr size_t kRowsPerSample = 16;
constexpr size_t kKeysKept = 256;

// Spread over the batch by a prime, so as not to fall in step with a pattern of the rows.
uint32_t SampledRow(const Batch& batch, uint64_t number) { return number * 2'654'435'761 % batch.size; }

}  // namespace

void FlowMeter::Count(const Batch& batch) {
  constexpr uint64_t kBatchesPerSample = 64;
  if (batch.size == 0) return;
  if (batches_++ % kBatchesPerSample == 0) {
    std::vector<uint32_t> sample(std::min(batch.size, kRowsPerSample));
    for (size_t i = 0; i < sample.size(); ++i) sample[i] = SampledRow(batch, i);
    std::vector<uint32_t> sizes;
    batch.Take(sample).RowSizes(sizes);
    bytes_per_row_ = std::accumulate(sizes.begin(), sizes.end(), uint64_t{0}) / sizes.size();
  }
  rows_.store(rows() + batch.size, std::memory_order_relaxed);
  bytes_.store(bytes() + (batch.size * bytes_per_row_), std::memory_order_relaxed);
}

void KeySampler::Sample(const Batch& batch, std::span<const uint32_t> key_columns, const TimeZone& zone) {
  constexpr int64_t kPauseUs = 20'000;
  const int64_t now = SteadyMicros();
  if (now < due_us_) return;
  due_us_ = now + kPauseUs;
  const MutexLock lock(mutex_);
  for (size_t count = std::min(batch.size, kRowsPerSample); count > 0; --count, ++taken_) {
    if (keys_.size() < kKeysKept) keys_.emplace_back();
    keys_[taken_ % kKeysKept] = RowText(batch, SampledRow(batch, taken_), key_columns, zone);
  }
}

void KeySampler::Report(v1::OperatorMetrics& metrics) const {
  constexpr size_t kShown = 3;
  constexpr size_t kLeastCount = kKeysKept / 16;
  const MutexLock lock(mutex_);
  std::map<std::string_view, size_t> counts;
  for (const std::string& key : keys_) ++counts[key];
  std::vector<std::pair<size_t, std::string_view>> hottest_first;
  hottest_first.reserve(counts.size());
  for (const auto& [text, count] : counts) hottest_first.emplace_back(count, text);
  std::ranges::sort(hottest_first, std::greater());
  for (const auto& [count, text] : std::span(hottest_first).first(std::min(kShown, counts.size()))) {
    if (count < kLeastCount) break;
    v1::OperatorMetrics::HotKey& key = *metrics.add_hot_keys();
    key.set_text(RepairUtf8(text));
    key.set_share(static_cast<double>(count) / static_cast<double>(keys_.size()));
  }
}

}  // namespace weir
