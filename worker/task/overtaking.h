// Where and when the barriers of a job with unaligned checkpoints overtake rows.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "weir/v1/job_graph.pb.h"
#include "worker/network/element.h"

namespace weir {

// For the inputs of each vertex. Barriers overtake only where a restore at any parallelism can tell
// which subtask each stored row belongs to, and which watermark it came after.
std::vector<Barriers> BarriersOfVertices(const v1::JobGraph& graph);

// Says when a checkpoint has had its time to align. Every worker of a job hears of each checkpoint, and
// times it for its own tasks, which may all be waiting. Thread-safe.
class AlignmentTimer {
 public:
  // `on_overdue` is called with a checkpoint's id, from any thread, but not after destruction.
  AlignmentTimer(Millis timeout, std::function<void(uint64_t)> on_overdue);

  // Replaces any checkpoint that is being timed.
  void Start(uint64_t checkpoint);

 private:
  void Run(const std::stop_token& stop);

  const std::chrono::milliseconds timeout_;
  const std::function<void(uint64_t)> on_overdue_;
  Mutex mutex_;
  std::condition_variable_any started_;
  uint64_t checkpoint_ ABSL_GUARDED_BY(mutex_) = 0;
  std::jthread thread_;
};

}  // namespace weir
