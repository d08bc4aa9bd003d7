#include "worker/network/output_channel.h"

#include <utility>

#include "common/data/wire.h"

namespace weir {

void OutputChannel::Send(Element element) {
  if (remote_ && element.is_rows()) {
    element.encoded.reserve(element.bytes);
    EncodeBatch(element.batch, element.encoded);
    element.batch = {.size = element.batch.size};
  }
  const std::lock_guard lock(mutex_);
  backlog_ += element.is_rows() ? 1 : 0;
  Enqueue(queue_, std::move(element));
  Pump();
}

bool OutputChannel::HasRoom() {
  const std::lock_guard lock(mutex_);
  return status_.ok() && MakeRoom();
}

Status OutputChannel::AwaitRoom() {
  std::unique_lock lock(mutex_);
  // Waiting for half the queue to drain wakes the sender once for several buffers.
  drained_.wait(lock, [&] { return !status_.ok() || backlog_ <= borrowed_ / 2; });
  return status_;
}

void OutputChannel::Open(Receiver receiver, uint32_t credit) {
  const std::lock_guard lock(mutex_);
  if (receiver_) return;
  receiver_ = std::move(receiver);
  credit_ = credit;
  Pump();
}

void OutputChannel::AddCredit(uint32_t credit) {
  const std::lock_guard lock(mutex_);
  credit_ += credit;
  Pump();
}

void OutputChannel::Fail(const Status& status) {
  const std::lock_guard lock(mutex_);
  status_.Update(status);
  drained_.notify_one();
}

void OutputChannel::Pump() {
  while (receiver_ && status_.ok() && !queue_.empty() && (credit_ > 0 || !queue_.front().is_rows())) {
    if (queue_.front().is_rows()) {
      --credit_;
      --backlog_;
    }
    credit_ += receiver_(std::move(queue_.front()), backlog_);
    queue_.pop_front();
  }
  if (backlog_ <= borrowed_ / 2) drained_.notify_one();
  if (backlog_ == 0 && borrowed_ > 0) pool_.Return(std::exchange(borrowed_, 0));
}

bool OutputChannel::MakeRoom() {
  while (borrowed_ < backlog_ && borrowed_ + 1 < pool_.config().max_buffers_per_channel && pool_.TryBorrow())
    ++borrowed_;
  return backlog_ <= borrowed_;
}

}  // namespace weir
