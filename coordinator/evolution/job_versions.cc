#include "coordinator/evolution/job_versions.h"

#include <google/protobuf/util/message_differencer.h>

#include "common/base/options/option_list.h"
#include "common/checkpoint/savepoint.h"
#include "coordinator/backfill/backfill_plan.h"
#include "coordinator/evolution/inheritance.h"
#include "coordinator/evolution/zone_dependence.h"

namespace weir {
namespace {

using Differencer = google::protobuf::util::MessageDifferencer;

bool ShapesPlan(const OptionSpec& option) {
  return option.key.starts_with("table.") || &option == &opt::kRuntimeMode || &option == &opt::kOperatorChaining ||
         &option == &opt::kDeadLetters;
}

bool Outlives(const JobEdit& edit, const OptionSpec& option) {
  if (!edit.declarative()) return !ShapesPlan(option) && &option != &opt::kAllowDroppedState;
  return &option == &opt::kParallelism || &option == &opt::kMaxParallelism || &option == &opt::kCheckpointDir ||
         &option == &opt::kSavepointPath;
}

Status CheckFixedOptions(const JobConfig& before, const JobConfig& after) {
  const OptionSpec* changed = nullptr;
  if (before.key_groups != after.key_groups) changed = &opt::kMaxParallelism;
  if (before.checkpoint_dir != after.checkpoint_dir) changed = &opt::kCheckpointDir;
  if (before.savepoint != after.savepoint) changed = &opt::kSavepointPath;
  if (changed == nullptr) return OkStatus();
  return InvalidArgument("the job goes on with its own state, so it cannot change {}", changed->key);
}

// `job` with `graph` in place of its own, and with the options and the parallelism that outlive the edit.
StatusOr<v1::SubmitRequest> Edited(const v1::SubmitRequest& job, const v1::JobGraph& graph, const JobEdit& edit,
                                   const Options& defaults) {
  WEIR_ASSIGN_OR_RETURN(const Options old_options, OptionsOf(job.graph()));
  WEIR_ASSIGN_OR_RETURN(const Options new_options, OptionsOf(graph));
  v1::SubmitRequest request = job;
  if (edit.declarative()) request.set_follows(job.job_id());
  v1::JobGraph& edited = *request.mutable_graph() = graph;
  for (const OptionSpec* option : AllOptions()) {
    const bool is_pinned = option == &opt::kJobName && job.has_follows();
    if (!Outlives(edit, *option) || !old_options.Has(*option) || (new_options.Has(*option) && !is_pinned)) continue;
    (*edited.mutable_options())[std::string(option->key)] = old_options.values().find(option->key)->second;
    if (option == &opt::kJobName) edited.set_name(job.graph().name());
  }
  const bool new_default = new_options.Has(opt::kParallelism) &&
                           new_options.Integer(opt::kParallelism) != old_options.Integer(opt::kParallelism);
  if (edit.parallelism() != 0 || new_default) request.set_parallelism(edit.parallelism());
  return Admit(std::move(request), defaults);
}

// The job's own graph, with the options of the edit.
StatusOr<v1::JobGraph> AsItWas(const v1::JobRecord& record, const JobEdit& edit) {
  v1::JobGraph graph = HasState(record) ? GraphOfState(record) : record.request().graph();
  if (graph.operators().empty())
    return InvalidArgument("the job's plan was not kept: give it again, as in `weir resume ID JOB`");
  WEIR_ASSIGN_OR_RETURN(const Options options, OptionsOf(edit.graph()));
  for (const OptionSpec* option : AllOptions()) {
    if (!options.Has(*option)) continue;
    if (ShapesPlan(*option) || option == &opt::kJobName)
      return InvalidArgument("{} needs the job to be planned anew: give its script too", option->key);
    (*graph.mutable_options())[std::string(option->key)] = options.values().find(option->key)->second;
  }
  return graph;
}

bool BackfillWouldKeepAll(const v1::JobGraph& before, const JobVersion& version) {
  v1::JobGraph after = version.request.graph();
  const auto plan = PlanBackfill(before, version.uncorrected, version.config.checkpoint_dir, after).value_or(nullptr);
  return plan && std::ranges::none_of(plan->states.changes(), &v1::StatePlan::Change::loses_state);
}

Status TakeOverState(const v1::JobGraph& before, bool backfills, JobVersion& version) {
  v1::JobGraph& after = *version.request.mutable_graph();
  if (backfills) {
    WEIR_ASSIGN_OR_RETURN(version.backfill,
                          PlanBackfill(before, version.uncorrected, version.config.checkpoint_dir, after));
  }
  if (version.backfill) {
    ForgetCorrected(version.backfill->corrected, version.uncorrected);
    return CheckLosses(version.backfill->states, after);
  }
  if (Status fits = CheckStateFits(before, after); !fits.ok()) {
    if (!BackfillWouldKeepAll(before, version)) return fits;
    return InvalidArgument("{}, or --backfill to rebuild the state from the sources' history", Message(fits));
  }
  WEIR_RETURN_IF_ERROR(FitToPredecessor(before, after));
  NoteUncorrected(before, after, version.uncorrected);
  return OkStatus();
}

// What a sink has written before the first checkpoint is undone under its uid.
void KeepUidsOfSinks(const v1::JobGraph& before, v1::JobGraph& after) {
  const auto has = [](const v1::JobGraph& graph, const std::string& uid) {
    return std::ranges::count(graph.operators(), uid, &v1::Operator::uid) > 0;
  };
  for (v1::Operator& op : *after.mutable_operators()) {
    if (!op.has_sink() || has(before, op.uid())) continue;
    const auto old = std::ranges::find_if(before.operators(), [&](const v1::Operator& candidate) {
      return candidate.has_sink() && candidate.sink().table().name() == op.sink().table().name() &&
             !has(after, candidate.uid());
    });
    if (old != before.operators().end()) op.set_uid(old->uid());
  }
}

int64_t ParallelismOf(const v1::SubmitRequest& job) {
  if (job.parallelism() != 0) return job.parallelism();
  return OptionsOf(job.graph()).value_or(Options()).Integer(opt::kParallelism);
}

// All that decides what it does.
v1::JobGraph Essence(v1::JobGraph graph) {
  graph.clear_script();
  graph.mutable_options()->erase(std::string(opt::kAllowDroppedState.key));
  graph.mutable_options()->erase(std::string(opt::kParallelism.key));
  for (v1::Library& library : *graph.mutable_libraries()) library.clear_content();
  return graph;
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

StatusOr<JobVersion> Upgraded(const v1::JobRecord& record, const JobEdit& edit, const Options& defaults,
                              const std::string& default_dir) {
  const v1::SubmitRequest& job = record.request();
  if (job.attached()) {
    return InvalidArgument(
        "a client is printing the job's results, so it cannot be upgraded: stop it, and submit the "
        "new job with --from-savepoint");
  }
  JobVersion version;
  WEIR_ASSIGN_OR_RETURN(version.request, Edited(job, edit.graph(), edit, defaults));
  WEIR_ASSIGN_OR_RETURN(version.config, ConfigOf(version.request, default_dir));
  WEIR_ASSIGN_OR_RETURN(const JobConfig before, ConfigOf(job, default_dir));
  WEIR_RETURN_IF_ERROR(CheckFixedOptions(before, version.config));
  version.uncorrected = record.uncorrected();
  WEIR_RETURN_IF_ERROR(TakeOverState(job.graph(), edit.backfill(), version));
  WEIR_ASSIGN_OR_RETURN(version.config, ConfigOf(version.request, default_dir));
  return version;
}

bool RunsTheSame(const v1::SubmitRequest& before, const JobVersion& after) {
  if (after.backfill) return false;
  const bool scales_itself = after.config.scaling.mode != ScalingConfig::Mode::kFixed;
  if (!scales_itself && ParallelismOf(before) != ParallelismOf(after.request)) return false;
  return Differencer::Equals(Essence(before.graph()), Essence(after.request.graph()));
}

bool Repeats(const v1::JobGraph& finished, v1::JobGraph graph) {
  RemoveSecrets(graph);
  v1::SubmitRequest request;
  request.set_job_id("repeated");
  *request.mutable_graph() = std::move(graph);
  graph = Admit(std::move(request), Options()).value_or(v1::SubmitRequest()).graph();
  if (finished.operators().empty() || !FitToPredecessor(finished, graph).ok()) return false;
  if (ZoneOf(finished) != ZoneOf(graph)) return false;
  *graph.mutable_options() = finished.options();
  return Differencer::Equals(Essence(finished), Essence(std::move(graph)));
}

bool HasState(const v1::JobRecord& record) {
  return !record.stop_savepoint().empty() || (!record.retained().empty() && *record.retained().rbegin() != 0);
}

const v1::JobGraph& GraphOfState(const v1::JobRecord& record) {
  return record.has_resumed_graph() ? record.resumed_graph() : record.request().graph();
}

StatusOr<v1::SubmitRequest> ResumeRequest(const v1::JobRecord& record, const JobEdit& edit, const Options& defaults,
                                          const std::string& default_dir) {
  const v1::SubmitRequest& job = record.request();
  if (job.attached()) {
    return InvalidArgument(
        "the job's results went to a client, so it cannot be resumed: submit it with --from-savepoint {}",
        record.stop_savepoint().empty() ? record.status().checkpoints().directory() : record.stop_savepoint());
  }
  WEIR_ASSIGN_OR_RETURN(const v1::JobGraph graph,
                        edit.graph().operators().empty() ? AsItWas(record, edit) : edit.graph());
  WEIR_ASSIGN_OR_RETURN(v1::SubmitRequest request, Edited(job, graph, edit, defaults));
  if (!HasState(record)) return request;
  WEIR_ASSIGN_OR_RETURN(const JobConfig before, ConfigOf(job, default_dir));
  WEIR_ASSIGN_OR_RETURN(const JobConfig after, ConfigOf(request, default_dir));
  WEIR_RETURN_IF_ERROR(CheckFixedOptions(before, after));
  return request;
}

StatusOr<v1::JobRecord> Resumed(v1::JobRecord record, v1::SubmitRequest request, const std::string& default_dir) {
  WEIR_ASSIGN_OR_RETURN(const JobConfig before, ConfigOf(record.request(), default_dir));
  WEIR_ASSIGN_OR_RETURN(const JobConfig after, ConfigOf(request, default_dir));
  if (!record.has_resumed_graph()) *record.mutable_resumed_graph() = record.request().graph();
  if (HasState(record)) {
    if (before.key_groups != after.key_groups) {
      return FailedPrecondition("the state of job {} is in {} key groups, so {} must stay at that", request.job_id(),
                                before.key_groups, opt::kMaxParallelism.key);
    }
    WEIR_RETURN_IF_ERROR(CheckStateFits(record.resumed_graph(), request.graph()));
    WEIR_RETURN_IF_ERROR(FitToPredecessor(record.resumed_graph(), *request.mutable_graph()));
    NoteUncorrected(record.resumed_graph(), request.graph(), *record.mutable_uncorrected());
    if (record.stop_savepoint().empty() && ShareCheckpoints(record.resumed_graph(), request.graph()))
      record.clear_resumed_graph();
  } else if (record.retained().empty() || !after.savepoint.empty() || before.checkpoint_dir != after.checkpoint_dir) {
    record.clear_retained();
    record.clear_resumed_graph();
  } else {
    KeepUidsOfSinks(record.resumed_graph(), *request.mutable_graph());
  }
  *record.mutable_request() = std::move(request);
  return record;
}

}  // namespace weir
