// The threads that serve a worker's sockets. Only the transport includes this, as Asio is slow to compile.
#pragma once

#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <cstdint>
#include <thread>
#include <vector>

#include "common/base/mutex.h"

namespace weir {

// Threads that share the work also wake each other, which slows a light load. So one is added only while those that
// there are have little time to spare, up to one for each core.
class IoThreads {
 public:
  // They run `io`, which must outlive them.
  IoThreads(asio::io_context& io, size_t at_first);
  // Stops it, and waits for the handlers that are running.
  ~IoThreads();

 private:
  void Add() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AwaitReview() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Review();

  asio::io_context& io_;
  Mutex mutex_;
  asio::steady_timer timer_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_ ABSL_GUARDED_BY(mutex_);
  // The time of the last review, and the CPU time that all had used by then.
  int64_t reviewed_us_ ABSL_GUARDED_BY(mutex_);
  int64_t used_us_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace weir
