#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

#include "common/base/mutex.h"

namespace weir {

// The numbers of the splits whose readers have called, from any thread, to say that they have something to read.
class SourceCalls {
 public:
  void Add(size_t number) {
    const MutexLock lock(mutex_);
    numbers_.push_back(number);
    any_ = true;
  }

  std::vector<size_t> Take() {
    if (!any_) return {};
    const MutexLock lock(mutex_);
    any_ = false;
    return std::exchange(numbers_, {});
  }

 private:
  std::atomic<bool> any_ = false;
  Mutex mutex_;
  std::vector<size_t> numbers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
