// Runs the steps of a script, one after another. A detached run does not wait for a job that never ends.
#pragma once

#include <memory>

#include "client/cli/job_runner.h"
#include "client/cli/script_loader.h"
#include "client/cli/state_directory.h"
#include "client/local/local_cluster.h"

namespace weir {

// Whether a detached run goes on to the next step while this one's job runs.
bool RunsBesideLaterJobs(const ScriptStep& step);

// Reports what goes wrong. `state` may be null.
ExitStatus RunScript(const LoadedScript& script, const JobRunnerConfig& config, StateDirectory* state, Console& console,
                     Interrupts& interrupts);

// Also sets up the log, and says where the dashboard is. REQUIRES: an Interrupts has been made.
StatusOr<std::unique_ptr<LocalCluster>> StartEmbeddedCluster(const LocalClusterConfig& config, Console& console);

}  // namespace weir
