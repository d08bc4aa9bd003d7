#include "coordinator/evolution/job_versions.h"

#include "common/base/options/option_list.h"
#include "coordinator/evolution/inheritance.h"

namespace weir {
namespace {

bool OutlivesUpgrade(const OptionSpec& option) {
  return !option.key.starts_with("table.") && &option != &opt::kRuntimeMode && &option != &opt::kOperatorChaining &&
         &option != &opt::kAllowDroppedState;
}

Status CheckFixedOptions(const JobConfig& before, const JobConfig& after) {
  const OptionSpec* changed = nullptr;
  if (before.key_groups != after.key_groups) changed = &opt::kMaxParallelism;
  if (before.checkpoint_dir != after.checkpoint_dir) changed = &opt::kCheckpointDir;
  if (before.savepoint != after.savepoint) changed = &opt::kSavepointPath;
  if (changed == nullptr) return OkStatus();
  return InvalidArgument("an upgrade goes on with the job's own state, so it cannot change {}", changed->key);
}

}  // namespace

StatusOr<JobVersion> Rescaled(const v1::SubmitRequest& job, uint32_t parallelism, const std::string& default_dir) {
  if (parallelism == 0) return InvalidArgument("the parallelism must be at least 1");
  JobVersion version{.request = job};
  WEIR_ASSIGN_OR_RETURN(const JobConfig before, ConfigOf(job, default_dir));
  if (parallelism > before.key_groups) {
    return InvalidArgument("the job's state is in {} key groups ({}), so its parallelism cannot be {}",
                           before.key_groups, opt::kMaxParallelism.key, parallelism);
  }
  const ScalingConfig& scaling = before.scaling;
  if (scaling.mode == ScalingConfig::Mode::kReactive) {
    return InvalidArgument("the job is reactive, so its parallelism follows the workers: start or stop some of those");
  }
  if (scaling.mode == ScalingConfig::Mode::kAutoscaled && (parallelism < scaling.least || parallelism > scaling.most)) {
    return InvalidArgument("the autoscaler keeps the job's parallelism from {} to {}: upgrade it with another {} or {}",
                           scaling.least, scaling.most, opt::kScalingMin.key, opt::kScalingMax.key);
  }
  version.request.set_parallelism(parallelism);
  WEIR_ASSIGN_OR_RETURN(version.config, ConfigOf(version.request, default_dir));
  return version;
}

StatusOr<JobVersion> Upgraded(const v1::SubmitRequest& job, const v1::OperationRequest::Upgrade& upgrade,
                              const Options& defaults, const std::string& default_dir) {
  if (job.attached()) {
    return InvalidArgument(
        "a client is printing the job's results, so it cannot be upgraded: stop it, and submit the "
        "new job with --from-savepoint");
  }
  WEIR_ASSIGN_OR_RETURN(const Options old_options, OptionsOf(job.graph()));
  WEIR_ASSIGN_OR_RETURN(const Options new_options, OptionsOf(upgrade.graph()));
  v1::SubmitRequest request = job;
  v1::JobGraph& graph = *request.mutable_graph() = upgrade.graph();
  for (const OptionSpec* option : AllOptions()) {
    if (!OutlivesUpgrade(*option) || !old_options.Has(*option) || new_options.Has(*option)) continue;
    (*graph.mutable_options())[std::string(option->key)] = old_options.values().find(option->key)->second;
    if (option == &opt::kJobName) graph.set_name(job.graph().name());
  }
  const bool new_default = new_options.Has(opt::kParallelism) &&
                           new_options.Integer(opt::kParallelism) != old_options.Integer(opt::kParallelism);
  if (upgrade.parallelism() != 0 || new_default) request.set_parallelism(upgrade.parallelism());

  JobVersion version;
  WEIR_ASSIGN_OR_RETURN(version.request, Admit(std::move(request), defaults));
  WEIR_ASSIGN_OR_RETURN(version.config, ConfigOf(version.request, default_dir));
  WEIR_ASSIGN_OR_RETURN(const JobConfig before, ConfigOf(job, default_dir));
  WEIR_RETURN_IF_ERROR(CheckFixedOptions(before, version.config));
  WEIR_RETURN_IF_ERROR(CheckStateFits(job.graph(), version.request.graph()));
  WEIR_RETURN_IF_ERROR(FitToPredecessor(job.graph(), *version.request.mutable_graph()));
  WEIR_ASSIGN_OR_RETURN(version.config, ConfigOf(version.request, default_dir));
  return version;
}

StatusOr<v1::JobRecord> Resumed(v1::JobRecord record, v1::SubmitRequest request) {
  if (!record.retained().empty()) {
    if (!record.has_resumed_graph()) *record.mutable_resumed_graph() = record.request().graph();
    WEIR_RETURN_IF_ERROR(CheckStateFits(record.resumed_graph(), request.graph()));
    WEIR_RETURN_IF_ERROR(FitToPredecessor(record.resumed_graph(), *request.mutable_graph()));
  }
  if (record.retained().empty() || ShareCheckpoints(record.resumed_graph(), request.graph()))
    record.clear_resumed_graph();
  *record.mutable_request() = std::move(request);
  return record;
}

}  // namespace weir
