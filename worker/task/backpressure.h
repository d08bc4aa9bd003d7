#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <utility>

#include "worker/network/output_channel.h"
#include "worker/task/stopwatch.h"

namespace weir {

// How a task waits for those that it sends to. It usually waits inside Emit, where it cannot take a
// checkpoint. So once a barrier is overdue, it overdraws its channels to get to the end of its step, and
// then waits in its loop until they have drained. For the task's thread.
class Backpressure {
 public:
  // `wake` is called, from any thread, when an overdrawn channel has drained.
  Backpressure(BufferPool& pool, std::function<void()> wake) : pool_(pool), wake_(std::move(wake)) {}
  ~Backpressure() { pool_.Return(overdraft_buffers_); }

  // `channel` has no room, since it was sent `bytes`. Gives the channel's error if that fails meanwhile.
  Status AwaitRoom(OutputChannel& channel, size_t bytes);
  // While this holds, the task must begin no step. It gives the buffers back once all channels have drained.
  bool IsOverdrawn();

  Stopwatch& stopwatch() { return stopwatch_; }
  const Stopwatch& stopwatch() const { return stopwatch_; }

 private:
  // False if the task or the pool is at its limit.
  bool Overdraw(OutputChannel& channel, size_t bytes);

  BufferPool& pool_;
  const std::function<void()> wake_;
  Stopwatch stopwatch_;
  std::set<OutputChannel*> overdrawn_;
  // The channels share the buffers, which debloating may leave nearly empty.
  int64_t overdraft_bytes_ = 0;
  int64_t overdraft_buffers_ = 0;
};

}  // namespace weir
