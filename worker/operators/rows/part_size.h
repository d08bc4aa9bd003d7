#pragma once

#include <algorithm>
#include <cstddef>

#include "common/base/status.h"
#include "common/data/batch.h"

namespace weir {

// How many rows or groups to take at a time, where the bytes that each brings in are known only afterwards.
class PartSize {
 public:
  size_t get() const { return size_; }
  // After a part. REQUIRES: count > 0.
  void Note(size_t count, size_t bytes) {
    const size_t fitting = count * 2 * kBatchBytes / std::max<size_t>(bytes, 1);
    size_ = std::clamp<size_t>(fitting, 1, std::max(size_, count * kMostGrowth));
  }

  // Calls `visit` with each part of the batch. It returns a StatusOr of the bytes that the part brought in.
  template <typename Visitor>
  Status ForEachPart(const Batch& batch, Visitor visit) {
    for (size_t first = 0; first < batch.size;) {
      const size_t count = batch.RowsOfPart(first, size_);
      WEIR_ASSIGN_OR_RETURN(const size_t bytes, visit(batch.Slice(first, count)));
      Note(count, bytes);
      first += count;
    }
    return OkStatus();
  }

 private:
  static constexpr size_t kMostGrowth = 8;

  size_t size_ = 16;
};

}  // namespace weir
