// What a stage measures of the rows that pass. One thread counts, and any may read.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "common/base/time_zone.h"
#include "common/data/batch.h"
#include "weir/v1/worker.pb.h"

namespace weir {

// Counts rows, and estimates their bytes from a few of them now and then.
class FlowMeter {
 public:
  void Count(const Batch& batch);

  uint64_t rows() const { return rows_.load(std::memory_order_relaxed); }
  uint64_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> rows_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
  uint64_t batches_ = 0;
  uint64_t bytes_per_row_ = 0;
};

// Keeps the keys of a few recent rows, at a cost that does not grow with their rate.
class KeySampler {
 public:
  void Sample(const Batch& batch, std::span<const uint32_t> key_columns, const TimeZone& zone);
  // Adds those that stand out.
  void Report(v1::OperatorMetrics& metrics) const;

 private:
  int64_t due_us_ = 0;
  uint64_t taken_ = 0;
  mutable Mutex mutex_;
  // A ring.
  std::vector<std::string> keys_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
