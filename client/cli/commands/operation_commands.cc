// The commands that save or rescale a running job. Ctrl-C ends the command, but not what it has asked for.
#include "client/cli/commands/commands.h"
#include "client/cli/job_operations.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/net/reports/status_json.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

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
    WEIR_ASSIGN_OR_RETURN(const v1::Operation done, Operate(client, arguments.job_id, std::move(request)));
    WEIR_RETURN_IF_ERROR(FailureOf(done));
    return console.Write(arguments.format == OutputFormat::kJson ? OperationAsJson(&done, nullptr)
                                                                 : done.savepoint() + "\n");
  });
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
    WEIR_ASSIGN_OR_RETURN(const v1::Operation done, Operate(client, arguments.job_id, std::move(request)));
    return ReportMove(client, arguments.job_id, done, nullptr, arguments.format, console);
  });
}

}  // namespace weir
