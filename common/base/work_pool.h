// Work in the background on a bounded number of threads, for transfers whose buffers must not grow with their count.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <stop_token>
#include <vector>

#include "common/base/executor.h"
#include "common/base/mutex.h"
#include "common/base/status.h"

namespace weir {

// Starts work in the order in which it was posted, at most `width` at a time. It has no threads until it needs them,
// and finishes all work before it is destroyed. Thread-safe, but work must not wait for other work of its own pool.
class WorkPool {
 public:
  explicit WorkPool(size_t width);

  void Post(std::function<void()> work);
  // Calls `work` for 0 up to `count`, side by side and under the caller's cancellation, and waits. After an error,
  // which it returns, it starts no more. Where only one call can run at a time, the caller's thread makes them.
  Status ForEach(size_t count, const std::function<Status(size_t)>& work);

 private:
  void Serve(size_t lane);

  const size_t width_;
  Mutex mutex_;
  std::deque<std::function<void()>> waiting_ ABSL_GUARDED_BY(mutex_);
  std::vector<size_t> free_lanes_ ABSL_GUARDED_BY(mutex_);
  // Last, as its work reads the members above.
  Executor executor_;
};

// One owner's work in pools that it shares with others. The work is cancelled by `stop`, and by the destructor, which
// waits for it. So make this the last member of whatever the work uses. Thread-safe.
class WorkGroup {
 public:
  explicit WorkGroup(const std::stop_token& stop) : on_stop_(stop, [this] { stop_.request_stop(); }) {}
  ~WorkGroup();

  // `work` runs even if it is cancelled by then.
  void Post(WorkPool& pool, std::function<void()> work);
  void Await();

 private:
  std::stop_source stop_;
  const std::stop_callback<std::function<void()>> on_stop_;
  Mutex mutex_;
  std::condition_variable ended_;
  size_t unfinished_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace weir
