// weir-coordinator.
#include <memory>
#include <optional>
#include <string>

#include "common/base/log.h"
#include "common/net/daemon.h"
#include "coordinator/leadership/candidate.h"
#include "coordinator/server/coordinator.h"
#include "coordinator/web/web_site.h"

namespace weir {
namespace {

struct Servers {
  std::unique_ptr<Coordinator> coordinator;
  std::unique_ptr<WebSite> web;
};

StatusOr<std::shared_ptr<void>> StartServers(const CoordinatorConfig& config, const std::string& http_address) {
  WEIR_ASSIGN_OR_RETURN(const std::optional<LeadershipConfig> leadership, LeadershipConfig::From(config.options));
  // A port that cannot be had is found out before any job is resumed.
  std::optional<ListeningSocket> http;
  if (!http_address.empty()) {
    WEIR_ASSIGN_OR_RETURN(ListeningSocket socket, ListeningSocket::Open(http_address));
    http.emplace(std::move(socket));
  }
  auto servers = std::make_shared<Servers>();
  WEIR_ASSIGN_OR_RETURN(servers->coordinator,
                        leadership ? StartCandidate(config, *leadership) : Coordinator::Start(config));
  if (http) {
    WEIR_ASSIGN_OR_RETURN(servers->web, WebSite::Start(*std::move(http), *servers->coordinator));
  }
  LogInfo("listening on rpc={}{}", servers->coordinator->address(),
          servers->web ? " http=" + servers->web->address() : "");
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
                {"--http", "HOST:PORT", "Where the dashboard, metrics and probes are; by default, nowhere", &http}},
      .start = [&](const std::string& data_dir, const weir::Options& options) {
        return weir::StartServers({.listen = listen, .data_dir = data_dir, .options = options}, http);
      }};
  return weir::RunDaemon(spec, argc, argv);
}
