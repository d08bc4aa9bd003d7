// The commands that ask a coordinator about its jobs and workers. Ctrl-C simply ends them.
#include <functional>

#include "client/cli/commands/commands.h"
#include "client/cli/coordinator_client.h"
#include "client/cli/render/job_reporter.h"
#include "client/cli/render/status_text.h"
#include "common/base/options/option_list.h"
#include "common/net/reports/status_json.h"

namespace weir {
namespace {

bool WantsJson(const Arguments& arguments) { return arguments.format == OutputFormat::kJson; }

Status PrintEnd(const v1::JobStatus& job, const Arguments& arguments, Console& console) {
  return console.Write(WantsJson(arguments) ? JobAsJson(job) : v1::JobStatus::State_Name(job.state()) + "\n");
}

}  // namespace

ExitStatus WithCoordinator(const Arguments& arguments, Console& console,
                           const std::function<Status(CoordinatorClient&)>& body) {
  StatusOr<std::vector<std::string>> addresses = ParseCoordinators(arguments.coordinators);
  if (!addresses.ok()) return Conclude(addresses.status(), console, ExitStatus::kRefused);
  CoordinatorClient client(*std::move(addresses), console);
  const Status status = body(client);
  return Conclude(status, console, ExitStatusFor(status));
}

ExitStatus ListCommand(const Arguments& arguments, Console& console) {
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) -> Status {
    WEIR_ASSIGN_OR_RETURN(const v1::ListJobsResponse jobs, client.ListJobs());
    return console.Write(WantsJson(arguments) ? JobsAsJson(jobs) : JobsAsText(jobs, WallMillis()));
  });
}

ExitStatus WorkersCommand(const Arguments& arguments, Console& console) {
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) -> Status {
    WEIR_ASSIGN_OR_RETURN(const v1::ListWorkersResponse workers, client.ListWorkers());
    return console.Write(WantsJson(arguments) ? WorkersAsJson(workers) : WorkersAsText(workers));
  });
}

ExitStatus StatusCommand(const Arguments& arguments, Console& console) {
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) -> Status {
    WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, client.GetJob(arguments.job_id));
    return console.Write(WantsJson(arguments) ? JobAsJson(job) : JobAsText(job, WallMillis()));
  });
}

ExitStatus WaitCommand(const Arguments& arguments, Console& console) {
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) -> Status {
    WEIR_ASSIGN_OR_RETURN(const v1::JobStatus known, client.GetJob(arguments.job_id));
    JobReporter reporter(console, known, /*embedded=*/false);
    const auto report = [&](const v1::ResultEvent& event) {
      reporter.Report(event.status());
      return OkStatus();
    };
    WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job,
                          client.Follow(known.id(), /*results=*/false, Options().Integer(opt::kClientTimeout), report));
    WEIR_RETURN_IF_ERROR(PrintEnd(job, arguments, console));
    return OutcomeOf(job);
  });
}

ExitStatus CancelCommand(const Arguments& arguments, Console& console) {
  return WithCoordinator(arguments, console, [&](CoordinatorClient& client) -> Status {
    WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, client.CancelJob(arguments.job_id));
    if (job.state() != v1::JobStatus::CANCELED) console.Note(fmt::format("job {} had already ended", job.id()));
    return PrintEnd(job, arguments, console);
  });
}

}  // namespace weir
