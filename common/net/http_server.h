// A daemon's --http port. Nothing can be changed through it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/net/listening_socket.h"

namespace weir {

struct HttpReply {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

// Both are called on the server's one thread, so every other request waits while they run.
struct HttpRoutes {
  // For /readyz.
  std::function<bool()> ready;
  // Nothing if there is no such page.
  std::function<std::optional<HttpReply>(std::string_view path)> get;
};

// /healthz and /readyz answer anyone. Other routes ask for what the process's Security says, and refuse
// requests that the pages of other sites make.
class HttpServer {
 public:
  static StatusOr<std::unique_ptr<HttpServer>> Start(ListeningSocket socket, HttpRoutes routes);
  // Closes all connections. No route is called once it has returned.
  virtual ~HttpServer() = default;

  // With the port that was bound.
  virtual const std::string& address() const = 0;
};

}  // namespace weir
