// The directory of `weir run --state-dir`, which belongs to one run of a script.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "common/base/status.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

// Its manifest says how far the run has come. The embedded coordinator keeps jobs and checkpoints beside that, and
// judges an edit of a job that has not finished. For one thread. A change is durable once OK, and otherwise whole or
// absent.
class StateDirectory {
 public:
  // Locks the directory for as long as the result lives, and begins a run if it has none.
  // FailedPrecondition if it is in use or holds something else, and DataLoss if the manifest is damaged.
  static StatusOr<StateDirectory> Open(const std::string& path);

  // Absolute.
  const std::string& path() const { return path_; }
  // The same in every process of the run.
  std::string JobId(size_t step) const;

  // The steps before this one have finished. The coordinator knows too, but forgets old jobs and their plans.
  size_t next_step() const { return next_step_; }
  Status RecordFinished(size_t step);

  // Keeps the plan of a step that has yet to finish, without its secrets.
  Status RecordPlan(size_t step, v1::JobGraph plan) const;
  // Whether `plan` would give the results that the recorded one did. NotFound if none was recorded.
  StatusOr<bool> HasRun(size_t step, v1::JobGraph plan) const;

 private:
  StateDirectory() = default;
  std::string ManifestPath() const { return path_ + "/manifest"; }
  std::string PlanPath(size_t step) const;
  Status Parse(std::string_view manifest);
  Status Save() const;

  std::shared_ptr<void> lock_;
  std::string path_;
  std::string run_;
  size_t next_step_ = 0;
};

}  // namespace weir
