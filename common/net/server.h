// The serving side of gRPC.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/status.h"

namespace grpc {
class ServerContext;
class Service;
}  // namespace grpc

namespace weir {

// Serves synchronous services, with the standard health and reflection services beside them. Over TCP, it
// asks for what the process's Security says. Handlers run on gRPC's threads, many at once.
class RpcServer {
 public:
  // `address` is as for ListeningSocket, or "unix:PATH". `services` must outlive the server. With `refusal`,
  // calls of other services get its error, and the health service says NOT_SERVING.
  static StatusOr<std::unique_ptr<RpcServer>> Start(const std::string& address,
                                                    const std::vector<grpc::Service*>& services,
                                                    std::function<Status()> refusal = nullptr);
  // Cancels all calls and waits for their handlers. Wake those that wait on anything else first.
  virtual ~RpcServer() = default;

  // With the port that was bound.
  virtual const std::string& address() const = 0;
};

// False if the caller has only the read-only token, or is a user who may only watch.
bool MayChangeThings(const grpc::ServerContext& call);

}  // namespace weir
