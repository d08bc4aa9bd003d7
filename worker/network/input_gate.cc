#include "worker/network/input_gate.h"

#include <algorithm>
#include <memory>
#include <string>

#include "common/data/wire.h"

namespace weir {

InputGate::~InputGate() {
  for (const Channel& channel : channels_) pool_.Return(channel.exclusive - 1 + channel.floating);
}

size_t InputGate::AddChannel(Type row_type, CreditSink grant, Awaited awaited) {
  const MutexLock lock(mutex_);
  order_.AddChannel(awaited);
  channels_.push_back({std::move(row_type), std::move(grant)});
  return channels_.size() - 1;
}

uint32_t InputGate::BorrowExclusive(size_t channel_number) {
  const MutexLock lock(mutex_);
  Channel& channel = channels_[channel_number];
  while (channel.exclusive < pool_.config().buffers_per_channel && pool_.TryBorrow()) ++channel.exclusive;
  channel.credit = channel.exclusive;
  return channel.exclusive;
}

uint64_t InputGate::BufferedBytes() {
  const MutexLock lock(mutex_);
  uint64_t bytes = 0;
  for (const Channel& channel : channels_) {
    for (const Element& element : channel.queue) bytes += element.bytes;
  }
  return bytes;
}

uint32_t InputGate::Receive(size_t channel_number, Element element, uint32_t backlog) {
  MutexLock lock(mutex_);
  Channel& channel = channels_[channel_number];
  if (element.is_rows() && channel.credit == 0 && barriers_ == Barriers::kAligned) {
    lock.Unlock();
    Fail(Unavailable("another worker sent rows for which it had no credit"));
    return 0;
  }
  channel.credit -= element.is_rows() ? 1 : 0;
  channel.backlog = backlog;
  ends_received_ += element.kind == Element::Kind::kEnd ? 1 : 0;
  if (element.is_barrier()) channel.received_barrier = element.barrier.checkpoint;
  if (element.barrier.checkpoint > latest_received_.checkpoint) latest_received_ = element.barrier;
  // A task that waits for room polls no more, but still looks for barriers to overtake with.
  poller_waits_ |= element.is_barrier() && barriers_ == Barriers::kOvertaking;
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
  lock.Unlock();
  if (wake) wake_();
  return granted;
}

void InputGate::Fail(const Status& status) {
  {
    const MutexLock lock(mutex_);
    status_.Update(status);
  }
  wake_();
}

StatusOr<std::optional<InputGate::Arrival>> InputGate::Poll(bool takes_rows) {
  const int64_t now_us = SteadyMicros();
  if (const std::optional<int64_t> since_us = std::exchange(given_at_us_, now_us))
    debloater_.Count(std::exchange(given_bytes_, 0), now_us - *since_us, channels_.size());
  MutexLock lock(mutex_);
  WEIR_RETURN_IF_ERROR(status_);
  while (const std::optional<size_t> number = NextReadable(takes_rows)) {
    Channel& channel = channels_[*number];
    Arrival arrival{*number};
    order_.Note(*number, channel.queue.front());
    if (channel.queue.front().is_rows()) {
      const uint32_t credit = TakeRows(channel);
      // A local sender answers credit by calling Receive.
      lock.Unlock();
      if (credit > 0) channel.grant(credit);
      WEIR_ASSIGN_OR_RETURN(arrival.element.batch, JoinTaken(channel.row_type));
      return arrival;
    }
    arrival.element = std::move(channel.queue.front());
    channel.queue.pop_front();
    if (!arrival.element.is_barrier()) return arrival;
    if (!ReachBarrier(channel, arrival.element.barrier.checkpoint)) continue;
    given_at_us_.reset();
    return arrival;
  }
  poller_waits_ = true;
  given_at_us_.reset();
  return std::nullopt;
}

void InputGate::Hurry(uint64_t checkpoint) {
  if (barriers_ == Barriers::kAligned) return;
  overdue_ = checkpoint;
  wake_();
}

std::optional<InputGate::Overtaking> InputGate::Overtake() {
  const uint64_t checkpoint = overdue_;
  if (checkpoint == 0) return std::nullopt;
  const MutexLock lock(mutex_);
  if (checkpoint <= aligned_) return std::nullopt;
  const auto has_it = [&](const Channel& channel) { return channel.received_barrier == checkpoint; };
  if (ends_received_ == channels_.size() || !std::ranges::all_of(channels_, has_it)) return std::nullopt;
  Overtaking overtaking{latest_received_, CopyUpTo(checkpoint)};
  for (Channel& channel : channels_) {
    std::erase_if(channel.queue, [](const Element& element) { return element.is_barrier(); });
    channel.reached_barrier = checkpoint;
  }
  aligning_ = aligned_ = checkpoint;
  return overtaking;
}

std::vector<InputGate::Arrival> InputGate::CopyUpTo(uint64_t checkpoint) const {
  std::vector<size_t> open;
  for (size_t number = 0; number < channels_.size(); ++number) {
    if (channels_[number].reached_barrier < checkpoint) open.push_back(number);
  }
  std::vector<Arrival> copies;
  for (size_t depth = 0; !open.empty(); ++depth) {
    std::erase_if(open, [&](size_t number) { return channels_[number].queue[depth].barrier.checkpoint == checkpoint; });
    for (const size_t number : open) {
      if (const Element& element = channels_[number].queue[depth]; !element.is_barrier())
        copies.push_back({number, element});
    }
  }
  return copies;
}

std::optional<size_t> InputGate::NextReadable(bool takes_rows) {
  const auto is_blocked = [&](size_t number) {
    mutex_.AssumeHeld();
    return aligning_ > aligned_ && channels_[number].reached_barrier == aligning_;
  };
  order_.FindLimit(is_blocked);
  for (size_t tried = 0; tried < channels_.size(); ++tried) {
    turn_ = (turn_ + 1) % channels_.size();
    const std::deque<Element>& queue = channels_[turn_].queue;
    if (is_blocked(turn_) || queue.empty()) continue;
    if (!queue.front().is_rows() || (takes_rows && !order_.Holds(turn_))) return turn_;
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

// Takes the first batch, and those behind it that fit into one step. Gives the credit to return.
uint32_t InputGate::TakeRows(Channel& channel) {
  uint32_t credit = 0;
  size_t bytes = 0;
  size_t rows = 0;
  const size_t most_bytes = debloater_.step_bytes(channels_.size());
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
           rows + channel.queue.front().batch.size <= batch_rows_ && bytes + channel.queue.front().bytes <= most_bytes);
  given_bytes_ = bytes;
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
