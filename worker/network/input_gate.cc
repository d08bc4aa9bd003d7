#include "worker/network/input_gate.h"

#include <algorithm>
#include <numeric>

#include "worker/network/parcel.h"

namespace weir {
namespace {

// The batch in which the rows lie. It lasts as long as the element.
StatusOr<const Batch*> BatchAround(Element& rows, const Type& row_type) {
  if (rows.parcel) return rows.parcel->Open(row_type);
  WEIR_RETURN_IF_ERROR(DecodeRows(rows, row_type));
  return &rows.batch;
}

// A share of a parcel takes none here.
uint32_t BuffersOf(const Element& element) { return element.is_rows() && !element.parcel ? element.buffers : 0; }

}  // namespace

InputGate::~InputGate() {
  for (const Channel& channel : channels_) pool_.Return(channel.exclusive - 1 + channel.floating);
}

size_t InputGate::AddChannel(Type row_type, CreditSink grant, Awaited awaited) {
  const MutexLock lock(mutex_);
  order_.AddChannel(awaited);
  channels_.push_back({std::move(row_type), std::move(grant)});
  return channels_.size() - 1;
}

size_t InputGate::AddJunction(Type row_type, std::function<void()> nudge, Awaited awaited) {
  nudges_.push_back(std::move(nudge));
  return AddChannel(std::move(row_type), /*grant=*/nullptr, awaited);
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
  if (element.is_rows() && channel.credit <= 0 && barriers_ == Barriers::kAligned) {
    lock.Unlock();
    Fail(Unavailable("another worker sent rows for which it had no credit"));
    return 0;
  }
  channel.credit -= BuffersOf(element);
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

StatusOr<std::optional<InputGate::Arrival>> InputGate::Poll(bool takes_rows, Steps steps) {
  const int64_t now_us = SteadyMicros();
  if (const std::optional<int64_t> since_us = std::exchange(given_at_us_, now_us))
    debloater_.Count(std::exchange(given_bytes_, 0), now_us - *since_us, channels_.size());
  MutexLock lock(mutex_);
  WEIR_RETURN_IF_ERROR(status_);
  std::optional<Arrival> arrival = Next(takes_rows);
  if (!arrival || arrival->element.is_barrier()) given_at_us_.reset();
  if (!arrival) {
    lock.Unlock();
    for (const std::function<void()>& nudge : nudges_) nudge();
    return arrival;
  }
  if (!arrival->element.is_rows()) return arrival;
  Channel& channel = channels_[arrival->channel];
  const uint32_t credit = TakeRows(channel, std::exchange(arrival->element, {}), steps);
  // A local sender answers credit by calling Receive.
  lock.Unlock();
  if (credit > 0) channel.grant(credit);
  WEIR_ASSIGN_OR_RETURN(arrival->element.batch, Join(taken_, channel.row_type));
  for (const Element& rows : taken_) {
    if (rows.parcel) rows.parcel->Leave();
  }
  taken_.clear();
  return arrival;
}

StatusOr<std::optional<InputGate::Arrival>> InputGate::Lend() {
  const MutexLock lock(mutex_);
  WEIR_RETURN_IF_ERROR(status_);
  std::optional<Arrival> arrival = Next(/*takes_rows=*/true);
  if (arrival && arrival->element.is_rows() && lent_++ == 0) lent_since_us_ = SteadyMicros();
  return arrival;
}

// The readers together are busy for as long as any rows wait for one of them.
void InputGate::TakeBack(size_t channel_number, uint32_t buffers, size_t bytes) {
  MutexLock lock(mutex_);
  const int64_t now_us = SteadyMicros();
  debloater_.Count(bytes, now_us - std::exchange(lent_since_us_, now_us), channels_.size());
  --lent_;
  Channel& channel = channels_[channel_number];
  const uint32_t credit = FreeBuffers(channel, buffers);
  lock.Unlock();
  if (credit > 0) channel.grant(credit);
}

std::optional<InputGate::Arrival> InputGate::Next(bool takes_rows) {
  while (const std::optional<size_t> number = NextReadable(takes_rows)) {
    Channel& channel = channels_[*number];
    Arrival arrival{*number, std::move(channel.queue.front())};
    channel.queue.pop_front();
    order_.Note(*number, arrival.element);
    if (!arrival.element.is_barrier() || ReachBarrier(channel, arrival.element.barrier.checkpoint)) return arrival;
  }
  poller_waits_ = true;
  return std::nullopt;
}

void InputGate::Hurry(uint64_t checkpoint) {
  if (barriers_ == Barriers::kAligned) return;
  overdue_ = checkpoint;
  wake_();
}

std::optional<InputGate::Overtaking> InputGate::Overtake() {
  std::optional<Overtaking> overtaking = TakeOverdue();
  if (!overtaking) return std::nullopt;
  for (auto& [channel, element] : overtaking->overtaken) {
    if (!element.parcel) continue;
    StatusOr<Batch> own = Join({&element, 1}, channels_[channel].row_type);
    if (!own.ok()) {
      Fail(own.status());
      return std::nullopt;
    }
    element = {.batch = *std::move(own), .bytes = element.bytes};
  }
  return overtaking;
}

std::optional<InputGate::Overtaking> InputGate::TakeOverdue() {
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

// Takes those behind `first` too that fit into one step. Gives the credit to return.
uint32_t InputGate::TakeRows(Channel& channel, Element first, Steps steps) {
  const size_t most_bytes = std::min(debloater_.step_bytes(channels_.size(), steps), kBatchBytes);
  size_t bytes = first.bytes;
  size_t rows = first.batch.size;
  uint32_t buffers = BuffersOf(first);
  taken_.push_back(std::move(first));
  for (; !channel.queue.empty(); channel.queue.pop_front()) {
    Element& next = channel.queue.front();
    if (!next.is_rows() || rows + next.batch.size > batch_rows_ || bytes + next.bytes > most_bytes) break;
    bytes += next.bytes;
    rows += next.batch.size;
    buffers += BuffersOf(next);
    taken_.push_back(std::move(next));
  }
  given_bytes_ = bytes;
  return FreeBuffers(channel, buffers);
}

// Floating ones that the channel has no use for go back to the pool. Gives the credit for the others.
uint32_t InputGate::FreeBuffers(Channel& channel, uint32_t buffers) {
  uint32_t credit = 0;
  for (; buffers > 0; --buffers) {
    if (channel.floating > 0 && (channel.credit >= channel.backlog || channel.received_barrier > aligned_)) {
      --channel.floating;
      --floating_;
      pool_.Return(1);
    } else {
      ++channel.credit;
      ++credit;
    }
  }
  return credit;
}

StatusOr<Batch> InputGate::Join(std::span<Element> rows, const Type& row_type) {
  if (rows.size() == 1) {
    WEIR_ASSIGN_OR_RETURN(const Batch* const whole, BatchAround(rows[0], row_type));
    if (!rows[0].parcel) return std::move(rows[0].batch);
    if (whole->size == rows[0].batch.size) return *whole;
  }
  BatchBuilder joined(row_type);
  size_t count = 0;
  for (const Element& next : rows) count += next.batch.size;
  for (const MutableColumnPtr& column : joined.columns()) column->Reserve(count);
  for (Element& next : rows) WEIR_RETURN_IF_ERROR(AppendTo(joined, next, row_type));
  return joined.Finish();
}

Status InputGate::AppendTo(BatchBuilder& joined, Element& rows, const Type& row_type) {
  WEIR_ASSIGN_OR_RETURN(const Batch* const whole, BatchAround(rows, row_type));
  if (rows.own_runs.empty()) {
    joined.AppendBatch(*whole);
    return OkStatus();
  }
  own_rows_.resize(rows.batch.size);
  auto next = own_rows_.begin();
  for (const RowRun& run : rows.own_runs) {
    std::iota(next, next + run.count, run.first);
    next += run.count;
  }
  joined.AppendRows(*whole, own_rows_);
  return OkStatus();
}

}  // namespace weir
