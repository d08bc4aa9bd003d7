// The commands that take a script. Its jobs run one after another.
#include <algorithm>
#include <optional>

#include "client/cli/commands/commands.h"
#include "client/cli/precedents.h"
#include "client/cli/script_run.h"
#include "common/base/option_list.h"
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

// Brings the manifest up to date with the coordinator's jobs, and checks that the script fits them.
Status Reconcile(StateDirectory& state, const LoadedScript& script, CoordinatorClient& client) {
  WEIR_ASSIGN_OR_RETURN(const v1::ListJobsResponse known, client.ListJobs());
  if (!state.BelongsTo(script)) {
    // A script that has only ever failed at its start is being corrected.
    const bool untouched = state.next_step() == 0 && std::ranges::all_of(known.jobs(), [](const v1::JobStatus& job) {
                             return job.state() == v1::JobStatus::FAILED && job.checkpoints().completed() == 0;
                           });
    if (untouched) return state.Reassign(script);
    return FailedPrecondition(
        "the script has changed since the run in '{}' began, so that run's state does not fit it: run the earlier "
        "script, or name a new --state-dir to start afresh",
        state.path());
  }
  // The process before may have died just after its job finished.
  for (size_t index = state.next_step(); index < script.steps.size(); ++index) {
    const auto job = std::ranges::find(known.jobs(), state.JobId(index), &v1::JobStatus::id);
    if (job != known.jobs().end() && job->state() == v1::JobStatus::FINISHED) return state.RecordFinished(index);
  }
  return OkStatus();
}

}  // namespace

ExitStatus RunCommand(const Arguments& arguments, Console& console) {
  std::optional<LoadedScript> script = LoadScript(arguments, console);
  if (!script) return ExitStatus::kRefused;

  std::optional<StateDirectory> state;
  if (!arguments.state_dir.empty()) {
    StatusOr<StateDirectory> opened = StateDirectory::Open(arguments.state_dir, *script);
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
