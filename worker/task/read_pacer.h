#pragma once

#include <algorithm>
#include <cstdint>

namespace weir {

// Debloating for a source: a barrier waits until the batch in hand has gone through the task's chain,
// so before a slow chain it reads fewer rows at a time.
class ReadPacer {
 public:
  // A `target_us` of 0 keeps batches at `most_rows`.
  ReadPacer(size_t most_rows, int64_t target_us) : most_rows_(most_rows), target_us_(target_us), rows_(most_rows) {}

  // The size of the next batch, after a step that took `elapsed_us` over `rows`.
  size_t After(size_t rows, int64_t elapsed_us) {
    constexpr size_t kLeastRows = 16;
    const int64_t aim_us = target_us_ / 4;
    if (target_us_ == 0 || rows == 0) return rows_;
    // Between the two lies a margin, so that a cost which is the same for any batch does not wear the size down.
    if (elapsed_us > 2 * aim_us) {
      const size_t rows_within_aim = std::min(rows, rows_) * aim_us / elapsed_us;
      rows_ = std::max(rows_within_aim, kLeastRows);
    } else if (elapsed_us < aim_us / 2) {
      rows_ *= 2;
    }
    rows_ = std::min(rows_, most_rows_);
    return rows_;
  }

 private:
  size_t most_rows_;
  int64_t target_us_;
  size_t rows_;
};

}  // namespace weir
