#include "coordinator/job/result_relay.h"

#include <algorithm>

#include "common/base/status.h"

namespace weir {

void ResultRelay::BeginAttempt(uint32_t attempt, uint64_t restored_checkpoint) {
  attempt_ = attempt;
  open_ = true;
  restored_ = restored_checkpoint;
  completed_ = restored_checkpoint;
  printed_ = 0;
  waiting_.clear();
}

void ResultRelay::EndAttempt() {
  open_ = false;
  waiting_.clear();
}

uint64_t ResultRelay::Offer(v1::ResultChunk chunk) {
  WEIR_CHECK(Accepts(chunk.attempt().number()));
  const uint64_t sequence = printed_ + waiting_.size() + 1;
  auto event = std::make_shared<v1::ResultEvent>();
  event->mutable_rows()->set_sequence(sequence);
  *event->mutable_rows()->mutable_chunk() = std::move(chunk);
  waiting_.push_back(std::move(event));
  return sequence;
}

ResultRelay::Fate ResultRelay::FateOf(uint32_t attempt, uint64_t sequence) const {
  if (!Accepts(attempt)) return Fate::kStale;
  return sequence <= printed_ ? Fate::kPrinted : Fate::kWaiting;
}

std::shared_ptr<const v1::ResultEvent> ResultRelay::Next(Cursor& cursor) const {
  if (cursor.attempt != attempt_) {
    cursor = {.attempt = attempt_, .checkpoint = restored_};
    auto event = std::make_shared<v1::ResultEvent>();
    event->mutable_attempt_started()->set_attempt(attempt_);
    event->mutable_attempt_started()->set_restored_checkpoint(restored_);
    return event;
  }
  // This overtakes no chunk that it covers: those were printed before the checkpoint could complete.
  if (cursor.checkpoint < completed_) {
    cursor.checkpoint = completed_;
    auto event = std::make_shared<v1::ResultEvent>();
    event->set_checkpoint_completed(completed_);
    return event;
  }
  cursor.sequence = std::max(cursor.sequence, printed_);
  const uint64_t index = cursor.sequence - printed_;
  if (index >= waiting_.size()) return nullptr;
  ++cursor.sequence;
  return waiting_[index];
}

void ResultRelay::OnAck(const v1::ResultRequest::Ack& ack) {
  if (!Accepts(ack.attempt())) return;
  for (; printed_ < ack.sequence() && !waiting_.empty(); ++printed_) waiting_.pop_front();
}

}  // namespace weir
