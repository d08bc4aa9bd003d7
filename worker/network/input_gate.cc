#include "worker/network/input_gate.h"

#include <memory>
#include <string>

#include "common/data/wire.h"

namespace weir {

InputGate::~InputGate() {
  for (const Channel& channel : channels_) pool_.Return(channel.exclusive - 1 + channel.floating);
}

size_t InputGate::AddChannel(Type row_type, CreditSink grant) {
  channels_.push_back({std::move(row_type), std::move(grant)});
  return channels_.size() - 1;
}

uint32_t InputGate::BorrowExclusive(size_t channel_number) {
  const std::lock_guard lock(mutex_);
  Channel& channel = channels_[channel_number];
  while (channel.exclusive < pool_.config().buffers_per_channel && pool_.TryBorrow()) ++channel.exclusive;
  channel.credit = channel.exclusive;
  return channel.credit;
}

uint32_t InputGate::Receive(size_t channel_number, Element element, uint32_t backlog) {
  std::unique_lock lock(mutex_);
  Channel& channel = channels_[channel_number];
  if (element.is_rows() && channel.credit == 0) {
    lock.unlock();
    Fail(Unavailable("another worker sent rows for which it had no credit"));
    return 0;
  }
  channel.credit -= element.is_rows() ? 1 : 0;
  channel.backlog = backlog;
  if (element.kind == Element::Kind::kBarrier) channel.received_barrier = element.barrier.checkpoint;
  Enqueue(channel.queue, std::move(element));

  // Buffers behind a barrier would lie idle while the channels that lag need them.
  uint32_t granted = 0;
  while (channel.credit + granted < backlog && channel.received_barrier <= aligned_ &&
         floating_ + granted < pool_.config().floating_buffers_per_gate && pool_.TryBorrow()) {
    ++granted;
  }
  channel.credit += granted;
  channel.floating += granted;
  floating_ += granted;
  const bool wake = std::exchange(poller_waits_, false);
  lock.unlock();
  if (wake) wake_();
  return granted;
}

void InputGate::Fail(const Status& status) {
  {
    const std::lock_guard lock(mutex_);
    status_.Update(status);
  }
  wake_();
}

StatusOr<std::optional<InputGate::Arrival>> InputGate::Poll() {
  std::unique_lock lock(mutex_);
  WEIR_RETURN_IF_ERROR(status_);
  while (const std::optional<size_t> number = NextReadable()) {
    Channel& channel = channels_[*number];
    Arrival arrival{*number};
    if (channel.queue.front().is_rows()) {
      const uint32_t credit = TakeRows(channel);
      // A local sender answers credit by calling Receive.
      lock.unlock();
      if (credit > 0) channel.grant(credit);
      WEIR_ASSIGN_OR_RETURN(arrival.element.batch, JoinTaken(channel.row_type));
      return arrival;
    }
    arrival.element = std::move(channel.queue.front());
    channel.queue.pop_front();
    if (arrival.element.kind != Element::Kind::kBarrier || ReachBarrier(channel, arrival.element.barrier.checkpoint))
      return arrival;
  }
  poller_waits_ = true;
  return std::nullopt;
}

std::optional<size_t> InputGate::NextReadable() {
  for (size_t tried = 0; tried < channels_.size(); ++tried) {
    turn_ = (turn_ + 1) % channels_.size();
    const Channel& channel = channels_[turn_];
    const bool blocked = aligning_ > aligned_ && channel.reached_barrier == aligning_;
    if (!blocked && !channel.queue.empty()) return turn_;
  }
  return std::nullopt;
}

// A later barrier abandons the alignment of an earlier one, whose checkpoint has failed by then.
bool InputGate::ReachBarrier(Channel& channel, uint64_t checkpoint) {
  channel.reached_barrier = checkpoint;
  if (checkpoint < aligning_) return false;
  reached_ = checkpoint > std::exchange(aligning_, checkpoint) ? 1 : reached_ + 1;
  if (reached_ < channels_.size()) return false;
  aligned_ = checkpoint;
  return true;
}

// Takes the first batch, and those behind it that would have fitted its buffer. Gives the credit to return.
uint32_t InputGate::TakeRows(Channel& channel) {
  uint32_t credit = 0;
  size_t bytes = 0;
  size_t rows = 0;
  do {
    bytes += channel.queue.front().bytes;
    rows += channel.queue.front().batch.size;
    taken_.push_back(std::move(channel.queue.front()));
    channel.queue.pop_front();
    if (channel.floating > 0 && (channel.credit >= channel.backlog || channel.received_barrier > aligned_)) {
      --channel.floating;
      --floating_;
      pool_.Return(1);
    } else {
      ++channel.credit;
      ++credit;
    }
  } while (!channel.queue.empty() && channel.queue.front().is_rows() &&
           rows + channel.queue.front().batch.size <= batch_rows_ &&
           bytes + channel.queue.front().bytes <= static_cast<size_t>(pool_.config().buffer_bytes) / 2);
  return credit;
}

StatusOr<Batch> InputGate::JoinTaken(const Type& row_type) {
  for (Element& element : taken_) {
    if (element.encoded.empty()) continue;
    const auto bytes = std::make_shared<const std::string>(std::move(element.encoded));
    WEIR_ASSIGN_OR_RETURN(element.batch, DecodeBatch(*bytes, row_type, bytes));
  }
  Batch batch = std::move(taken_[0].batch);
  if (taken_.size() > 1) {
    BatchBuilder joined(row_type);
    joined.AppendBatch(batch);
    for (size_t i = 1; i < taken_.size(); ++i) joined.AppendBatch(taken_[i].batch);
    batch = joined.Finish();
  }
  taken_.clear();
  return batch;
}

}  // namespace weir
