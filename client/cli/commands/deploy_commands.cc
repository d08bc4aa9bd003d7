// The commands that give a job another script, or take it on. Ctrl-C ends the command, but not what it has asked for.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "client/cli/commands/commands.h"
#include "client/cli/job_operations.h"
#include "client/cli/precedents.h"
#include "client/cli/render/status_text.h"
#include "common/base/json.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/net/reports/status_json.h"

namespace weir {
namespace {

using Edit = v1::OperationRequest::Upgrade;
using Change = v1::StatePlan::Change;

void SetParallelism(const Arguments& arguments, const Options& options, Edit& edit) {
  const auto sets_parallelism = [](const std::string& text) { return text.starts_with(opt::kParallelism.key); };
  if (std::ranges::any_of(arguments.assignments, sets_parallelism))
    edit.set_parallelism(options.Integer(opt::kParallelism));
}

// The script's one job, planned to take over the state of `job_id`, which may be empty.
StatusOr<Edit> EditOf(LoadedScript script, const std::string& job_id, const Arguments& arguments,
                      CoordinatorClient& client, Console& console) {
  if (const auto jobs = std::ranges::count_if(script.steps, HasJob); jobs != 1) {
    return InvalidArgument("the command takes one job, and the script has {}{}", jobs,
                           jobs == 0 ? "" : ": put its INSERTs in one EXECUTE STATEMENT SET");
  }
  WEIR_RETURN_IF_ERROR(FollowPrecedents(script, [&](size_t /*step*/) { return job_id; }, client, console));
  const ScriptStep& step = *std::ranges::find_if(script.steps, HasJob);
  Edit edit;
  *edit.mutable_graph() = *step.job;
  SetParallelism(arguments, step.options, edit);
  edit.set_backfill(arguments.backfill);
  return edit;
}

// For a job that goes on as it was, but for these options.
Edit EditOfOptions(const Options& options, const Arguments& arguments) {
  Edit edit;
  for (const OptionSpec* option : AllOptions()) {
    if (option->scope != OptionScope::kJob || !options.Has(*option)) continue;
    (*edit.mutable_graph()->mutable_options())[std::string(option->key)] = options.values().find(option->key)->second;
  }
  SetParallelism(arguments, options, edit);
  return edit;
}

StatusOr<v1::Operation> Upgrade(CoordinatorClient& client, const v1::JobStatus& job, Edit edit) {
  v1::OperationRequest request;
  *request.mutable_upgrade() = std::move(edit);
  return Operate(client, job.id(), std::move(request));
}

StatusOr<v1::Operation> Resume(CoordinatorClient& client, const v1::JobStatus& job, Edit edit) {
  v1::OperationRequest request;
  *request.mutable_resume() = std::move(edit);
  return Operate(client, job.id(), std::move(request));
}

void NoteLoss(const v1::StatePlan& plan, Console& console) {
  if (std::ranges::any_of(plan.changes(), &Change::loses_state))
    console.Note("this edit loses state or leaves wrong results, so it needs --allow-dropped-state");
}

Status PrintPlan(const v1::StatePlan& plan, const Arguments& arguments, Console& console) {
  if (arguments.format != OutputFormat::kJson) WEIR_RETURN_IF_ERROR(console.Write(StatePlanAsText(plan)));
  if (!arguments.dry_run) return OkStatus();
  NoteLoss(plan, console);
  return arguments.format == OutputFormat::kJson ? console.Write(OperationAsJson(nullptr, &plan)) : OkStatus();
}

// Each step that it asks of the coordinator is refused if the name's job is no longer as it was seen, and then it looks
// again. So any number of these may run at once.
class Application {
 public:
  Application(const Arguments& arguments, const LoadedScript& script, CoordinatorClient& client, Console& console)
      : arguments_(arguments), script_(script), client_(client), console_(console) {}

  Status Run() {
    constexpr int kMostRounds = 10;
    WEIR_ASSIGN_OR_RETURN(v1::JobStatus job, FindJob());
    for (int round = 1;; ++round) {
      Status outcome = ActOn(job);
      if (acted_ || round == kMostRounds) return outcome;
      WEIR_ASSIGN_OR_RETURN(v1::JobStatus now, FindJob());
      if (now.id() == job.id() && now.ended_at_ms() == job.ended_at_ms()) return outcome;
      job = std::move(now);
    }
  }

