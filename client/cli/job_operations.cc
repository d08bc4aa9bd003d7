#include "client/cli/job_operations.h"

#include "client/cli/render/job_reporter.h"
#include "client/cli/render/status_text.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/data/vertices.h"
#include "common/net/reports/status_json.h"

namespace weir {

StatusOr<v1::Operation> Operate(CoordinatorClient& client, const std::string& job_id, v1::OperationRequest request) {
  request.set_job_id(job_id);
  request.set_id(RandomHex(16));
  return client.Operate(std::move(request), Options().Integer(opt::kClientTimeout));
}

Status FailureOf(const v1::Operation& operation) {
  if (!operation.has_failure()) return OkStatus();
  return Internal("the {} failed: {}", operation.description(), operation.failure().message());
}

Status ReportMove(CoordinatorClient& client, const std::string& job_id, const v1::Operation& done,
                  const v1::StatePlan* plan, OutputFormat format, Console& console) {
  if (format == OutputFormat::kJson) WEIR_RETURN_IF_ERROR(console.Write(OperationAsJson(&done, plan)));
  WEIR_RETURN_IF_ERROR(FailureOf(done));
  WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, client.GetJob(job_id));
  console.Note(OperationAsText(done));
  if (!job.waiting().empty()) console.Note(fmt::format("job {} is {}", job.id(), job.waiting()));
  return OkStatus();
}

Status AwaitStart(CoordinatorClient& client, const v1::JobStatus& before, Console& console) {
  // A worker or a coordinator may well be lost just then.
  constexpr uint32_t kMostRestarts = 3;
  JobReporter reporter(console, before, /*embedded=*/false);
  bool started = false;
  const auto watch = [&](const v1::ResultEvent& event) {
    const v1::JobStatus& job = event.status();
    reporter.Report(job);
    if (job.ended()) return OkStatus();
    if (job.restarts() > before.restarts() + kMostRestarts)
      return Internal("job {} has not started, and goes on trying: see `weir status {}`", job.id(), job.id());
    started = job.state() == v1::JobStatus::RUNNING || job.waiting().starts_with(kWaitingForSlots);
    return started ? Cancelled("it has started") : OkStatus();
  };
  const StatusOr<v1::JobStatus> ended =
      client.Follow(before.id(), /*results=*/false, Options().Integer(opt::kClientTimeout), watch);
  if (started) return OkStatus();
  return ended.ok() ? OutcomeOf(*ended) : ended.status();
}

}  // namespace weir
