#include "coordinator/http_server.h"

#include <httplib.h>

#include "common/rpc/server.h"

namespace weir {

HttpServer::HttpServer() : server_(std::make_unique<httplib::Server>()) {
  // The default would also share a port that is in use.
  server_->set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  // Shutting down waits for open connections.
  server_->set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(1).set_payload_max_length(0);
  server_->Get("/healthz", [](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  server_->Get("/readyz", [this](const httplib::Request& /*request*/, httplib::Response& response) {
    const bool ready = ready_;
    response.status = ready ? 200 : 503;
    response.set_content(ready ? "ready\n" : "not ready\n", "text/plain");
  });
}

StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& address) {
  WEIR_ASSIGN_OR_RETURN(const HostPort wanted, ParseHostPort(address));
  std::unique_ptr<HttpServer> http(new HttpServer());
  const std::string host = wanted.host.starts_with('[') ? wanted.host.substr(1, wanted.host.size() - 2) : wanted.host;
  int port = wanted.port;
  if (port == 0) {
    port = http->server_->bind_to_any_port(host);
  } else if (!http->server_->bind_to_port(host, port)) {
    port = -1;
  }
  if (port < 0) return Unavailable("cannot listen on {}: the port is in use, or the host is not this machine", address);
  http->address_ = fmt::format("{}:{}", wanted.host, port);
  http->listener_ = std::thread([self = http.get()] {
    self->server_->listen_after_bind();
    self->done_ = true;
  });
  // Before this, stop() would do nothing.
  while (!http->server_->is_running() && !http->done_) std::this_thread::yield();
  return http;
}

HttpServer::~HttpServer() {
  server_->stop();
  if (listener_.joinable()) listener_.join();
}

}  // namespace weir
