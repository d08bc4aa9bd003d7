#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <vector>

namespace weir {

// The numbers of the splits whose readers have called, from any thread, to say that they have something to read.
class SourceCalls {
 public:
  void Add(size_t number) {
    const std::lock_guard lock(mutex_);
    numbers_.push_back(number);
    any_ = true;
  }

  std::vector<size_t> Take() {
    if (!any_) return {};
    const std::lock_guard lock(mutex_);
    any_ = false;
    return std::exchange(numbers_, {});
  }

 private:
  std::atomic<bool> any_ = false;
  std::mutex mutex_;
  std::vector<size_t> numbers_;
};

}  // namespace weir
