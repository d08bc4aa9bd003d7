// The commands that take a script. Its jobs run one after another.
#include <algorithm>
#include <optional>
#include <set>

#include "client/cli/commands.h"
#include "client/cli/job_reporter.h"
#include "client/cli/job_runner.h"
#include "client/cli/script_loader.h"
#include "client/cli/state_directory.h"
#include "client/local/local_cluster.h"
#include "common/base/log.h"
#include "common/base/option_list.h"
#include "common/base/strings.h"
#include "common/rpc/daemon.h"

namespace weir {
namespace {

bool HasJob(const ScriptStep& step) { return step.job.has_value(); }

Status CheckSavepointsAreUsedOnce(const std::vector<ScriptStep>& steps) {
  std::set<std::string> used;
  for (const ScriptStep& step : steps) {
    const std::string path = step.options.Text(opt::kSavepointPath);
    if (!HasJob(step) || path.empty() || used.insert(path).second) continue;
    return InvalidArgument(
        "a savepoint is of one job, but several of the script's would start from '{}': put its INSERTs in one "
        "EXECUTE STATEMENT SET, or RESET '{}' after the first",
        path, opt::kSavepointPath.key);
  }
  return OkStatus();
}

class ScriptRun {
 public:
  // `state` may be null.
  ScriptRun(const LoadedScript& script, const JobRunnerConfig& config, StateDirectory* state, Console& console,
            Interrupts& interrupts)
      : steps_(script.steps),
        config_(config),
        state_(state),
        console_(console),
        interrupts_(interrupts),
        runner_(config, console, interrupts) {}

  ExitStatus Run() {
    if (const Status once = CheckSavepointsAreUsedOnce(steps_); !once.ok())
      return Conclude(once, console_, ExitStatus::kRefused);
    for (size_t index = 0; index < steps_.size() && !stopped_; ++index) {
      const Status status = HasJob(steps_[index]) ? RunJob(index) : runner_.PrintAnswer(steps_[index]);
      const bool refused = !any_ran_ && (absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status));
      if (!status.ok()) return Conclude(status, console_, refused ? ExitStatus::kRefused : ExitStatus::kFailed);
    }
    return ExitStatus::kDone;
  }

 private:
  Status RunJob(size_t index) {
    const ScriptStep& step = steps_[index];
    if (state_ != nullptr && index < state_->next_step()) return SkipFinished(step);
    if (interrupts_.token().stop_requested())
      return interrupts_.signalled() ? Cancelled("interrupted") : OutputClosed();
    WEIR_ASSIGN_OR_RETURN(v1::JobStatus job,
                          runner_.Submit(step, state_ != nullptr ? state_->JobId(index) : RandomHex(16)));
    any_ran_ = true;
    const bool is_last = std::none_of(steps_.begin() + index + 1, steps_.end(), HasJob);
    if (config_.detached) {
      WEIR_RETURN_IF_ERROR(Announce(step, job, is_last));
      if (is_last) return OutcomeOf(job);
    } else if (!config_.embedded) {
      console_.Note(fmt::format("submitted job {}", job.id()));
    }
    WEIR_ASSIGN_OR_RETURN(job, runner_.Attend(step, job));

    if (job.state() == v1::JobStatus::FINISHED) return state_ != nullptr ? state_->RecordFinished(index) : OkStatus();
    if (job.state() != v1::JobStatus::STOPPED && !(job.state() == v1::JobStatus::CANCELED && interrupts_.signalled())) {
      return OutcomeOf(job);
    }
    stopped_ = true;
    std::string note = job.state() == v1::JobStatus::STOPPED ? "the job was stopped" : "the query was cancelled";
    if (!is_last) note += ", and the jobs after it have not run";
    if (state_ != nullptr) note += "; the same command goes on from there";
    console_.Note(note);
    return OkStatus();
  }

