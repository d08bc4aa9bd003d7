// The serving side of gRPC.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/status.h"

namespace grpc {
class CallbackGenericService;
class Server;
class Service;
}  // namespace grpc

namespace weir {

struct HostPort {
  std::string host;
  int port = 0;
};

// Parses "HOST:PORT". An IPv6 host keeps its brackets.
StatusOr<HostPort> ParseHostPort(const std::string& address);

// Serves synchronous services, with the standard health and reflection services beside them.
class RpcServer {
 public:
  // `address` is HOST:PORT, where port 0 picks a free one, or "unix:PATH". Unavailable if the port
  // is in use. `services` must outlive the server. With `refusal`, calls of other services get its
  // error, and the health service says NOT_SERVING.
  static StatusOr<std::unique_ptr<RpcServer>> Start(const std::string& address,
                                                    const std::vector<grpc::Service*>& services,
                                                    std::function<Status()> refusal = nullptr);
  // Cancels all calls and waits for their handlers. Wake those that wait on anything else first.
  ~RpcServer();

  // With the port that was bound.
  const std::string& address() const { return address_; }

 private:
  RpcServer(std::unique_ptr<grpc::CallbackGenericService> refuser, std::unique_ptr<grpc::Server> server,
            std::string address);

  std::unique_ptr<grpc::CallbackGenericService> refuser_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace weir
