#include "coordinator/server/coordinator.h"

#include "common/base/options/option_list.h"
#include "common/net/server.h"
#include "common/storage/local_file_system.h"
#include "coordinator/server/services.h"
#include "coordinator/server/shell.h"

namespace weir {
namespace {

StatusOr<ClusterConfig> ClusterConfigOf(const CoordinatorConfig& config) {
  ClusterConfig cluster{.heartbeat_interval = config.options.Integer(opt::kHeartbeatInterval),
                        .heartbeat_timeout = config.options.Integer(opt::kHeartbeatTimeout),
                        .checkpoint_dir = AbsolutePath(config.data_dir) + "/checkpoints",
                        .options = config.options,
                        .max_unfinished_jobs = static_cast<size_t>(config.options.Integer(opt::kMaxJobs))};
  if (cluster.heartbeat_timeout <= cluster.heartbeat_interval) {
    return InvalidArgument("{} ({} ms) must be longer than {} ({} ms)", opt::kHeartbeatTimeout.key,
                           cluster.heartbeat_timeout, opt::kHeartbeatInterval.key, cluster.heartbeat_interval);
  }
  if (const std::string dir = config.options.Text(opt::kCheckpointDir); !dir.empty()) {
    WEIR_RETURN_IF_ERROR(FileSystem::For(dir).status());
    WEIR_RETURN_IF_ERROR(cluster.options.Set(opt::kCheckpointDir.key, AbsolutePath(dir)).status());
  }
  return cluster;
}

class ServingCoordinator final : public Coordinator {
 public:
  ServingCoordinator(const ClusterConfig& config, JobStorage storage, const Mandate& mandate)
      : shell_(config, std::move(storage), mandate) {}
  ~ServingCoordinator() override { shell_.Close(); }

  Status Serve(const CoordinatorConfig& config, std::vector<v1::JobRecord> records) {
    std::vector<grpc::Service*> services{clients_.get(), workers_.get()};
    if (config.mandate.role_service != nullptr) services.push_back(config.mandate.role_service);
    // Calls wait for this lock, so none sees the cluster without its stored jobs.
    Shell::Access access(shell_);
    WEIR_ASSIGN_OR_RETURN(server_, RpcServer::Start(config.listen, services));
    return access.Apply(
        [&](Step& step) { return access.cluster().Recover(step, std::move(records), config.resume_jobs); });
  }

  const std::string& address() const override { return server_->address(); }

  Status Inspect(const Look& look) override {
    Shell::Access access(shell_);
    look(access.cluster(), access.Now());
    return OkStatus();
  }

 private:
  Shell shell_;
  std::shared_ptr<grpc::Service> clients_ = MakeClientService(shell_);
  std::shared_ptr<grpc::Service> workers_ = MakeWorkerGateway(shell_);
  std::unique_ptr<RpcServer> server_;
};

}  // namespace

Status Coordinator::Check(const CoordinatorConfig& config) { return ClusterConfigOf(config).status(); }

StatusOr<std::unique_ptr<Coordinator>> Coordinator::Start(const CoordinatorConfig& config) {
  WEIR_ASSIGN_OR_RETURN(const ClusterConfig cluster, ClusterConfigOf(config));
  const Mandate& mandate = config.mandate;
  if (mandate.epoch == 0 && config.options.Text(opt::kHaType) != "none")
    return InvalidArgument("{} is for weir-coordinator: an embedded run has no standbys", opt::kHaType.key);
  const std::string jobs_dir = mandate.epoch != 0 ? mandate.jobs_dir : config.data_dir + "/jobs";
  KeepPrivate(jobs_dir);
  KeepPrivate(cluster.checkpoint_dir);
  JobStorage storage(config.store_jobs ? jobs_dir : "", mandate.find_files);
  WEIR_ASSIGN_OR_RETURN(std::vector<v1::JobRecord> records, storage.LoadJobs());
  for (const v1::JobRecord& record : records) KeepPrivate(record.status().checkpoints().directory());
  auto coordinator = std::make_unique<ServingCoordinator>(cluster, std::move(storage), mandate);
  WEIR_RETURN_IF_ERROR(coordinator->Serve(config, std::move(records)));
  return coordinator;
}

}  // namespace weir
