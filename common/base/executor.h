#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "common/base/mutex.h"

namespace weir {

// Runs work in the background: that of one lane in the order in which it was posted, and that of different lanes side
// by side. It starts a thread whenever all are busy, so work that blocks holds up no other lane. Thread-safe.
class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  // Finishes all work first.
  ~Executor();

  // `work` is destroyed on its thread, before the lane's next begins. It runs in no CancelScope.
  void Post(const std::string& lane, std::function<void()> work);
  void Post(std::function<void()> work) { Post("", std::move(work)); }
  // Waits until no work is left. REQUIRES: it is not called by that work.
  void Drain();

 private:
  void Serve();

  Mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable drained_;
  // A lane is here while it has work that waits or runs.
  std::map<std::string, std::deque<std::function<void()>>> lanes_ ABSL_GUARDED_BY(mutex_);
  // Those that no thread has taken.
  std::deque<std::string> ready_ ABSL_GUARDED_BY(mutex_);
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> threads_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
