#pragma once

#include <algorithm>
#include <cstdint>

namespace weir {

// Rehearses recovery in a source subtask: read so many rows, wait for a checkpoint, read on, and fail. As
// it fails only after further rows, the restore is always in the middle of the input.
class CrashDrill {
 public:
  // With 0 rows, it does nothing.
  explicit CrashDrill(uint64_t rows) : rows_left_(rows), phase_(rows == 0 ? Phase::kOff : Phase::kCounting) {}

  size_t Limit(size_t rows) const { return phase_ == Phase::kCounting ? std::min<uint64_t>(rows, rows_left_) : rows; }
  // Whether it is time to fail.
  bool CountRows(size_t rows) {
    if (phase_ == Phase::kCounting) {
      rows_left_ -= std::min<uint64_t>(rows, rows_left_);
      if (rows_left_ == 0) phase_ = Phase::kAsking;
    }
    return phase_ == Phase::kArmed && rows > 0;
  }

  // True once.
  bool AsksForCheckpoint() {
    if (phase_ != Phase::kAsking) return false;
    phase_ = Phase::kPaused;
    return true;
  }
  bool paused() const { return phase_ == Phase::kPaused; }
  void OnBarrier(uint64_t checkpoint) {
    if (paused()) first_barrier_ = std::min(first_barrier_, checkpoint);
  }
  void OnCheckpointComplete(uint64_t checkpoint) {
    if (paused() && checkpoint >= first_barrier_) phase_ = Phase::kArmed;
  }

 private:
  enum class Phase : uint8_t { kOff, kCounting, kAsking, kPaused, kArmed };

  uint64_t rows_left_;
  Phase phase_;
  uint64_t first_barrier_ = UINT64_MAX;
};

}  // namespace weir
