#include "worker/worker.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "common/base/executor.h"
#include "common/base/log.h"
#include "common/base/mutex.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/net/channel.h"
#include "common/net/http_server.h"
#include "common/net/reports/prometheus.h"
#include "common/net/server.h"
#include "common/plugin/crash_guard.h"
#include "common/storage/local_file_system.h"
#include "weir/v1/worker.grpc.pb.h"
#include "worker/coordinator_link.h"
#include "worker/job_directories.h"
#include "worker/memory_governor.h"
#include "worker/worker_metrics.h"

namespace weir {
namespace {

// Of a message for a running deployment.
const v1::Attempt& AttemptOf(const v1::CoordinatorMessage& message) {
  if (message.has_reader_orders()) return message.reader_orders().attempt();
  if (message.has_alignment()) return message.alignment().attempt();
  if (message.has_recovered()) return message.recovered().attempt();
  if (message.has_aborted()) return message.aborted().attempt();
  return message.has_trigger() ? message.trigger().attempt() : message.complete().attempt();
}

class WorkerImpl final : public Worker, public v1::Worker::Service {
 public:
  explicit WorkerImpl(WorkerConfig config)
      : config_(std::move(config)),
        memory_(MemoryBudget::From(config_.options)),
        buffers_(NetworkConfig::From(config_.options)),
        governor_(memory_),
        directories_(config_.data_dir) {}

  ~WorkerImpl() override {
    http_.reset();
    if (config_.listen) ReportCrashesTo(nullptr);
    {
      const MutexLock lock(mutex_);
      stopping_ = true;
      if (link_ != nullptr) link_->Close();
    }
    stop_requested_.notify_one();
    if (thread_.joinable()) thread_.join();
    server_.reset();
  }

  Status Launch() {
    if (const Status fits = memory_.CheckFit(); !fits.ok()) LogWarning("{}", Message(fits));
    if (config_.listen) {
      const std::string host = config_.options.Text(opt::kWorkerHost);
      WEIR_ASSIGN_OR_RETURN(transport_, Transport::Listen(host, config_.options.Integer(opt::kWorkerDataPort)));
      const std::string bracketed = transport_->address().substr(0, transport_->address().rfind(':'));
      WEIR_ASSIGN_OR_RETURN(
          server_,
          RpcServer::Start(fmt::format("{}:{}", bracketed, config_.options.Integer(opt::kWorkerRpcPort)), {this}));
      if (!config_.http.empty()) WEIR_RETURN_IF_ERROR(ServeHttp());
      LogInfo("listening on rpc={} data={}{}", server_->address(), transport_->address(),
              http_ ? " http=" + http_->address() : "");
      ReportCrashesTo([this](const Suspect& culprit, const std::string& what) { ReportCrash(culprit, what); });
    }
    thread_ = std::thread([this] { StayAttached(); });
    return OkStatus();
  }

  void Drain() override {
    const std::chrono::milliseconds timeout(config_.options.Integer(opt::kDrainTimeout));
    MutexLock lock(mutex_);
    stopping_ = true;
    if (!needed_ || timeout.count() == 0) return;
    v1::WorkerMessage message;
    message.mutable_drain();
    link_->Send(std::move(message));
    if (left_cluster_.wait_for(lock, timeout, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !needed_; })) return;
    LogWarning("jobs are still here after {}, so they restart from their last checkpoints", opt::kDrainTimeout.key);
  }

  grpc::Status Describe(grpc::ServerContext* /*context*/, const v1::DescribeRequest* /*request*/,
                        v1::Heartbeat* reply) override {
    *reply = Measure();
    return grpc::Status::OK;
  }

 private:
  using AttemptKey = std::tuple<std::string, uint32_t, uint32_t>;

  static AttemptKey KeyOf(const v1::Attempt& attempt) {
    return {attempt.job_id(), attempt.number(), attempt.pipeline()};
  }

  Status ServeHttp() {
    const auto ready = [this] {
      const MutexLock lock(mutex_);
      return needed_ && !stopping_;
    };
    const auto get = [this](std::string_view path) -> std::optional<HttpReply> {
      if (path != "/metrics") return std::nullopt;
      return HttpReply{.content_type = kPrometheusType, .body = WorkerAsPrometheus(Measure(), config_.slots)};
    };
    WEIR_ASSIGN_OR_RETURN(ListeningSocket socket, ListeningSocket::Open(config_.http));
    WEIR_ASSIGN_OR_RETURN(http_, HttpServer::Start(std::move(socket), {ready, get}));
    return OkStatus();
  }