 private:
  // Without an id if there is none. One that is being stopped or cancelled is waited for.
  StatusOr<v1::JobStatus> FindJob() {
    StatusOr<v1::JobStatus> job = client_.GetJob(arguments_.job_name);
    if (absl::IsNotFound(job.status()) || (job.ok() && job->name() != arguments_.job_name)) return v1::JobStatus();
    if (!job.ok() || (job->state() != v1::JobStatus::STOPPING && job->state() != v1::JobStatus::CANCELLING)) return job;
    return client_.Follow(job->id(), /*results=*/false, Options().Integer(opt::kClientTimeout),
                          [](const v1::ResultEvent& /*event*/) { return OkStatus(); });
  }

  Status ActOn(const v1::JobStatus& job) {
    WEIR_ASSIGN_OR_RETURN(Edit edit, EditOf(script_, job.id(), arguments_, client_, console_));
    edit.set_declarative(true);
    edit.mutable_graph()->set_name(arguments_.job_name);
    auto& options = *edit.mutable_graph()->mutable_options();
    options[std::string(opt::kJobName.key)] = arguments_.job_name;
    if (job.id().empty()) return Submit(job, edit);

    // A pipeline that names a savepoint does so every time, and means the first.
    const bool has_state = !job.ended() || (job.resumable() && HasRun(job));
    const bool names_savepoint = has_state && options.erase(std::string(opt::kSavepointPath.key)) > 0;
    if (names_savepoint) console_.Note(fmt::format("job {} has its own state, so the savepoint is not used", job.id()));
    WEIR_ASSIGN_OR_RETURN(plan_, client_.PlanState(job.id(), edit));
    if (plan_.unchanged()) return Report(kNothing, job.id());
    if (job.ended() && !job.resumable()) return Submit(job, edit);
    if (job.state() == v1::JobStatus::FAILED && Rebuilds()) {
      return InvalidArgument(
          "job {} has failed, and a backfill needs it to run: take it on with `weir resume`, with only its fault "
          "mended, and then apply this script again",
          job.id());
    }
    if (arguments_.dry_run) return Report(job.ended() ? kResume : kUpgrade, job.id());
    console_.NoteVerbatim(StatePlanAsText(plan_));
    return job.ended() ? ResumeWith(job, std::move(edit)) : UpgradeTo(job, std::move(edit));
  }

  bool Rebuilds() const { return std::ranges::count(plan_.changes(), Change::REBUILT, &Change::kind) > 0; }

  static bool HasRun(const v1::JobStatus& job) {
    return job.checkpoints().completed() > 0 || job.restored_checkpoint() > 0;
  }

  Status Submit(const v1::JobStatus& last, const Edit& edit) {
    if (last.state() == v1::JobStatus::STOPPED || (last.state() == v1::JobStatus::FAILED && HasRun(last))) {
      return InvalidArgument(
          "job {} has {}, and a new one would write its output again: if that is wanted, start it with `weir submit "
          "--detach --set {}=NAME`",
          last.id(), last.state() == v1::JobStatus::STOPPED ? "stopped for good" : "failed and kept no checkpoint",
          opt::kJobName.key);
    }
    const bool has_savepoint = edit.graph().options().contains(std::string(opt::kSavepointPath.key));
    if (has_savepoint) {
      WEIR_ASSIGN_OR_RETURN(plan_, client_.PlanState("", edit.graph()));
    }
    if (arguments_.dry_run) return Report(kSubmit, "");
    console_.NoteVerbatim(StatePlanAsText(plan_));
    v1::SubmitRequest request;
    request.set_job_id(RandomHex(16));
    *request.mutable_graph() = edit.graph();
    request.set_follows(last.id());
    WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, client_.Submit(request));
    acted_ = true;
    WEIR_RETURN_IF_ERROR(AwaitStart(client_, job, console_));
    return Report(kSubmit, job.id());
  }

  Status ResumeWith(const v1::JobStatus& job, Edit edit) {
    const bool backfills = Rebuilds();
    if (backfills) console_.Note("a backfill needs the job to run, so it first goes on as it was");
    WEIR_RETURN_IF_ERROR(Resume(client_, job, backfills ? Edit() : edit).status());
    acted_ = true;
    WEIR_RETURN_IF_ERROR(AwaitStart(client_, job, console_));
    if (!backfills) return Report(kResume, job.id());
    return UpgradeTo(job, std::move(edit));
  }

  Status UpgradeTo(const v1::JobStatus& job, Edit edit) {
    WEIR_ASSIGN_OR_RETURN(const v1::Operation done, Upgrade(client_, job, std::move(edit)));
    WEIR_RETURN_IF_ERROR(FailureOf(done));
    return Report(done.unchanged() ? kNothing : kUpgrade, job.id());
  }

