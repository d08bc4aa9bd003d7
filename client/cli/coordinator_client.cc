#include "client/cli/coordinator_client.h"

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <chrono>
#include <optional>
#include <utility>

#include "common/base/cancel.h"
#include "common/base/strings.h"
#include "common/net/channel.h"
#include "common/net/leader_finder.h"
#include "common/net/listening_socket.h"
#include "common/net/security.h"
#include "weir/v1/coordinator.grpc.pb.h"

namespace weir {
namespace {

using Stub = v1::Coordinator::Stub;

// How long a call goes on looking for a coordinator, which may be starting.
constexpr Millis kCallPatience = 2000;
// How long a coordinator may take over a call that waits for nothing, or only for its disk.
constexpr Millis kAnswerTimeout = 10'000;
constexpr Millis kSubmitTimeout = 60'000;
// How long it waits for standbys to elect a leader.
constexpr Millis kElectionPatience = 30'000;
constexpr Millis kRetryPause = 100;

v1::JobRequest RequestAbout(const std::string& job_id) {
  v1::JobRequest request;
  request.set_job_id(job_id);
  return request;
}

// A coordinator that shuts down cancels its calls.
bool MeansNoCoordinator(const Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) || absl::IsCancelled(status);
}

// Gives each event to `take` until it returns false.
Status ReadStatuses(Stub& stub, grpc::ClientContext& context, const std::string& job_id,
                    const std::function<bool(const v1::ResultEvent&)>& take) {
  const auto stream = stub.WatchJob(&context, RequestAbout(job_id));
  v1::ResultEvent event;
  while (stream->Read(event.mutable_status())) {
    if (take(event)) continue;
    context.TryCancel();
    break;
  }
  return FromGrpc(stream->Finish());
}

Status ReadResults(Stub& stub, grpc::ClientContext& context, const std::string& job_id,
                   const std::function<bool(const v1::ResultEvent&)>& take) {
  const auto stream = stub.StreamResults(&context);
  v1::ResultRequest request;
  request.set_job_id(job_id);
  // A write fails only on a stream that has ended, which the next read finds out.
  stream->Write(request);
  v1::ResultEvent event;
  while (stream->Read(&event)) {
    if (!take(event)) {
      context.TryCancel();
      break;
    }
    if (!event.has_rows()) continue;
    request.mutable_ack()->set_attempt(event.rows().chunk().attempt().number());
    request.mutable_ack()->set_sequence(event.rows().sequence());
    stream->Write(request);
  }
  return FromGrpc(stream->Finish());
}

}  // namespace

class CoordinatorClient::Connection {
 public:
  Connection(std::vector<std::string> addresses, Console& console, std::stop_token stop)
      : finder_(std::move(addresses)), console_(console), stop_(std::move(stop)) {}

  template <typename Request, typename Response>
  StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                          const Request& request, std::optional<Millis> timeout) {
    const Millis give_up_at = SteadyMillis() + kCallPatience;
    std::optional<Millis> election_ends_at;
    while (true) {
      Response response;
      const Status status = Try(timeout, [&](Stub& stub, grpc::ClientContext& context) {
        return FromGrpc((stub.*method)(&context, request, &response));
      });
      if (status.ok()) return response;
      if (finder_.has_standbys() && !election_ends_at) election_ends_at = SteadyMillis() + kElectionPatience;
      WEIR_RETURN_IF_ERROR(PrepareRetry(status, SteadyMillis() >= election_ends_at.value_or(give_up_at)));
    }
  }

  StatusOr<v1::JobStatus> Follow(const std::string& job_id, bool results, Millis patience, const EventHandler& handle) {
    std::optional<Millis> lost_at;
    std::optional<StatusOr<v1::JobStatus>> outcome;
    const auto take = [&](const v1::ResultEvent& event) {
      if (std::exchange(lost_at, std::nullopt)) console_.Note("found the coordinator again");
      if (Status handled = handle(event); !handled.ok()) {
        outcome = std::move(handled);
      } else if (event.status().ended()) {
        outcome = event.status();
      }
      return !outcome;
    };
    while (true) {
      Status status = Try(std::nullopt, [&](Stub& stub, grpc::ClientContext& context) {
        return results ? ReadResults(stub, context, job_id, take) : ReadStatuses(stub, context, job_id, take);
      });
      if (outcome) return *std::move(outcome);
      if (status.ok()) status = Unavailable("it hung up");
      WEIR_RETURN_IF_ERROR(PrepareRetry(status, lost_at && SteadyMillis() - *lost_at >= patience));
      if (lost_at) continue;
      lost_at = SteadyMillis();
      console_.Note(fmt::format("lost the coordinator, and looking for it for up to {:g} s", patience / 1000.0));
    }
  }

 private:
  Status Try(std::optional<Millis> timeout, const std::function<Status(Stub&, grpc::ClientContext&)>& call) {
    if (!stub_) {
      WEIR_ASSIGN_OR_RETURN(leader_, finder_.Find(stop_));
      stub_ = v1::Coordinator::NewStub(Connect(leader_));
    }
    grpc::ClientContext context;
    if (timeout) context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(*timeout));
    const std::stop_callback cancel(stop_, [&context] { context.TryCancel(); });
    const std::jthread lookout = finder_.Watch(leader_, [] { return true; }, [&context] { context.TryCancel(); });
    return call(*stub_, context);
  }

  // Forgets the leader, or gives the error that ends the call.
  Status PrepareRetry(const Status& failure, bool out_of_patience) {
    if (stop_.stop_requested()) return Cancelled("interrupted");
    if (!MeansNoCoordinator(failure)) return failure;
    if (out_of_patience) {
      const std::string_view message = Message(failure);
      const size_t colon = message.rfind(": ");
      return Unavailable(
          "cannot reach a coordinator at {} ({}): start weir-coordinator there, or name another with --coordinator "
          "or WEIR_COORDINATOR. If it runs, {}",
          JoinText(finder_.addresses(), ","), colon == std::string_view::npos ? message : message.substr(colon + 2),
          Security::Current().credentials ? "these may not be its credentials" : "it may want --credentials");
    }
    // A new channel connects at once, where the old one would back off.
    stub_.reset();
    PauseFor(kRetryPause, stop_);
    return OkStatus();
  }

  LeaderFinder finder_;
  Console& console_;
  std::stop_token stop_;
  std::string leader_;
  std::unique_ptr<Stub> stub_;
};

