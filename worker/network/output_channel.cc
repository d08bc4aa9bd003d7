#include "worker/network/output_channel.h"

#include <algorithm>
#include <utility>

#include "common/data/wire.h"
#include "worker/network/debloater.h"

namespace weir {

OutputChannel::OutputChannel(BufferPool& pool, bool remote, Barriers barriers)
    : pool_(pool), remote_(remote), barriers_(barriers), buffer_bytes_(Debloater::StartingBytes(pool.config())) {}

void OutputChannel::Send(Element element) {
  // An update may overfill its buffer a little, which is not worth a second.
  element.buffers = std::clamp<size_t>(element.bytes / pool_.config().buffer_bytes, 1, UINT16_MAX);
  if (remote_ && element.is_rows()) {
    // With room for what its frame adds.
    element.encoded.reserve(element.bytes + ((element.runs.size() + 1) * sizeof(RowRun)));
    EncodeBatch(element.batch, element.encoded);
    element.batch = {.size = element.batch.size};
  }
  const MutexLock lock(mutex_);
  backlog_ += element.is_rows() ? element.buffers : 0;
  if (element.is_barrier()) queued_barrier_ = element.barrier.checkpoint;
  Enqueue(queue_, std::move(element));
  Pump();
}

bool OutputChannel::HasRoom() {
  const MutexLock lock(mutex_);
  return status_.ok() && MakeRoom();
}

Status OutputChannel::AwaitRoom() {
  MutexLock lock(mutex_);
  changed_.wait(lock, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return drained(); });
  return status_;
}

StatusOr<bool> OutputChannel::AwaitRoomOrHurry() {
  MutexLock lock(mutex_);
  changed_.wait(lock, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return drained() || overdue_ > queued_barrier_; });
  WEIR_RETURN_IF_ERROR(status_);
  return drained();
}

bool OutputChannel::HasDrained(const std::function<void()>& wake) {
  const MutexLock lock(mutex_);
  on_drained_ = drained() ? nullptr : wake;
  return drained();
}

void OutputChannel::Hurry(uint64_t checkpoint) {
  const MutexLock lock(mutex_);
  overdue_ = checkpoint;
  changed_.notify_one();
  Pump();
}

void OutputChannel::Open(Receiver receiver, uint32_t credit) {
  const MutexLock lock(mutex_);
  if (receiver_) return;
  receiver_ = std::move(receiver);
  credit_ = credit;
  Pump();
}

void OutputChannel::AddCredit(uint32_t credit) {
  const MutexLock lock(mutex_);
  credit_ += credit;
  Pump();
}

void OutputChannel::SetBufferBytes(uint32_t bytes) {
  const auto full = static_cast<uint32_t>(pool_.config().buffer_bytes);
  buffer_bytes_.store(bytes == 0 ? full : std::min(bytes, full), std::memory_order_relaxed);
}

void OutputChannel::Fail(const Status& status) {
  const MutexLock lock(mutex_);
  status_.Update(status);
  Pump();
}

void OutputChannel::Pump() {
  while (receiver_ && status_.ok() && !queue_.empty() && (credit_ > 0 || !queue_.front().is_rows() || pushes())) {
    Element& next = queue_.front();
    if (next.is_rows()) {
      credit_ -= next.buffers;
      backlog_ -= next.buffers;
    }
    if (next.is_barrier()) passed_barrier_ = next.barrier.checkpoint;
    credit_ += receiver_(std::move(next), backlog_);
    queue_.pop_front();
  }
  if (!drained()) return;
  changed_.notify_one();
  if (on_drained_) std::exchange(on_drained_, nullptr)();
  if (held() == 0 && borrowed_ > 0) pool_.Return(std::exchange(borrowed_, 0));
}

bool OutputChannel::MakeRoom() {
  while (borrowed_ < held() && borrowed_ + 1 < pool_.config().max_buffers_per_channel && pool_.TryBorrow()) ++borrowed_;
  return held() <= borrowed_;
}

}  // namespace weir