  struct Action {
    std::string_view name;
    std::string_view done;
  };
  static constexpr Action kSubmit = {"submit", "was submitted"};
  static constexpr Action kUpgrade = {"upgrade", "was upgraded"};
  static constexpr Action kResume = {"resume", "was resumed"};
  static constexpr Action kNothing = {"nothing", "is up to date, so there is nothing to do"};

  Status Report(const Action& action, const std::string& job_id) {
    acted_ = true;
    const std::string name = Quoted(arguments_.job_name);
    const bool is_done = !arguments_.dry_run || &action == &kNothing;
    console_.Note(is_done ? fmt::format("the job {} {}", name, action.done)
                          : fmt::format("this would {} the job {}", action.name, name));
    if (arguments_.dry_run) NoteLoss(plan_, console_);
    if (arguments_.format != OutputFormat::kJson)
      return console_.Write(arguments_.dry_run ? StatePlanAsText(plan_) : job_id + "\n");
    const Json plan = Json::parse(OperationAsJson(nullptr, &plan_))["plan"];
    const Json report = {{"action", action.name}, {"job", TextOrNull(job_id)}, {"plan", plan}};
    return console_.Write(DumpJson(report) + "\n");
  }

  const Arguments& arguments_;
  const LoadedScript& script_;
  CoordinatorClient& client_;
  Console& console_;
  v1::StatePlan plan_;
  // It has changed the job, or found nothing to change, so an error is not one of a lost race.
  bool acted_ = false;
};

}  // namespace

ExitStatus UpgradeCommand(const Arguments& arguments, Console& console) {
  const std::optional<LoadedScript> script = LoadScript(arguments, console);
  if (!script) return ExitStatus::kRefused;
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) -> Status {
    WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, client.GetJob(arguments.job_id));
    if (job.ended()) {
      return FailedPrecondition("job {} has ended as {}{}", job.id(), v1::JobStatus::State_Name(job.state()),
                                job.resumable() ? ": `weir resume` takes it on with this script" : "");
    }
    WEIR_ASSIGN_OR_RETURN(Edit edit, EditOf(*script, job.id(), arguments, client, console));
    WEIR_ASSIGN_OR_RETURN(const v1::StatePlan plan, client.PlanState(job.id(), edit));
    WEIR_RETURN_IF_ERROR(PrintPlan(plan, arguments, console));
    if (arguments.dry_run) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const v1::Operation done, Upgrade(client, job, std::move(edit)));
    return ReportMove(client, job.id(), done, &plan, arguments.format, console);
  });
}

ExitStatus ResumeCommand(const Arguments& arguments, Console& console) {
  const bool is_edited = !arguments.job.empty();
  const std::optional<LoadedScript> script = is_edited ? LoadScript(arguments, console) : std::nullopt;
  const std::optional<Options> options = is_edited ? std::nullopt : LoadClientOptions(arguments, console);
  if (!script && !options) return ExitStatus::kRefused;
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) -> Status {
    WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, client.GetJob(arguments.job_id));
    Edit edit;
    v1::StatePlan plan;
    if (script) {
      WEIR_ASSIGN_OR_RETURN(edit, EditOf(*script, job.id(), arguments, client, console));
      if (job.resumable()) {
        WEIR_ASSIGN_OR_RETURN(plan, client.PlanState(job.id(), edit));
      }
    } else {
      edit = EditOfOptions(*options, arguments);
    }
    if (arguments.dry_run && !job.resumable())
      return FailedPrecondition("job {} is {}, and cannot be resumed", job.id(),
                                v1::JobStatus::State_Name(job.state()));
    WEIR_RETURN_IF_ERROR(PrintPlan(plan, arguments, console));
    if (arguments.dry_run) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const v1::Operation done, Resume(client, job, std::move(edit)));
    WEIR_RETURN_IF_ERROR(AwaitStart(client, job, console));
    return arguments.format == OutputFormat::kJson ? console.Write(OperationAsJson(&done, &plan)) : OkStatus();
  });
}

ExitStatus ApplyCommand(const Arguments& arguments, Console& console) {
  if (arguments.job_name.empty()) return Conclude(InvalidArgument("the name is empty"), console, ExitStatus::kRefused);
  const std::optional<LoadedScript> script = LoadScript(arguments, console);
  if (!script) return ExitStatus::kRefused;
  if (std::ranges::any_of(script->steps, [](const ScriptStep& step) { return HasJob(step) && step.result_type; })) {
    return Conclude(InvalidArgument("nobody would see the results of the script's query: make it an INSERT"), console,
                    ExitStatus::kRefused);
  }
  NoteIdleOptions(*script, Options(), console);
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) {
    return Application(arguments, *script, client, console).Run();
  });
}

}  // namespace weir