StatusOr<std::vector<std::string>> ParseCoordinators(std::string_view list) {
  std::vector<std::string> addresses;
  for (const std::string_view part : SplitText(list, ',')) {
    const std::string& address = addresses.emplace_back(TrimSpace(part));
    if (!address.starts_with("unix:")) WEIR_RETURN_IF_ERROR(Annotate(ParseHostPort(address).status(), "--coordinator"));
  }
  if (addresses.empty()) return InvalidArgument("--coordinator takes HOST:PORT");
  return addresses;
}

CoordinatorClient::CoordinatorClient(std::vector<std::string> addresses, Console& console, std::stop_token stop)
    : connection_(std::make_unique<Connection>(std::move(addresses), console, std::move(stop))) {}

CoordinatorClient::~CoordinatorClient() = default;

StatusOr<v1::JobStatus> CoordinatorClient::Submit(const v1::SubmitRequest& request) {
  return connection_->Call(&Stub::Submit, request, kSubmitTimeout);
}

StatusOr<v1::ListJobsResponse> CoordinatorClient::ListJobs() {
  return connection_->Call(&Stub::ListJobs, v1::ListJobsRequest(), kAnswerTimeout);
}

StatusOr<v1::ListWorkersResponse> CoordinatorClient::ListWorkers() {
  return connection_->Call(&Stub::ListWorkers, v1::ListWorkersRequest(), kAnswerTimeout);
}

StatusOr<v1::JobStatus> CoordinatorClient::GetJob(const std::string& job_id) {
  return connection_->Call(&Stub::GetJob, RequestAbout(job_id), kAnswerTimeout);
}

// These may rightly take long, so a call with a deadline first finds a coordinator that answers.
StatusOr<v1::JobStatus> CoordinatorClient::CancelJob(const std::string& job_id) {
  WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, GetJob(job_id));
  return connection_->Call(&Stub::CancelJob, RequestAbout(job.id()), std::nullopt);
}

StatusOr<v1::JobStatus> CoordinatorClient::StopJob(const std::string& job_id) {
  WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, GetJob(job_id));
  return connection_->Call(&Stub::StopJob, RequestAbout(job.id()), std::nullopt);
}

StatusOr<v1::Operation> CoordinatorClient::Operate(v1::OperationRequest request, Millis patience) {
  WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, GetJob(request.job_id()));
  request.set_job_id(job.id());
  std::optional<Millis> give_up_at;
  while (true) {
    StatusOr<v1::Operation> outcome = connection_->Call(&Stub::Operate, request, std::nullopt);
    if (!absl::IsUnavailable(outcome.status())) return outcome;
    if (!give_up_at) give_up_at = SaturatingAdd(SteadyMillis(), patience);
    if (SteadyMillis() >= *give_up_at) return Annotate(outcome.status(), "the outcome is unknown");
  }
}

StatusOr<v1::StatePlan> CoordinatorClient::PlanState(const std::string& job_id, const v1::JobGraph& graph) {
  v1::OperationRequest::Upgrade upgrade;
  *upgrade.mutable_graph() = graph;
  return PlanState(job_id, upgrade);
}

StatusOr<v1::StatePlan> CoordinatorClient::PlanState(const std::string& job_id,
                                                     const v1::OperationRequest::Upgrade& upgrade) {
  v1::PlanStateRequest request;
  request.set_job_id(job_id);
  *request.mutable_graph() = upgrade.graph();
  request.set_parallelism(upgrade.parallelism());
  request.set_declarative(upgrade.declarative());
  request.set_backfill(upgrade.backfill());
  for (v1::Library& library : *request.mutable_graph()->mutable_libraries()) library.clear_content();
  return connection_->Call(&Stub::PlanState, request, kSubmitTimeout);
}

StatusOr<v1::Precedent> CoordinatorClient::GetPrecedent(const v1::PrecedentRequest& request) {
  return connection_->Call(&Stub::GetPrecedent, request, kSubmitTimeout);
}

StatusOr<v1::JobStatus> CoordinatorClient::Follow(const std::string& job_id, bool results, Millis patience,
                                                  const EventHandler& handle) {
  return connection_->Follow(job_id, results, patience, handle);
}

}  // namespace weir
