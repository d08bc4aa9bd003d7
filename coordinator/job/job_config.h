// Checks a submitted job, and reads the options that the coordinator acts on.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "common/base/options/options.h"
#include "common/base/status.h"
#include "coordinator/checkpoint/checkpoint_tracker.h"
#include "coordinator/cluster/autoscaler.h"
#include "coordinator/evolution/corrections.h"
#include "coordinator/job/restart_policy.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

struct BackfillPlan;

struct JobConfig {
  // The slots that it asks for.
  uint32_t parallelism = 1;
  // If not 0, those after a restart.
  uint32_t drill_parallelism = 0;
  ScalingConfig scaling;
  uint32_t key_groups = 1;
  // The job's own.
  std::string checkpoint_dir;
  std::string savepoint_dir;
  // The one to start from, if any.
  std::string savepoint;
  CheckpointConfig checkpoints;
  RestartConfig restarts;
  int64_t tolerable_crashes = 0;
  Millis client_timeout = kMaxTime;
};

// What a job runs, which a rescale or an upgrade replaces.
struct JobVersion {
  v1::SubmitRequest request;
  JobConfig config;
  // The rest is for an upgrade.
  EarlierVersions uncorrected = {};
  // If not null, state is to be rebuilt first.
  std::shared_ptr<const BackfillPlan> backfill = {};
};

// InvalidArgument unless the id of a job or an operation is safe in a path.
Status CheckId(std::string_view what, const std::string& id);
// InvalidArgument if they are malformed.
StatusOr<Options> OptionsOf(const v1::JobGraph& graph);

// Whether its name is its `pipeline.name`, and not made up from its sinks.
bool IsNamedExplicitly(const v1::JobGraph& graph);

// `request` with the job options of `defaults` that it does not set itself. InvalidArgument if its
// id, options or graph are malformed.
StatusOr<v1::SubmitRequest> Admit(v1::SubmitRequest request, const Options& defaults);

// For an admitted request. Its checkpoints go below `default_dir` unless an option names a place.
StatusOr<JobConfig> ConfigOf(const v1::SubmitRequest& request, const std::string& default_dir);

}  // namespace weir
