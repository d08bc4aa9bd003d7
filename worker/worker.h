// A worker: runs the tasks that the coordinator deploys to its slots.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/options/options.h"
#include "common/base/status.h"

namespace weir {

struct WorkerConfig {
  // HOST:PORT, or "unix:PATH". They are tried in turn.
  std::vector<std::string> coordinators;
  int slots = 1;
  // For files of state. It belongs to this worker alone.
  std::string data_dir;
  Options options;
  // False for the only worker of an embedded cluster, which needs no ports.
  bool listen = true;
  // Where probes and metrics are served, if anywhere.
  std::string http;
};

class Worker {
 public:
  // Returns at once. The worker keeps trying to attach to a coordinator, also after losing one.
  static StatusOr<std::unique_ptr<Worker>> Start(WorkerConfig config);
  // Cancels all tasks and waits for them.
  virtual ~Worker() = default;

  // Takes no more tasks, and returns once its jobs have checkpointed and left, the coordinator is lost, or
  // `worker.drain-timeout` has passed.
  virtual void Drain() = 0;
};

}  // namespace weir
