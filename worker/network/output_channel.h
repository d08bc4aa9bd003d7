// The sending end of a channel.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>

#include "common/base/mutex.h"
#include "common/base/status.h"
#include "worker/network/buffer_pool.h"
#include "worker/network/element.h"

namespace weir {

// Passes elements on in order, and rows only against credit, unless a barrier behind them is overdue.
// Rows that went without credit, or with less than their size asks, keep their buffers here until it has come.
// Thread-safe.
class OutputChannel {
 public:
  // Takes an element and the number of buffers that wait behind it. Gives any credit that it grants at once.
  using Receiver = std::function<uint32_t(Element element, uint32_t backlog)>;

  // REQUIRES: a buffer is reserved for the channel. It is the one that the sender fills.
  OutputChannel(BufferPool& pool, bool remote, Barriers barriers = Barriers::kAligned);
  ~OutputChannel() { pool_.Return(borrowed_); }

  // How much the receiver wants in a buffer.
  size_t buffer_bytes() const { return buffer_bytes_.load(std::memory_order_relaxed); }

  // Never waits. After rows, the sender must have room before it collects more.
  void Send(Element element);
  bool HasRoom();
  Status AwaitRoom();
  // Gives false, with no room, if the channel is waiting to be sent a barrier that is overdue.
  StatusOr<bool> AwaitRoomOrHurry();
  // Whether AwaitRoom would return at once. If not, `wake` is called when it would, from any thread.
  bool HasDrained(const std::function<void()>& wake);

  // The barrier of this checkpoint is overdue. If it may overtake, it is passed on as soon as it is
  // here, with all the rows before it.
  void Hurry(uint64_t checkpoint);

  // Nothing is passed on before the first call of this. Later ones are ignored.
  void Open(Receiver receiver, uint32_t credit);
  void AddCredit(uint32_t credit);
  // 0 asks for full buffers.
  void SetBufferBytes(uint32_t bytes);
  // Ends all waits, now and later, with this error.
  void Fail(const Status& status);

 private:
  // The buffers that are queued, or that went without credit.
  int64_t held() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return backlog_ + std::max<int64_t>(-credit_, 0); }
  // Waiting for half the queue to drain wakes the sender once for several buffers.
  bool drained() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !status_.ok() || held() <= borrowed_ / 2; }
  bool pushes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return barriers_ == Barriers::kOvertaking && passed_barrier_ < overdue_ && overdue_ <= queued_barrier_;
  }
  void Pump() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool MakeRoom() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  BufferPool& pool_;
  const bool remote_;
  const Barriers barriers_;
  std::atomic<uint32_t> buffer_bytes_;
  Mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> on_drained_ ABSL_GUARDED_BY(mutex_);
  Receiver receiver_ ABSL_GUARDED_BY(mutex_);
  std::deque<Element> queue_ ABSL_GUARDED_BY(mutex_);
  uint32_t backlog_ ABSL_GUARDED_BY(mutex_) = 0;
  uint32_t borrowed_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t credit_ ABSL_GUARDED_BY(mutex_) = 0;
  // The latest checkpoints whose barriers were sent, passed on, and hurried.
  uint64_t queued_barrier_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t passed_barrier_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t overdue_ ABSL_GUARDED_BY(mutex_) = 0;
  Status status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
