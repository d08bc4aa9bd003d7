// A real coordinator and a real worker in this process, for `weir run`.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/options/options.h"
#include "common/base/status.h"

namespace weir {

namespace v1 {
class JobGraph;
}  // namespace v1

class Coordinator;
class WebSite;
class Worker;

struct LocalClusterConfig {
  int slots = 1;
  // The coordinator and the worker each read those of their scope.
  Options options;
  // Where jobs and checkpoints outlive the process. Jobs found there wait to be submitted with
  // `resume`. If it is empty, nothing is left behind.
  std::string state_dir;
  // Where the dashboard is served, if anywhere.
  std::string http;
};

// It opens no port but `http`: the two meet their client at a socket in a directory that only this user can enter.
class LocalCluster {
 public:
  static StatusOr<std::unique_ptr<LocalCluster>> Start(const LocalClusterConfig& config);
  // Ends the jobs that still run as a crash would, without a checkpoint.
  ~LocalCluster();

  // By the coordinator's comparison, for a job of which it no longer has the plan.
  static bool ComputesTheSame(const v1::JobGraph& before, const v1::JobGraph& after);

  // The coordinator's. It is of use in this process only.
  const std::string& address() const;
  // It goes with the cluster.
  const std::string& temporary_dir() const { return temporary_dir_; }
  // Empty if there is no dashboard.
  std::string dashboard_url() const;

  // What removes the temporary files, for a process that exits without running destructors. Any
  // thread may call it, at any time.
  std::function<void()> Cleanup() const;

 private:
  LocalCluster() = default;

  std::string temporary_dir_;
  int temporary_dir_descriptor_ = -1;
  std::string worker_dir_;
  std::unique_ptr<Coordinator> coordinator_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<WebSite> web_;
};

}  // namespace weir
