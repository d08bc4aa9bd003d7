// Checks a submitted job, and reads the options that the coordinator acts on.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/options.h"
#include "common/base/status.h"
#include "coordinator/checkpoint_tracker.h"
#include "coordinator/restart_policy.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

struct JobConfig {
  // The slots of the first attempt, and of those after a restart.
  uint32_t parallelism = 1;
  uint32_t restart_parallelism = 1;
  uint32_t key_groups = 1;
  // The job's own.
  std::string checkpoint_dir;
  CheckpointConfig checkpoints;
  RestartConfig restarts;
  int64_t tolerable_crashes = 0;
  Millis client_timeout = kMaxTime;
};

// `request` with the job options of `defaults` that it does not set itself. InvalidArgument if its
// id, options or graph are malformed.
StatusOr<v1::SubmitRequest> Admit(v1::SubmitRequest request, const Options& defaults);

// For an admitted request. Its checkpoints go below `default_dir` unless an option names a place.
StatusOr<JobConfig> ConfigOf(const v1::SubmitRequest& request, const std::string& default_dir);

}  // namespace weir
