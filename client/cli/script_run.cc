#include "client/cli/script_run.h"

#include <algorithm>
#include <set>

#include "client/cli/render/job_reporter.h"
#include "common/base/log.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"

namespace weir {
namespace {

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
      if (status.ok()) continue;
      const bool refused = !any_ran_ && (absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status) ||
                                         absl::IsAlreadyExists(status));
      const ExitStatus outcome = Conclude(status, console_, refused ? ExitStatus::kRefused : ExitStatus::kFailed);
      if (!left_running_.empty()) console_.Note("the jobs that were started run on: " + JoinText(left_running_, ", "));
      return outcome;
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
      const bool waits = !is_last && !RunsBesideLaterJobs(step);
      WEIR_RETURN_IF_ERROR(Announce(step, job, waits));
      if (!waits && !job.ended()) left_running_.push_back(job.id());
      if (!waits) return OutcomeOf(job);
    } else if (!config_.embedded) {
      console_.Note(fmt::format("submitted job {}", job.id()));
    }
    if (step.endless && !step.result_type && !is_last) {
      console_.Note(
          fmt::format("warning: the job {} never ends, so those after it wait for ever: put the INSERTs in one EXECUTE "
                      "STATEMENT SET, or {}",
                      Quoted(step.job->name()),
                      config_.detached ? fmt::format("turn {} off", opt::kDmlSync.key) : "use `weir submit --detach`"));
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

  Status Announce(const ScriptStep& step, const v1::JobStatus& job, bool waits) {
    WEIR_RETURN_IF_ERROR(console_.Write(job.id() + "\n"));
    if (step.result_type) console_.Note("warning: with --detach, the results of a query are dropped");
    if (!waits) {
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
  std::vector<std::string> left_running_;
  bool any_ran_ = false;
  bool stopped_ = false;
};

}  // namespace

bool RunsBesideLaterJobs(const ScriptStep& step) { return step.endless && !step.options.Switch(opt::kDmlSync); }

ExitStatus RunScript(const LoadedScript& script, const JobRunnerConfig& config, StateDirectory* state, Console& console,
                     Interrupts& interrupts) {
  return ScriptRun(script, config, state, console, interrupts).Run();
}

StatusOr<std::unique_ptr<LocalCluster>> StartEmbeddedCluster(const LocalClusterConfig& config, Console& console) {
  // The client reports what the daemons would warn of.
  ConfigureLog(config.options, LogLevel::kError);
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<LocalCluster> cluster, LocalCluster::Start(config));
  if (!config.http.empty()) console.Note("the dashboard is at " + cluster->dashboard_url());
  return cluster;
}

}  // namespace weir
