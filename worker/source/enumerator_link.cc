#include "worker/source/enumerator_link.h"

#include <algorithm>

#include "common/base/status.h"

namespace weir {

void EnumeratorLink::Note(const v1::ReaderOrders& orders) {
  last_ = orders.last();
  idle_ = orders.idle();
  incomplete_ = orders.incomplete();
  limit_ = orders.has_watermark_limit() ? orders.watermark_limit() : kMaxTime;
  if (orders.has_highest_watermark()) highest_ = orders.highest_watermark();
  rousings_ += orders.rouse() ? 1 : 0;
  received_ += orders.splits_size();
  WEIR_CHECK(orders.answered() <= unanswered_.size() - unsent_);
  unanswered_.erase(unanswered_.begin(), unanswered_.begin() + static_cast<int64_t>(orders.answered()));
  if (last_) unanswered_.clear();
  if (last_) unsent_ = 0;
}

bool EnumeratorLink::TakeRousing() {
  if (rousings_ == 0) return false;
  --rousings_;
  return true;
}

void EnumeratorLink::Return(Split split) {
  unanswered_.push_back(std::move(split));
  ++unsent_;
}

Millis EnumeratorLink::LowestUnanswered() const {
  Millis lowest = kMaxTime;
  for (const Split& split : unanswered_) lowest = std::min(lowest, split.watermark);
  return lowest;
}

void EnumeratorLink::Report(Millis lowest, Millis highest, bool is_busy, int64_t now_us) {
  constexpr int64_t kGatheringUs = 10'000;
  if (last_ || (is_busy && now_us - reported_at_us_ < kGatheringUs)) return;
  lowest = shares_time_ ? std::min(lowest, LowestUnanswered()) : kMaxTime;
  highest = shares_time_ ? highest : kMinTime;
  if (unsent_ == 0 && received_ == reported_.received() && lowest == reported_.lowest_watermark() &&
      highest == reported_.highest_watermark()) {
    return;
  }
  reported_at_us_ = now_us;
  reported_.set_received(received_);
  reported_.set_lowest_watermark(lowest);
  reported_.set_highest_watermark(highest);
  v1::ReaderReport report = reported_;
  for (; unsent_ > 0; --unsent_) SplitToProto(unanswered_[unanswered_.size() - unsent_], report.add_returned());
  send_(std::move(report));
}

}  // namespace weir
