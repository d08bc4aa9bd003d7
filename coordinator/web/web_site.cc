#include "coordinator/web/web_site.h"

#include <nlohmann/json.hpp>
#include <thread>
#include <vector>

#include "common/base/cancel.h"
#include "common/base/json.h"
#include "common/base/strings.h"
#include "common/net/http_server.h"
#include "common/net/reports/prometheus.h"
#include "common/net/reports/status_json.h"
#include "coordinator/cluster/cluster.h"
#include "coordinator/web/cluster_metrics.h"
#include "coordinator/web/dashboard_files.h"
#include "coordinator/web/timeline.h"

namespace weir {
namespace {

int HttpStatusOf(const Status& error) {
  if (absl::IsNotFound(error)) return 404;
  return absl::IsUnavailable(error) ? 503 : 400;
}

HttpReply JsonReply(StatusOr<std::string> json) {
  if (json.ok()) return {200, "application/json", *std::move(json)};
  return {HttpStatusOf(json.status()), "application/json", DumpJson({{"error", Message(json.status())}})};
}

std::vector<v1::JobStatus> DescribeJobs(const Cluster& cluster) {
  std::vector<v1::JobStatus> jobs;
  jobs.reserve(cluster.jobs().size());
  for (const std::shared_ptr<Job>& job : cluster.jobs()) jobs.push_back(job->Describe());
  return jobs;
}

Timeline::Latest MeasureJobs(const Cluster& cluster, Millis wall) {
  Timeline::Latest latest;
  for (const std::shared_ptr<Job>& job : cluster.jobs()) {
    std::optional<Timeline::Point>& point = latest[job->id()];
    if (!job->ended()) point = Timeline::Point::Of(wall, job->record().request().graph(), job->Describe());
  }
  return latest;
}

class CoordinatorSite final : public WebSite {
 public:
  explicit CoordinatorSite(Coordinator& coordinator)
      : coordinator_(coordinator), recorder_([this](const std::stop_token& stop) { Record(stop); }) {}

  Status Serve(ListeningSocket socket) {
    const auto ready = [this] { return coordinator_.Inspect([](const Cluster& /*cluster*/, Millis /*now*/) {}).ok(); };
    const auto get = [this](std::string_view path) { return Get(path); };
    WEIR_ASSIGN_OR_RETURN(server_, HttpServer::Start(std::move(socket), {ready, get}));
    return OkStatus();
  }

  const std::string& address() const override { return server_->address(); }

 private:
  // What `read` gives under the coordinator's lock.
  template <typename T, typename Read>
  StatusOr<T> Ask(const Read& read) {
    StatusOr<T> answer;
    const Status looked =
        coordinator_.Inspect([&](const Cluster& cluster, Millis now) { answer = read(cluster, now); });
    if (!looked.ok()) return Annotate(looked, "this coordinator does not lead");
    return answer;
  }

  // The same for the job that `name` stands for.
  template <typename T, typename Read>
  StatusOr<T> AskJob(std::string_view name, const Read& read) {
    return Ask<T>([&](const Cluster& cluster, Millis /*now*/) -> StatusOr<T> {
      WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Job> job, cluster.Find(std::string(name)));
      return read(*job);
    });
  }

  StatusOr<std::vector<v1::JobStatus>> Jobs() {
    return Ask<std::vector<v1::JobStatus>>(
        [](const Cluster& cluster, Millis /*now*/) { return DescribeJobs(cluster); });
  }
  StatusOr<v1::ListWorkersResponse> Workers() {
    return Ask<v1::ListWorkersResponse>([](const Cluster& cluster, Millis now) { return cluster.ListWorkers(now); });
  }

  void Record(const std::stop_token& stop) {
    const auto measure = [](const Cluster& cluster, Millis /*now*/) { return MeasureJobs(cluster, WallMillis()); };
    while (PauseFor(Timeline::kInterval, stop))
      timeline_.Record(Ask<Timeline::Latest>(measure).value_or(Timeline::Latest()));
  }

  std::optional<HttpReply> Get(std::string_view path) {
    if (path.starts_with("/api/")) return JsonReply(Api(SplitText(path.substr(5), '/')));
    if (path == "/metrics") {
      const StatusOr<std::vector<v1::JobStatus>> jobs = Jobs();
      const StatusOr<v1::ListWorkersResponse> workers = Workers();
      const bool leads = jobs.ok() && workers.ok();
      return HttpReply{200, kPrometheusType,
                       leads ? ClusterAsPrometheus(true, *jobs, *workers) : ClusterAsPrometheus(false, {}, {})};
    }
    for (const DashboardFile& file : DashboardFiles()) {
      if (file.path == path) return HttpReply{200, std::string(file.content_type), std::string(file.contents)};
    }
    return std::nullopt;
  }

  StatusOr<std::string> Api(const std::vector<std::string_view>& parts) {
    if (parts.size() == 1 && parts[0] == "clock") return DumpJson({{"now_ms", WallMillis()}});
    if (parts.size() == 1 && parts[0] == "workers") {
      WEIR_ASSIGN_OR_RETURN(const v1::ListWorkersResponse workers, Workers());
      return WorkersAsJson(workers);
    }
    if (parts.size() == 1 && parts[0] == "jobs") {
      const auto list = [](const Cluster& cluster, Millis /*now*/) { return cluster.ListJobs(); };
      WEIR_ASSIGN_OR_RETURN(const v1::ListJobsResponse jobs, Ask<v1::ListJobsResponse>(list));
      return JobsAsJson(jobs);
    }
    if (parts.size() == 2 && parts[0] == "jobs") {
      const auto describe = [](const Job& job) { return job.Describe(); };
      WEIR_ASSIGN_OR_RETURN(const v1::JobStatus job, AskJob<v1::JobStatus>(parts[1], describe));
      return JobAsJson(job);
    }
    if (parts.size() == 3 && parts[0] == "jobs" && parts[2] == "timeline") {
      const auto id_of = [](const Job& job) { return job.id(); };
      WEIR_ASSIGN_OR_RETURN(const std::string id, AskJob<std::string>(parts[1], id_of));
      return timeline_.AsJson(id);
    }
    if (parts.size() == 3 && parts[0] == "jobs" && parts[2] == "script") {
      const auto script_of = [](const Job& job) { return job.record().request().graph().script(); };
      WEIR_ASSIGN_OR_RETURN(const std::string script, AskJob<std::string>(parts[1], script_of));
      return DumpJson({{"script", TextOrNull(script)}});
    }
    return NotFound("there is no such route");
  }

  Coordinator& coordinator_;
  Timeline timeline_;
  std::unique_ptr<HttpServer> server_;
  std::jthread recorder_;
};

}  // namespace

StatusOr<std::unique_ptr<WebSite>> WebSite::Start(ListeningSocket socket, Coordinator& coordinator) {
  auto site = std::make_unique<CoordinatorSite>(coordinator);
  WEIR_RETURN_IF_ERROR(site->Serve(std::move(socket)));
  return site;
}

}  // namespace weir