  Status Announce(const ScriptStep& step, const v1::JobStatus& job, bool is_last) {
    WEIR_RETURN_IF_ERROR(console_.Write(job.id() + "\n"));
    if (step.result_type) console_.Note("warning: with --detach, the results of a query are dropped");
    if (is_last) {
      JobReporter(console_, job, config_.embedded).Report(job);
    } else {
      console_.Note("the script's next job is submitted once this one has finished");
    }
    return OkStatus();
  }

  Status SkipFinished(const ScriptStep& step) {
    console_.Note(fmt::format("the job {} has already finished, and is not run again: remove '{}' to start afresh",
                              Quoted(step.job->name()), state_->path()));
    return OkStatus();
  }

  const std::vector<ScriptStep>& steps_;
  JobRunnerConfig config_;
  StateDirectory* state_;
  Console& console_;
  Interrupts& interrupts_;
  JobRunner runner_;
  bool any_ran_ = false;
  bool stopped_ = false;
};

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
  const std::optional<LoadedScript> script = LoadScript(arguments, console);
  if (!script) return ExitStatus::kRefused;
  // The client reports what the daemons would warn of.
  const Options& options = script->daemon_options;
  SetLogLevel(options.Has(opt::kLogLevel) ? LogLevelNamed(options.Text(opt::kLogLevel)) : LogLevel::kError);

  std::optional<StateDirectory> state;
  if (!arguments.state_dir.empty()) {
    StatusOr<StateDirectory> opened = StateDirectory::Open(arguments.state_dir, *script);
    const ExitStatus if_error = absl::IsDataLoss(opened.status()) ? ExitStatus::kFailed : ExitStatus::kRefused;
    if (!opened.ok()) return Conclude(Annotate(opened.status(), "--state-dir"), console, if_error);
    state = *std::move(opened);
  }

  Interrupts interrupts(console);
  StatusOr<std::unique_ptr<LocalCluster>> started =
      LocalCluster::Start({.slots = SlotsFor(*script), .options = options, .state_dir = state ? state->path() : ""});
  if (!started.ok()) {
    return Conclude(started.status(), console,
                    absl::IsInvalidArgument(started.status()) ? ExitStatus::kRefused : ExitStatus::kFailed);
  }
  const std::unique_ptr<LocalCluster> cluster = *std::move(started);
  interrupts.BeforeExit(cluster->Cleanup());

  const JobRunnerConfig config{.coordinators = {cluster->address()},
                               .format = arguments.format,
                               .embedded = true,
                               .resumable = state.has_value()};
  if (state) {
    CoordinatorClient client(config.coordinators, console);
    const Status fits = Reconcile(*state, *script, client);
    if (!fits.ok()) return Conclude(fits, console, ExitStatus::kRefused);
  }
  return ScriptRun(*script, config, state ? &*state : nullptr, console, interrupts).Run();
}

ExitStatus SubmitCommand(const Arguments& arguments, Console& console) {
  StatusOr<std::vector<std::string>> coordinators = ParseCoordinators(arguments.coordinators);
  if (!coordinators.ok()) return Conclude(coordinators.status(), console, ExitStatus::kRefused);
  const std::optional<LoadedScript> script = LoadScript(arguments, console);
  if (!script) return ExitStatus::kRefused;
  for (const OptionSpec* option : AllOptions()) {
    if (!script->daemon_options.Has(*option)) continue;
    std::string_view owner = "the daemons";
    if (option->scope == OptionScope::kWorker) owner = "the workers";
    if (option->scope == OptionScope::kCoordinator) owner = "the coordinator";
    console.Note(
        fmt::format("the option '{}' belongs to {}, and has no effect on a submitted job", option->key, owner));
  }
  Interrupts interrupts(console);
  const JobRunnerConfig config{
      .coordinators = *std::move(coordinators), .format = arguments.format, .detached = arguments.detach};
  return ScriptRun(*script, config, nullptr, console, interrupts).Run();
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
