// The local state of jobs, below a worker's data directory.
#pragma once

#include <map>
#include <set>
#include <string>

#include "common/base/clock.h"
#include "common/base/mutex.h"
#include "common/base/status.h"

namespace weir {

// Thread-safe.
class JobDirectories {
 public:
  // Removes the live state that an earlier process left. Its copies of checkpoints stay, for restores.
  explicit JobDirectories(const std::string& data_dir);

  // The job's directory, which need not exist. Only this user can reach it.
  StatusOr<std::string> PlaceFor(const std::string& job_id) const;
  void Remove(const std::string& job_id);
  // Removes the directories of jobs that have not been among `running` for ten minutes. Such a job has
  // moved, or ended while this worker was away.
  void Sweep(const std::set<std::string>& running);

 private:
  std::string Of(const std::string& job_id) const { return root_ + "/" + job_id; }

  const std::string root_;
  Mutex mutex_;
  std::map<std::string, Millis> unused_since_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
