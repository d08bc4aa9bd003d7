#include "worker/source/source_alignment.h"

#include <algorithm>

namespace weir {
namespace {

constexpr size_t kMostRowsAhead = 30'000;
// With less state than this, reading in parallel is worth more than the memory.
constexpr int64_t kSmallStateBytes = int64_t{32} << 20;

}  // namespace

void AlignmentGroup::Member::Report(Millis watermark, size_t rows_read) {
  watermark_ = watermark;
  if (watermark == kMaxTime || rows_read == 0) return;
  ahead_.emplace_back(watermark, rows_read);
  rows_ahead_ += rows_read;
  while (rows_ahead_ - ahead_.front().second > kMostRowsAhead) {
    rows_ahead_ -= ahead_.front().second;
    ahead_.pop_front();
  }
}

bool AlignmentGroup::Member::matters() const {
  return group_.budget_.used >= std::min(kSmallStateBytes, group_.budget_.limit / 4);
}

bool AlignmentGroup::Member::MustPause() {
  if (rows_ahead_ <= kMostRowsAhead || !matters()) return false;
  const Millis reached = std::min<Millis>(ahead_.front().first, watermark_);
  return std::ranges::any_of(group_.members_, [&](const Member& other) { return other.watermark_ < reached; });
}

}  // namespace weir