  void SetNeeded(bool needed) {
    const MutexLock lock(mutex_);
    needed_ = needed;
    if (!needed) left_cluster_.notify_all();
  }

  void StayAttached() {
    constexpr std::chrono::milliseconds kRetryPause(100);
    LeaderFinder finder(config_.coordinators);
    absl::StatusCode complaint = absl::StatusCode::kOk;
    MutexLock lock(mutex_);
    while (!stopping_) {
      const std::unique_ptr<CoordinatorLink> link = CoordinatorLink::Make(finder, [this] { return Beat(); });
      link_ = link.get();
      lock.Unlock();
      bool welcomed = false;
      const Status ended = link->Serve(NewIdentity(), [&](v1::CoordinatorMessage& message) {
        if (!std::exchange(welcomed, true)) LogInfo("joined the coordinator at {} as {}", link->address(), id_);
        Handle(*link, message);
      });
      SetNeeded(false);
      EndAllAttempts();
      lock.Lock();
      link_ = nullptr;
      if (!stopping_ && config_.listen && (welcomed || ended.code() != complaint)) {
        LogWarning("{} the coordinator at {} ({}); trying again", welcomed ? "lost" : "cannot reach", link->address(),
                   Message(ended));
        complaint = ended.code();
      }
      if (!welcomed || !config_.listen)
        stop_requested_.wait_for(lock, kRetryPause, [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_; });
    }
  }

  // The coordinator answers by ending the stream.
  void ReportCrash(const Suspect& culprit, const std::string& what) {
    v1::WorkerMessage message;
    v1::TaskEvent& event = *message.mutable_task_event();
    event.mutable_attempt()->set_job_id(culprit.job_id);
    event.mutable_attempt()->set_number(culprit.attempt);
    *event.mutable_crashed() = ToFailure(Internal("{}", what));
    MutexLock lock(mutex_);
    stopping_ = true;
    if (link_ == nullptr) return;
    link_->Send(std::move(message));
    left_cluster_.wait(lock);
  }

  v1::Hello NewIdentity() {
    id_ = "worker-" + RandomHex(8);
    v1::Hello hello;
    hello.set_worker_id(id_);
    hello.set_slots(config_.slots);
    hello.set_pid(getpid());
    if (transport_) {
      transport_->Become(id_);
      hello.set_data_address(transport_->address());
      hello.set_rpc_address(server_->address());
    }
    return hello;
  }

  void Handle(CoordinatorLink& link, v1::CoordinatorMessage& message) {
    if (message.has_welcome() && transport_) transport_->SetLongestSilence(message.welcome().heartbeat_timeout_ms());
    if (message.has_welcome() || message.has_drained()) return SetNeeded(message.has_welcome());
    if (message.has_deploy()) return Deploy(link, std::move(*message.mutable_deploy()));
    if (message.has_release()) return Release(link, message.release());
    const MutexLock lock(mutex_);
    const auto found = deployments_.find(KeyOf(AttemptOf(message)));
    if (found == deployments_.end()) return;
    const v1::TriggerCheckpoint& trigger = message.trigger();
    if (message.has_trigger()) {
      found->second->Trigger(
          {trigger.checkpoint(), trigger.last_completed(), trigger.last(), trigger.savepoint(), trigger.drain()});
    }
    if (message.has_reader_orders()) found->second->Order(std::move(*message.mutable_reader_orders()));
    if (message.has_alignment()) found->second->Align(message.alignment());
    if (message.has_complete()) found->second->NotifyComplete(message.complete());
    if (message.has_aborted()) found->second->NotifyAborted(message.aborted().checkpoint());
    if (message.has_recovered()) found->second->OnRecovered(message.recovered());
  }

  void Deploy(CoordinatorLink& link, v1::Deploy plan) {
    const v1::Attempt attempt = plan.attempt();
    if (deployments_.contains(KeyOf(attempt))) return;
    const LogScope scope(attempt.job_id());
    LogInfo("starting attempt {}", attempt.number());
    KeepPrivate(plan.checkpoint_dir());
    const StatusOr<std::string> place = directories_.PlaceFor(attempt.job_id());
    StatusOr<std::unique_ptr<Deployment>> started =
        place.ok() ? Deployment::Start(std::move(plan),
                                       {id_, &buffers_, &governor_.state(), &governor_.account(), transport_.get()},
                                       *place, link.UplinkFor(attempt))
                   : place.status();
    if (!started.ok()) {
      v1::TaskEvent event;
      *event.mutable_failed() = ToFailure(started.status());
      return link.UplinkFor(attempt)->Send(std::move(event));
    }
    const MutexLock lock(mutex_);
    deployments_[KeyOf(attempt)] = *std::move(started);
  }

