// The commands that run a script, or explain it.
#include <algorithm>
#include <optional>
#include <set>

#include "client/cli/commands/commands.h"
#include "client/cli/precedents.h"
#include "client/cli/render/status_text.h"
#include "client/cli/script_run.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"

namespace weir {
namespace {

int SlotsFor(const LoadedScript& script) {
  int64_t slots = 1;
  for (const ScriptStep& step : script.steps) {
    slots =
        std::max({slots, step.options.Integer(opt::kParallelism), step.options.Integer(opt::kDrillRestartParallelism)});
  }
  return static_cast<int>(slots);
}

bool HasStateToGoOnFrom(const v1::JobStatus& job) {
  return job.resumable() && (job.checkpoints().completed() > 0 || job.restored_checkpoint() > 0);
}

// A job is known by its place in the script, so that must not change while anything depends on it.
Status CheckPlaces(const StateDirectory& state, const LoadedScript& script, const v1::ListJobsResponse& known) {
  const auto is_known = [&](size_t step) {
    return std::ranges::count(known.jobs(), state.JobId(step), &v1::JobStatus::id) > 0;
  };
  const auto refusal = [&](std::string_view what) {
    return FailedPrecondition(
        "the script has changed since the run in '{}' began, and {}: run the earlier script, or name a new --state-dir "
        "to start afresh",
        state.path(), what);
  };
  std::string next_job;
  for (size_t step = 0; step < script.steps.size() && next_job.empty(); ++step) {
    if (!HasJob(script.steps[step])) continue;
    if (step >= state.next_step()) {
      next_job = state.JobId(step);
      continue;
    }
    const StatusOr<bool> has_run = state.HasRun(step, *script.steps[step].job);
    if (!absl::IsNotFound(has_run.status())) WEIR_RETURN_IF_ERROR(has_run.status());
    if (!has_run.value_or(is_known(step)))
      return refusal(fmt::format("its job {} is not the one that has finished in its place",
                                 Quoted(script.steps[step].job->name())));
  }
  for (const v1::JobStatus& job : known.jobs()) {
    if (HasStateToGoOnFrom(job) && job.id() != next_job)
      return refusal(fmt::format("no job is in the place of {}, which has not finished", Quoted(job.name())));
  }
  return OkStatus();
}

// Brings the manifest up to date with the coordinator's jobs, checks that the script fits them, and notes its plans.
Status Reconcile(StateDirectory& state, const LoadedScript& script, CoordinatorClient& client) {
  WEIR_ASSIGN_OR_RETURN(const v1::ListJobsResponse known, client.ListJobs());
  // The process before may have died just after its job finished.
  for (size_t index = state.next_step(); index < script.steps.size(); ++index) {
    const auto job = std::ranges::find(known.jobs(), state.JobId(index), &v1::JobStatus::id);
    if (job != known.jobs().end() && job->state() == v1::JobStatus::FINISHED)
      WEIR_RETURN_IF_ERROR(state.RecordFinished(index));
  }
  WEIR_RETURN_IF_ERROR(CheckPlaces(state, script, known));
  // Before any precedent changes them, as a job that has finished leaves none for its plan to follow again.
  for (size_t index = state.next_step(); index < script.steps.size(); ++index) {
    const ScriptStep& step = script.steps[index];
    // An empty plan replaces that of a job which stood in this place and never ran.
    WEIR_RETURN_IF_ERROR(state.RecordPlan(index, HasJob(step) ? *step.job : v1::JobGraph()));
  }
  return OkStatus();
}

// Says what becomes of the state of the job that goes on, unless all is plainly kept. If there is no plan, the
// submission says why.
void ReportEdit(const StateDirectory& state, const LoadedScript& script, CoordinatorClient& client, Console& console) {
  const auto next =
      std::find_if(script.steps.begin() + std::min(state.next_step(), script.steps.size()), script.steps.end(), HasJob);
  if (next == script.steps.end()) return;
  const StatusOr<v1::StatePlan> plan = client.PlanState(state.JobId(next - script.steps.begin()), *next->job);
  const auto is_news = [](const v1::StatePlan::Change& change) {
    return change.kind() != v1::StatePlan::Change::KEPT || !change.detail().empty();
  };
  if (plan.ok() && std::ranges::any_of(plan->changes(), is_news)) console.NoteVerbatim(StatePlanAsText(*plan));
}

bool HasExplicitName(const v1::JobGraph& job) {
  const auto name = job.options().find(std::string(opt::kJobName.key));
  return name != job.options().end() && !name->second.empty();
}

// No two jobs run under one `pipeline.name`, so one that starts beside another of its name gets a number.
void NumberNamesakes(LoadedScript& script) {
  std::set<std::string> written;
  for (const ScriptStep& step : script.steps) {
    if (HasJob(step)) written.insert(step.job->name());
  }
  std::set<std::string> running;
  for (ScriptStep& step : script.steps) {
    if (!HasJob(step)) continue;
    const std::string own = step.job->name();
    std::string name = own;
    for (int number = 2; running.contains(name) || (name != own && written.contains(name)); ++number)
      name = fmt::format("{}-{}", own, number);
    if (name != own) {
      step.job->set_name(name);
      (*step.job->mutable_options())[std::string(opt::kJobName.key)] = name;
    }
    if (RunsBesideLaterJobs(step) && HasExplicitName(*step.job)) running.insert(name);
  }
}

// The coordinator would refuse a later job only once those before it have run again.
Status CheckLaterNamesAreFree(const LoadedScript& script, CoordinatorClient& client) {
  std::set<std::string> names;
  bool is_first = true;
  for (const ScriptStep& step : script.steps) {
    if (HasJob(step) && !std::exchange(is_first, false) && HasExplicitName(*step.job)) names.insert(step.job->name());
  }
  if (names.empty()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const v1::ListJobsResponse known, client.ListJobs());
  for (const v1::JobStatus& job : known.jobs()) {
    if (job.ended() || !names.contains(job.name())) continue;
    return InvalidArgument(
        "job {} already runs under the name {}, so none of the script's jobs is submitted: end it, or give them "
        "another {}",
        job.id(), Quoted(job.name()), opt::kJobName.key);
  }
  return OkStatus();
}

}  // namespace

ExitStatus RunCommand(const Arguments& arguments, Console& console) {
  std::optional<LoadedScript> script = LoadScript(arguments, console);
  if (!script) return ExitStatus::kRefused;

  std::optional<StateDirectory> state;
  if (!arguments.state_dir.empty()) {
    StatusOr<StateDirectory> opened = StateDirectory::Open(arguments.state_dir);
    const ExitStatus if_error = absl::IsDataLoss(opened.status()) ? ExitStatus::kFailed : ExitStatus::kRefused;
    if (!opened.ok()) return Conclude(Annotate(opened.status(), "--state-dir"), console, if_error);
    state = *std::move(opened);
  }

  Interrupts interrupts(console);
  StatusOr<std::unique_ptr<LocalCluster>> started = StartEmbeddedCluster({.slots = SlotsFor(*script),
                                                                          .options = script->daemon_options,
                                                                          .state_dir = state ? state->path() : "",
                                                                          .http = arguments.http},
                                                                         console);
  if (!started.ok()) return Conclude(started.status(), console, ExitStatusFor(started.status()));
  const std::unique_ptr<LocalCluster> cluster = *std::move(started);
  interrupts.BeforeExit(cluster->Cleanup());

  const JobRunnerConfig config{.coordinators = {cluster->address()},
                               .format = arguments.format,
                               .embedded = true,
                               .resumable = state.has_value()};
  CoordinatorClient client(config.coordinators, console);
  if (const Status fits = state ? Reconcile(*state, *script, client) : OkStatus(); !fits.ok())
    return Conclude(fits, console, ExitStatus::kRefused);
  const auto job_id = [&](size_t step) { return state ? state->JobId(step) : ""; };
  if (const Status planned = FollowPrecedents(*script, job_id, client, console); !planned.ok())
    return Conclude(planned, console, ExitStatusFor(planned));
  if (state) ReportEdit(*state, *script, client, console);
  return RunScript(*script, config, state ? &*state : nullptr, console, interrupts);
}

ExitStatus SubmitCommand(const Arguments& arguments, Console& console) {
  StatusOr<std::vector<std::string>> coordinators = ParseCoordinators(arguments.coordinators);
  if (!coordinators.ok()) return Conclude(coordinators.status(), console, ExitStatus::kRefused);
  std::optional<LoadedScript> script = LoadScript(arguments, console);
  if (!script) return ExitStatus::kRefused;
  NoteIdleOptions(*script, Options(), console);
  CoordinatorClient client(*coordinators, console);
  const auto no_job = [](size_t /*step*/) { return std::string(); };
  if (const Status planned = FollowPrecedents(*script, no_job, client, console); !planned.ok())
    return Conclude(planned, console, ExitStatusFor(planned));
  if (arguments.detach) NumberNamesakes(*script);
  if (const Status free = CheckLaterNamesAreFree(*script, client); !free.ok())
    return Conclude(free, console, ExitStatusFor(free));
  Interrupts interrupts(console);
  const JobRunnerConfig config{
      .coordinators = *std::move(coordinators), .format = arguments.format, .detached = arguments.detach};
  return RunScript(*script, config, nullptr, console, interrupts);
}

ExitStatus ExplainCommand(const Arguments& arguments, Console& console) {
  const std::optional<LoadedScript> script = LoadScript(arguments, console);
  if (!script) return ExitStatus::kRefused;
  std::string text;
  for (const ScriptStep& step : script->steps) {
    if (step.explanation.empty()) continue;
    if (!text.empty()) text += '\n';
    for (const std::string_view line : SplitText(TrimSpace(step.explanation), '\n')) text += Printable(line) + '\n';
  }
  return Conclude(console.Write(text), console);
}

}  // namespace weir
