#include "common/rpc/server.h"

#include <grpc/support/log.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <mutex>

#include "common/base/log.h"
#include "common/base/strings.h"
#include "common/rpc/channel.h"

namespace weir {
namespace {

class Refuser final : public grpc::CallbackGenericService {
 public:
  explicit Refuser(std::function<Status()> refusal) : refusal_(std::move(refusal)) {}

  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* /*context*/) override {
    auto* call = new RefusedCall();
    call->Finish(ToGrpc(refusal_()));
    return call;
  }

 private:
  class RefusedCall final : public grpc::ServerGenericBidiReactor {
    void OnDone() override { delete this; }
  };

  const std::function<Status()> refusal_;
};

}  // namespace

StatusOr<HostPort> ParseHostPort(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (colon != std::string::npos && colon > 0) {
    const std::optional<int64_t> port = ToInteger(std::string_view(address).substr(colon + 1));
    if (port && *port >= 0 && *port <= UINT16_MAX) return HostPort{address.substr(0, colon), static_cast<int>(*port)};
  }
  return InvalidArgument("{} is not an address: write HOST:PORT, such as 127.0.0.1:6123", Quoted(address));
}

StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const std::string& address,
                                                      const std::vector<grpc::Service*>& services,
                                                      std::function<Status()> refusal) {
  static std::once_flag once;
  std::call_once(once, [] {
    // gRPC's own messages repeat, at length, errors that its callers report.
    gpr_set_log_function([](gpr_log_func_args* entry) { LogDebug("gRPC: {}", entry->message); });
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });
  std::optional<HostPort> tcp;
  if (!address.starts_with("unix:")) {
    WEIR_ASSIGN_OR_RETURN(tcp, ParseHostPort(address));
  }

  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  builder.SetMaxSendMessageSize(kMaxMessageBytes);
  for (grpc::Service* service : services) builder.RegisterService(service);
  std::unique_ptr<Refuser> refuser = refusal ? std::make_unique<Refuser>(std::move(refusal)) : nullptr;
  if (refuser) builder.RegisterCallbackGenericService(refuser.get());
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr || port == 0) {
    return Unavailable("cannot listen on {}: {}", address,
                       tcp ? "the port is in use, or the host is not this machine"
                           : "the path is too long, or its directory cannot be written");
  }
  if (refuser) server->GetHealthCheckService()->SetServingStatus(false);
  return std::unique_ptr<RpcServer>(
      new RpcServer(std::move(refuser), std::move(server), tcp ? fmt::format("{}:{}", tcp->host, port) : address));
}

RpcServer::RpcServer(std::unique_ptr<grpc::CallbackGenericService> refuser, std::unique_ptr<grpc::Server> server,
                     std::string address)
    : refuser_(std::move(refuser)), server_(std::move(server)), address_(std::move(address)) {}

RpcServer::~RpcServer() { server_->Shutdown(std::chrono::system_clock::now()); }

}  // namespace weir
