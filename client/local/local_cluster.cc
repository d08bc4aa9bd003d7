#include "client/local/local_cluster.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "client/local/scratch_directory.h"
#include "common/net/security.h"
#include "common/storage/file_system.h"
#include "common/storage/local_file_system.h"
#include "coordinator/evolution/state_changes.h"
#include "coordinator/server/coordinator.h"
#include "coordinator/web/web_site.h"
#include "worker/worker.h"

namespace weir {
namespace {

Status MakeDataDirectory(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  return error ? SystemError(error.value(), "make the directory", path) : OkStatus();
}

}  // namespace

StatusOr<std::unique_ptr<LocalCluster>> LocalCluster::Start(const LocalClusterConfig& config) {
  FileSystem::Configure(config.options);
  if (!config.http.empty()) WEIR_RETURN_IF_ERROR(Security::Configure(config.options, Credentials::Use::kServing));
  std::unique_ptr<LocalCluster> cluster(new LocalCluster());
  WEIR_ASSIGN_OR_RETURN(cluster->temporary_dir_, MakePrivateDirectory());
  SetScratchDirectory(cluster->temporary_dir_);
  cluster->temporary_dir_descriptor_ = open(cluster->temporary_dir_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (cluster->temporary_dir_descriptor_ < 0) return SystemError(errno, "open", cluster->temporary_dir_);
  // A socket's path is limited to 107 bytes and is read as a URI, while TMPDIR may be anything.
  const std::string socket = fmt::format("unix:/proc/self/fd/{}/rpc", cluster->temporary_dir_descriptor_);

  const bool durable = !config.state_dir.empty();
  const std::string& home = durable ? config.state_dir : cluster->temporary_dir_;
  const std::string coordinator_dir = home + "/coordinator";
  cluster->worker_dir_ = home + "/worker";
  WEIR_RETURN_IF_ERROR(MakeDataDirectory(coordinator_dir));
  WEIR_RETURN_IF_ERROR(MakeDataDirectory(cluster->worker_dir_));

  WEIR_ASSIGN_OR_RETURN(cluster->coordinator_, Coordinator::Start({.listen = socket,
                                                                   .data_dir = coordinator_dir,
                                                                   .options = config.options,
                                                                   .store_jobs = durable,
                                                                   .resume_jobs = false}));
  WEIR_ASSIGN_OR_RETURN(cluster->worker_, Worker::Start({.coordinators = {cluster->address()},
                                                         .slots = config.slots,
                                                         .data_dir = cluster->worker_dir_,
                                                         .options = config.options,
                                                         .listen = false}));
  if (config.http.empty()) return cluster;
  WEIR_ASSIGN_OR_RETURN(ListeningSocket http, ListeningSocket::Open(config.http));
  WEIR_ASSIGN_OR_RETURN(cluster->web_, WebSite::Start(std::move(http), *cluster->coordinator_));
  return cluster;
}

LocalCluster::~LocalCluster() {
  web_.reset();
  // In the other order, the coordinator would count the worker's leaving as a failure of the job.
  coordinator_.reset();
  worker_.reset();
  if (temporary_dir_descriptor_ >= 0) close(temporary_dir_descriptor_);
  Cleanup()();
}

bool LocalCluster::ComputesTheSame(const v1::JobGraph& before, const v1::JobGraph& after) {
  return weir::ComputesTheSame(before, after);
}

const std::string& LocalCluster::address() const { return coordinator_->address(); }

std::string LocalCluster::dashboard_url() const {
  return web_ ? fmt::format("{}://{}/", Security::Current().credentials ? "https" : "http", web_->address()) : "";
}

std::function<void()> LocalCluster::Cleanup() const {
  return [directories = std::array{worker_dir_, temporary_dir_}] {
    for (const std::string& directory : directories) RemoveScratchDirectory(directory);
  };
}

}  // namespace weir