  void Release(CoordinatorLink& link, const v1::Release& release) {
    std::shared_ptr<Deployment> deployment;
    {
      const MutexLock lock(mutex_);
      if (auto node = deployments_.extract(KeyOf(release.attempt()))) deployment = std::move(node.mapped());
    }
    if (deployment) deployment->Cancel();
    reaper_.Post(release.attempt().job_id(), [this, &link, release, deployment = std::move(deployment)]() mutable {
      v1::WorkerMessage answer;
      *answer.mutable_released()->mutable_attempt() = release.attempt();
      if (deployment) {
        deployment->Join();
        deployment->Report(*answer.mutable_released());
        deployment.reset();
      }
      if (release.job_over()) directories_.Remove(release.attempt().job_id());
      link.Send(std::move(answer));
      if (release.job_over()) MemoryGovernor::ReturnFreedMemory();
    });
  }

  void EndAllAttempts() {
    MutexLock lock(mutex_);
    const auto ending = std::exchange(deployments_, {});
    lock.Unlock();
    for (const auto& [key, deployment] : ending) deployment->Cancel();
    reaper_.Drain();
  }

  v1::Heartbeat Beat() {
    constexpr Millis kSweepInterval = 60'000;
    v1::Heartbeat heartbeat = Measure();
    if (SteadyMillis() - swept_at_ > kSweepInterval) {
      swept_at_ = SteadyMillis();
      std::set<std::string> running;
      for (const v1::AttemptMetrics& metrics : heartbeat.attempts()) running.insert(metrics.attempt().job_id());
      sweeper_.Post([this, running] { directories_.Sweep(running); });
    }
    return heartbeat;
  }

  v1::Heartbeat Measure() {
    v1::Heartbeat heartbeat;
    heartbeat.set_network_bytes_used(buffers_.used_bytes());
    heartbeat.set_network_bytes_peak(buffers_.peak_bytes());
    heartbeat.set_network_bytes_limit(buffers_.config().memory_bytes);
    heartbeat.set_state_bytes_used(std::max<int64_t>(governor_.table_bytes(), 0));
    heartbeat.set_state_bytes_limit(memory_.state);
    heartbeat.set_memory_bytes_used(std::max<int64_t>(governor_.account().used_bytes(), 0));
    heartbeat.set_memory_bytes_limit(memory_.total);
    heartbeat.set_data_connections(transport_ ? transport_->connection_count() : 0);
    const MutexLock lock(mutex_);
    for (const auto& [key, deployment] : deployments_) deployment->Report(*heartbeat.add_attempts());
    return heartbeat;
  }

  const WorkerConfig config_;
  const MemoryBudget memory_;
  BufferPool buffers_;
  MemoryGovernor governor_;
  JobDirectories directories_;
  std::unique_ptr<Transport> transport_;
  std::unique_ptr<RpcServer> server_;
  std::unique_ptr<HttpServer> http_;
  // Waits for cancelled tasks and deletes their files, in a lane for each job, so that a stuck task holds up no other.
  Executor reaper_;
  Executor sweeper_;
  std::string id_;
  Millis swept_at_ = SteadyMillis();

  Mutex mutex_;
  std::condition_variable stop_requested_;
  std::condition_variable left_cluster_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  // It belongs to a cluster, which has not let it go.
  bool needed_ ABSL_GUARDED_BY(mutex_) = false;
  CoordinatorLink* link_ ABSL_GUARDED_BY(mutex_) = nullptr;
  // Only the handler of commands changes it, and `thread_` once the link has ended.
  std::map<AttemptKey, std::unique_ptr<Deployment>> deployments_;
  std::thread thread_;
};

}  // namespace

StatusOr<std::unique_ptr<Worker>> Worker::Start(WorkerConfig config) {
  if (config.coordinators.empty()) return InvalidArgument("a worker needs the address of a coordinator");
  auto worker = std::make_unique<WorkerImpl>(std::move(config));
  WEIR_RETURN_IF_ERROR(worker->Launch());
  return worker;
}

}  // namespace weir
