// The receiving ends of all channels of one task.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "common/base/mutex.h"
#include "common/base/status.h"
#include "worker/network/buffer_pool.h"
#include "worker/network/channel_order.h"
#include "worker/network/debloater.h"
#include "worker/network/element.h"

namespace weir {

// Grants credit, and aligns barriers. One thread polls it, and any may feed it.
class InputGate {
 public:
  using CreditSink = std::function<void(uint32_t credit)>;

  struct Arrival {
    size_t channel = 0;
    // Rows are always a batch.
    Element element;
  };

  struct Overtaking {
    Barrier barrier;
    // Copies of the elements before it, in an order in which Poll could give them. Rows may be encoded.
    std::vector<Arrival> overtaken;
  };

  // `wake` is called, from any thread, when Poll or Overtake may have something to give.
  InputGate(BufferPool& pool, size_t batch_rows, std::function<void()> wake, Barriers barriers = Barriers::kAligned)
      : pool_(pool), batch_rows_(batch_rows), wake_(std::move(wake)), barriers_(barriers), debloater_(pool.config()) {}
  ~InputGate();

  // Gives the channel's number. REQUIRES: a buffer is reserved for it, and nothing has been received yet.
  size_t AddChannel(Type row_type, CreditSink grant, Awaited awaited = Awaited::kNothing);
  // The same for the channel from a Junction, which needs no buffer or credit. `nudge` is called when Poll has nothing.
  size_t AddJunction(Type row_type, std::function<void()> nudge, Awaited awaited);
  size_t channel_count() const { return channels_.size(); }
  // Adds what exclusive buffers the pool can spare, before the channel is opened. Gives its initial credit.
  uint32_t BorrowExclusive(size_t channel);
  uint32_t initial_credit(size_t channel) const { return channels_[channel].exclusive; }
  // How much senders should put into a buffer. They are told with their credit.
  uint32_t buffer_bytes() const { return debloater_.buffer_bytes(); }
  // Of the rows that wait to be polled.
  uint64_t BufferedBytes();

  // Gives the floating credit that the backlog earns. Rows without credit fail a gate whose barriers are aligned.
  uint32_t Receive(size_t channel, Element element, uint32_t backlog);
  void Fail(const Status& status);

  // The next element, if there is one. A barrier comes once, when every channel has reached it. Until
  // then, what follows it is held back. So are rows that ChannelOrder holds, and all unless `takes_rows`.
  StatusOr<std::optional<Arrival>> Poll(bool takes_rows = true, Steps steps = Steps::kShort);

  // What a Junction calls in place of Poll. Rows are as they came, and keep their buffers until they are taken back,
  // which any thread may do that holds no lock of a gate or a channel.
  StatusOr<std::optional<Arrival>> Lend();
  void TakeBack(size_t channel, uint32_t buffers, size_t bytes);

  // The barrier of this checkpoint is overdue.
  void Hurry(uint64_t checkpoint);
  // Takes an overdue barrier out of turn, once every channel has received it. Poll still gives what it
  // overtook. The end of all input is never overtaken, so the subtasks of a vertex finish in one checkpoint.
  std::optional<Overtaking> Overtake();

 private:
  struct Channel {
    Type row_type;
    CreditSink grant;
    std::deque<Element> queue;
    uint32_t exclusive = 1;
    uint32_t floating = 0;
    // Granted and not yet used. Below 0 after a large row, or rows that an overdue barrier pushed.
    int64_t credit = 1;
    uint32_t backlog = 0;
    // The latest barrier that it received, and the latest that Poll reached.
    uint64_t received_barrier = 0;
    uint64_t reached_barrier = 0;
  };

  std::optional<Arrival> Next(bool takes_rows) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<size_t> NextReadable(bool takes_rows) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool ReachBarrier(Channel& channel, uint64_t checkpoint) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<Arrival> CopyUpTo(uint64_t checkpoint) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<Overtaking> TakeOverdue();
  uint32_t TakeRows(Channel& channel, Element first, Steps steps) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  uint32_t FreeBuffers(Channel& channel, uint32_t buffers) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  StatusOr<Batch> Join(std::span<Element> rows, const Type& row_type);
  Status AppendTo(BatchBuilder& joined, Element& rows, const Type& row_type);

  BufferPool& pool_;
  const size_t batch_rows_;
  const std::function<void()> wake_;
  const Barriers barriers_;
  Debloater debloater_;
  std::atomic<uint64_t> overdue_ = 0;
  Mutex mutex_;
  std::deque<Channel> channels_;
  ChannelOrder order_ ABSL_GUARDED_BY(mutex_);
  Status status_ ABSL_GUARDED_BY(mutex_);
  uint32_t floating_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t turn_ ABSL_GUARDED_BY(mutex_) = 0;
  bool poller_waits_ ABSL_GUARDED_BY(mutex_) = true;
  // The last barrier that was aligned, the latest that any channel has reached, and how many have.
  uint64_t aligned_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t aligning_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t reached_ ABSL_GUARDED_BY(mutex_) = 0;
  Barrier latest_received_ ABSL_GUARDED_BY(mutex_);
  size_t ends_received_ ABSL_GUARDED_BY(mutex_) = 0;
  // How many elements of rows are lent, and since when the time for them has not been counted.
  size_t lent_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t lent_since_us_ ABSL_GUARDED_BY(mutex_) = 0;
  // For the polling thread only.
  std::vector<std::function<void()>> nudges_;
  std::vector<Element> taken_;
  std::vector<uint32_t> own_rows_;
  // Of what Poll gave last, unless that was a barrier. The task is busy with it until it polls again.
  std::optional<int64_t> given_at_us_;
  size_t given_bytes_ = 0;
};

}  // namespace weir
