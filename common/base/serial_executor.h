#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace weir {

// Runs work on one thread of its own, in the order that it was posted. Thread-safe.
class SerialExecutor {
 public:
  SerialExecutor() = default;
  SerialExecutor(const SerialExecutor&) = delete;
  SerialExecutor& operator=(const SerialExecutor&) = delete;
  // Finishes all work first.
  ~SerialExecutor();

  void Post(std::function<void()> work);
  // Waits until all work that was posted is done.
  void Drain();

 private:
  void Run();

  std::mutex mutex_;
  std::condition_variable changed_;
  // The front is being run.
  std::deque<std::function<void()>> queue_;
  bool closing_ = false;
  // Started by the first Post.
  std::thread thread_;
};

}  // namespace weir
