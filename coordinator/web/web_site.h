// What a coordinator shows on its --http port: the dashboard, the JSON behind it, and /metrics.
#pragma once

#include <memory>
#include <string>

#include "common/net/listening_socket.h"
#include "coordinator/server/coordinator.h"

namespace weir {

class WebSite {
 public:
  // `coordinator` must outlive it.
  static StatusOr<std::unique_ptr<WebSite>> Start(ListeningSocket socket, Coordinator& coordinator);
  virtual ~WebSite() = default;

  virtual const std::string& address() const = 0;
};

}  // namespace weir
