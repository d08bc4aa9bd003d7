// A coordinator: stores jobs, gives them the workers' slots, and takes them through checkpoints and restarts.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/clock.h"
#include "common/base/options/options.h"
#include "common/base/status.h"
#include "coordinator/server/mandate.h"

namespace weir {

class Cluster;

struct CoordinatorConfig {
  // For clients and workers alike: HOST:PORT, where port 0 picks a free one, or "unix:PATH".
  std::string listen;
  // For jobs, and for checkpoints unless an option says otherwise. It belongs to this coordinator alone.
  std::string data_dir;
  Options options;
  // False if no other coordinator will read `data_dir`, so that jobs need not be stored.
  bool store_jobs = true;
  // False leaves the unfinished jobs of `data_dir` STOPPED, until they are submitted with `resume`.
  bool resume_jobs = true;
  Mandate mandate;
};

// Owns its threads and its server. Thread-safe.
class Coordinator {
 public:
  // Serves weir.v1.Coordinator and weir.v1.WorkerGateway once it returns.
  // DataLoss, naming the file, if a stored job is damaged.
  static StatusOr<std::unique_ptr<Coordinator>> Start(const CoordinatorConfig& config);
  // The errors of Start that lie in `config` itself.
  static Status Check(const CoordinatorConfig& config);
  // Ends all calls, upon which workers cancel their tasks. Unfinished jobs stay in `data_dir`.
  virtual ~Coordinator() = default;

  // `listen`, with the port that was bound.
  virtual const std::string& address() const = 0;

  // Calls `look` while nothing changes, with the time of the cluster's own clock. Unavailable, with
  // nothing called, unless this coordinator leads. Every job waits meanwhile, so `look` must not block, nor keep
  // a reference.
  using Look = std::function<void(const Cluster& cluster, Millis now)>;
  virtual Status Inspect(const Look& look) = 0;
};

}  // namespace weir
