// weir-coordinator.
#include <memory>
#include <optional>
#include <string>

#include "common/base/log.h"
#include "common/rpc/daemon.h"
#include "coordinator/coordinator.h"
#include "coordinator/http_server.h"
#include "coordinator/leadership/candidate.h"

namespace weir {
namespace {

struct Servers {
  ~Servers() {
    if (http != nullptr) http->SetReady(false);
  }

  std::unique_ptr<HttpServer> http;
  std::unique_ptr<Coordinator> coordinator;
};

StatusOr<std::shared_ptr<void>> StartServers(const CoordinatorConfig& config, const std::string& http_address) {
  WEIR_ASSIGN_OR_RETURN(const std::optional<LeadershipConfig> leadership, LeadershipConfig::From(config.options));
  auto servers = std::make_shared<Servers>();
  if (!http_address.empty()) {
    WEIR_ASSIGN_OR_RETURN(servers->http, HttpServer::Start(http_address));
  }
  const auto set_ready = [http = servers->http.get()](bool ready) {
    if (http != nullptr) http->SetReady(ready);
  };
  WEIR_ASSIGN_OR_RETURN(servers->coordinator,
                        leadership ? StartCandidate(config, *leadership, set_ready) : Coordinator::Start(config));
  if (!leadership) set_ready(true);
  LogInfo("listening on rpc={}{}", servers->coordinator->address(),
          servers->http != nullptr ? " http=" + servers->http->address() : "");
  return servers;
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  std::string listen = "127.0.0.1:6123";
  std::string http;
  const weir::DaemonSpec spec{
      .name = "weir-coordinator",
      .description = "Runs a Weir cluster's jobs on its workers, and resumes those that its data directory holds.",
      .flags = {{"--listen", "HOST:PORT", "Where clients and workers connect; port 0 picks a free one", &listen},
                {"--http", "HOST:PORT", "Where /healthz and /readyz are served; by default, nowhere", &http}},
      .start = [&](const std::string& data_dir, const weir::Options& options) {
        return weir::StartServers({.listen = listen, .data_dir = data_dir, .options = options}, http);
      }};
  return weir::RunDaemon(spec, argc, argv);
}
