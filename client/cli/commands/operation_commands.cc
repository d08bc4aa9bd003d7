// The commands that change a running job. Ctrl-C ends the command, but not what it has asked for.
#include <algorithm>

#include "client/cli/commands/commands.h"
#include "client/cli/coordinator_client.h"
#include "client/cli/precedents.h"
#include "client/cli/render/status_text.h"
#include "client/cli/render/text_table.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/net/reports/status_json.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

StatusOr<v1::Operation> Operate(CoordinatorClient& client, const Arguments& arguments, v1::OperationRequest request) {
  request.set_job_id(arguments.job_id);
  request.set_id(RandomHex(16));
  return client.Operate(request, Options().Integer(opt::kClientTimeout));
}

// It was not refused, so it is the call that failed, whatever the cause's code.
Status FailureOf(const v1::Operation& operation) {
  if (!operation.has_failure()) return OkStatus();
  return Internal("the {} failed: {}", operation.description(), operation.failure().message());
}

ExitStatus TakeSavepoint(const Arguments& arguments, bool stop, Console& console) {
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) -> Status {
    const std::string directory = AbsolutePath(arguments.savepoint_dir);
    if (Printable(directory) != directory) {
      return InvalidArgument("the directory '{}' has characters that cannot be printed", Printable(directory));
    }
    v1::OperationRequest request;
    request.mutable_savepoint()->set_directory(directory);
    request.mutable_savepoint()->set_stop(stop);
    request.mutable_savepoint()->set_drain(arguments.drain);
    WEIR_ASSIGN_OR_RETURN(const v1::Operation done, Operate(client, arguments, std::move(request)));
    WEIR_RETURN_IF_ERROR(FailureOf(done));
    return console.Write(arguments.format == OutputFormat::kJson ? OperationAsJson(&done, nullptr)
                                                                 : done.savepoint() + "\n");
  });
}

Status ReportMove(CoordinatorClient& client, const Arguments& arguments, const v1::Operation& done,
                  const v1::StatePlan* plan, Console& console) {
  if (arguments.format == OutputFormat::kJson) WEIR_RETURN_IF_ERROR(console.Write(OperationAsJson(&done, plan)));
  WEIR_RETURN_IF_ERROR(FailureOf(done));
  WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, client.GetJob(arguments.job_id));
  console.Note(OperationAsText(done));
  if (!job.waiting().empty()) console.Note(fmt::format("job {} is {}", job.id(), job.waiting()));
  return OkStatus();
}

StatusOr<v1::OperationRequest> UpgradeTo(const LoadedScript& script, const Arguments& arguments) {
  if (const auto jobs = std::ranges::count_if(script.steps, HasJob); jobs != 1) {
    return InvalidArgument("an upgrade takes one job, and the script has {}{}", jobs,
                           jobs == 0 ? "" : ": put its INSERTs in one EXECUTE STATEMENT SET");
  }
  const ScriptStep& step = *std::ranges::find_if(script.steps, HasJob);
  v1::OperationRequest request;
  *request.mutable_upgrade()->mutable_graph() = *step.job;
  const auto sets_parallelism = [](const std::string& text) { return text.starts_with(opt::kParallelism.key); };
  if (std::ranges::any_of(arguments.assignments, sets_parallelism)) {
    request.mutable_upgrade()->set_parallelism(step.options.Integer(opt::kParallelism));
  }
  return request;
}

}  // namespace

ExitStatus SavepointCommand(const Arguments& arguments, Console& console) {
  return TakeSavepoint(arguments, /*stop=*/false, console);
}

ExitStatus StopCommand(const Arguments& arguments, Console& console) {
  return TakeSavepoint(arguments, /*stop=*/true, console);
}

ExitStatus RescaleCommand(const Arguments& arguments, Console& console) {
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) -> Status {
    const int64_t parallelism = ToInteger(arguments.new_parallelism).value_or(0);
    if (parallelism < 1 || parallelism > opt::kMaxParallelism.max) {
      return InvalidArgument("the parallelism must be a number from 1 to the job's {}, not {}",
                             opt::kMaxParallelism.key, Quoted(arguments.new_parallelism));
    }
    v1::OperationRequest request;
    request.mutable_rescale()->set_parallelism(parallelism);
    WEIR_ASSIGN_OR_RETURN(const v1::Operation done, Operate(client, arguments, std::move(request)));
    return ReportMove(client, arguments, done, nullptr, console);
  });
}

ExitStatus UpgradeCommand(const Arguments& arguments, Console& console) {
  std::optional<LoadedScript> script = LoadScript(arguments, console);
  if (!script) return ExitStatus::kRefused;
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) -> Status {
    WEIR_RETURN_IF_ERROR(FollowPrecedents(*script, [&](size_t /*step*/) { return arguments.job_id; }, client, console));
    WEIR_ASSIGN_OR_RETURN(v1::OperationRequest request, UpgradeTo(*script, arguments));
    WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, client.GetJob(arguments.job_id));
    WEIR_ASSIGN_OR_RETURN(const v1::StatePlan plan, client.PlanState(job.id(), request.upgrade().graph()));
    const bool json = arguments.format == OutputFormat::kJson;
    if (!json) WEIR_RETURN_IF_ERROR(console.Write(StatePlanAsText(plan)));
    if (arguments.dry_run) {
      if (std::ranges::any_of(plan.changes(), &v1::StatePlan::Change::loses_state)) {
        console.Note("this upgrade loses state or leaves wrong results, so it needs --allow-dropped-state");
      }
      return json ? console.Write(OperationAsJson(nullptr, &plan)) : OkStatus();
    }
    WEIR_ASSIGN_OR_RETURN(const v1::Operation done, Operate(client, arguments, std::move(request)));
    return ReportMove(client, arguments, done, &plan, console);
  });
}

}  // namespace weir
