#include "worker/source/source_alignment.h"

#include <algorithm>

namespace weir {
namespace {

constexpr size_t kMostRowsAhead = 30'000;
// With less state than this, reading in parallel is worth more than the memory.
constexpr int64_t kSmallStateBytes = int64_t{32} << 20;
// So often that readers which keep pace with each other never pause for want of news.
constexpr size_t kMostRowsUntold = kMostRowsAhead / 4;
constexpr Millis kLongestUntold = 50;

}  // namespace

void AlignmentGroup::Member::Report(Millis watermark, size_t rows_read) {
  watermark_ = watermark;
  if (group_.tell_) TellIfDue(rows_read);
  if (watermark == kMaxTime || rows_read == 0) return;
  ahead_.emplace_back(watermark, rows_read);
  rows_ahead_ += rows_read;
  while (rows_ahead_ - ahead_.front().second > kMostRowsAhead) {
    rows_ahead_ -= ahead_.front().second;
    ahead_.pop_front();
  }
}

// A reader that keeps up with a live stream runs dry all the time, and has nothing to tell.
void AlignmentGroup::Member::TellIfDue(size_t rows_read) {
  if (rows_untold_ == 0) untold_since_ = SteadyMillis();
  rows_untold_ += rows_read;
  const bool is_dry = watermark_ == kMaxTime;
  const bool is_due = is_dry ? group_.told_watermark_ != kMaxTime
                             : rows_untold_ >= kMostRowsUntold || SteadyMillis() - untold_since_ >= kLongestUntold;
  if (is_due) group_.Tell();
  if (is_due || is_dry) rows_untold_ = 0;
}

bool AlignmentGroup::Member::MustPause() {
  if (rows_ahead_ <= kMostRowsAhead || !matters()) return false;
  const Millis reached = std::min<Millis>(ahead_.front().first, watermark_);
  if (std::min<Millis>(group_.LowestHere(), group_.others_watermark_) >= reached) return false;
  if (group_.tell_) group_.Tell();
  return true;
}

void AlignmentGroup::Hear(const v1::Alignment& others) {
  others_watermark_ = others.has_watermark() ? others.watermark() : kMaxTime;
  others_state_is_large_ = others.state_is_large();
}

bool AlignmentGroup::state_is_large() const { return budget_.used >= std::min(kSmallStateBytes, budget_.limit / 4); }

Millis AlignmentGroup::LowestHere() const {
  Millis lowest = kMaxTime;
  for (const Member& member : members_) lowest = std::min<Millis>(lowest, member.watermark_);
  return lowest;
}

void AlignmentGroup::Tell() {
  const MutexLock lock(mutex_);
  const bool is_large = state_is_large();
  const Millis watermark = matters() ? LowestHere() : kMaxTime;
  if (watermark == told_watermark_ && is_large == told_large_) return;
  told_watermark_ = watermark;
  told_large_ = is_large;
  v1::Alignment news;
  if (watermark != kMaxTime) news.set_watermark(watermark);
  news.set_state_is_large(is_large);
  tell_(std::move(news));
}

}  // namespace weir
