// Calls to a coordinator that may be away for a while.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/render/console.h"
#include "common/base/clock.h"
#include "common/base/status.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// The addresses of "HOST:PORT[,...]".
StatusOr<std::vector<std::string>> ParseCoordinators(std::string_view list);

// Every call is safe to repeat, and is repeated until the leader among the coordinators answers. It gives
// Unavailable after some seconds, or half a minute if standbys answer, and Cancelled once `stop` is requested.
// Not thread-safe, but cheap: give each thread its own.
class CoordinatorClient {
 public:
  CoordinatorClient(std::vector<std::string> addresses, Console& console, std::stop_token stop = {});
  ~CoordinatorClient();

  StatusOr<v1::JobStatus> Submit(const v1::SubmitRequest& request);
  StatusOr<v1::ListJobsResponse> ListJobs();
  StatusOr<v1::ListWorkersResponse> ListWorkers();
  StatusOr<v1::JobStatus> GetJob(const std::string& job_id);
  // These two return once the job has ended.
  StatusOr<v1::JobStatus> CancelJob(const std::string& job_id);
  StatusOr<v1::JobStatus> StopJob(const std::string& job_id);
  // Returns once the operation is over. A coordinator that is lost meanwhile is looked for during `patience`.
  StatusOr<v1::Operation> Operate(v1::OperationRequest request, Millis patience);
  // Without a job, the state is that of the savepoint which the graph's options name.
  StatusOr<v1::StatePlan> PlanState(const std::string& job_id, const v1::JobGraph& graph);
  StatusOr<v1::StatePlan> PlanState(const std::string& job_id, const v1::OperationRequest::Upgrade& upgrade);
  StatusOr<v1::Precedent> GetPrecedent(const v1::PrecedentRequest& request);

  // Gives `handle` the job's events until it has ended, and returns its last status, or the first
  // error of `handle`. Without `results` the events are statuses only. Rows are acknowledged once
  // handled. A coordinator that is lost is looked for during `patience`, and events may then repeat.
  using EventHandler = std::function<Status(const v1::ResultEvent&)>;
  StatusOr<v1::JobStatus> Follow(const std::string& job_id, bool results, Millis patience, const EventHandler& handle);

 private:
  class Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace weir
