#include "common/net/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/auth_metadata_processor.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <optional>

#include "common/base/log.h"
#include "common/net/channel.h"
#include "common/net/doorman.h"
#include "common/net/local_peer.h"
#include "common/net/security.h"

namespace weir {
namespace {

using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

// What gRPC calls the transport of OnlookerCredentials.
constexpr const char* kOnlookerTransport = "local";

// A call that is not here needs all rights.
constexpr auto kReadingCalls = std::to_array<std::string_view>({
    "/weir.v1.Coordinator/ListJobs",
    "/weir.v1.Coordinator/ListWorkers",
    "/weir.v1.Coordinator/GetJob",
    "/weir.v1.Coordinator/WatchJob",
    "/weir.v1.Coordinator/WatchMetrics",
    "/weir.v1.Leadership/GetRole",
    "/weir.v1.Worker/Describe",
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
});

std::string_view ValueIn(const Metadata& metadata, const char* key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? "" : std::string_view(found->second.data(), found->second.size());
}

Rights RightsIn(const Metadata& metadata) {
  constexpr std::string_view kScheme = "Bearer ";
  const std::string_view shown = ValueIn(metadata, "authorization");
  if (!shown.starts_with(kScheme)) return Rights::kNone;
  return Security::Current().credentials->RightsOf(shown.substr(kScheme.size()));
}

bool OnlyReads(const Metadata& metadata) { return std::ranges::count(kReadingCalls, ValueIn(metadata, ":path")) > 0; }

// It sees each call before any of its messages is read.
class TokenCheck final : public grpc::AuthMetadataProcessor {
 public:
  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext* /*peer*/, OutputMetadata* /*consumed*/,
                       OutputMetadata* /*reply*/) override {
    const Rights rights = RightsIn(metadata);
    if (rights == Rights::kAll) return grpc::Status::OK;
    if (rights == Rights::kNone)
      return {grpc::StatusCode::UNAUTHENTICATED, "the token is not one of this cluster's: check --credentials"};
    if (OnlyReads(metadata)) return grpc::Status::OK;
    return {grpc::StatusCode::PERMISSION_DENIED, "the token is read-only: give the client's --credentials"};
  }
};

// For the connections of users whom CheckPeerUser does not pass.
class OnlookerCheck final : public grpc::AuthMetadataProcessor {
 public:
  bool IsBlocking() const override { return false; }

  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext* /*peer*/, OutputMetadata* /*consumed*/,
                       OutputMetadata* /*reply*/) override {
    return OnlyReads(metadata) ? grpc::Status::OK : refusal_;
  }

 private:
  const grpc::Status refusal_{
      grpc::StatusCode::PERMISSION_DENIED,
      fmt::format("permission denied: without credentials, the daemon obeys only its own user, root and members of "
                  "its group: join group {} (`usermod -aG {} USER`), or give the cluster --credentials",
                  getegid(), getegid())};
};

// The same on the wire as insecure ones, which take no check.
std::shared_ptr<grpc::ServerCredentials> OnlookerCredentials() {
  std::shared_ptr<grpc::ServerCredentials> credentials = grpc::experimental::LocalServerCredentials(LOCAL_TCP);
  credentials->SetAuthMetadataProcessor(std::make_shared<OnlookerCheck>());
  return credentials;
}

// Whoever can open a Unix socket has all rights.
Status RestrictUnixSocket(const std::string& path) {
  const Security& security = Security::Current();
  if (security.insecure || chmod(path.c_str(), security.credentials ? 0600 : 0660) == 0) return OkStatus();
  return SystemError(errno, "keep other users out of", path);
}

std::shared_ptr<grpc::ServerCredentials> TcpCredentials() {
  const Security& security = Security::Current();
  if (!security.credentials) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(security.mutual ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                                                            : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  options.pem_root_certs = security.credentials->authority;
  options.pem_key_cert_pairs.push_back({security.credentials->key, security.credentials->certificate});
  std::shared_ptr<grpc::ServerCredentials> credentials = grpc::SslServerCredentials(options);
  credentials->SetAuthMetadataProcessor(std::make_shared<TokenCheck>());
  return credentials;
}

// To gRPC's users, 0.0.0.0 takes IPv6 too, where the machine has it.
StatusOr<ListeningSocket> ListenAsGrpcDoes(const std::string& address) {
  constexpr std::string_view kEverywhere = "0.0.0.0:";
  if (address.starts_with(kEverywhere)) {
    StatusOr<ListeningSocket> both = ListeningSocket::Open("[::]:" + address.substr(kEverywhere.size()));
    if (both.ok()) return both;
  }
  return ListeningSocket::Open(address);
}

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

class GrpcServer final : public RpcServer {
 public:
  ~GrpcServer() override {
    doorman_.reset();
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
  }

  Status Serve(const std::string& address, const std::vector<grpc::Service*>& services,
               std::function<Status()> refusal) {
    grpc::ServerBuilder builder;
    std::optional<ListeningSocket> socket;
    if (address.starts_with("unix:")) {
      builder.AddListeningPort(address, grpc::InsecureServerCredentials());
    } else {
      WEIR_ASSIGN_OR_RETURN(ListeningSocket opened, ListenAsGrpcDoes(address));
      socket.emplace(std::move(opened));
      constexpr auto kFromDescriptor = grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD;
      acceptor_ = builder.experimental().AddExternalConnectionAcceptor(kFromDescriptor, TcpCredentials());
      if (Security::Current().checks_users())
        onlooker_acceptor_ =
            builder.experimental().AddExternalConnectionAcceptor(kFromDescriptor, OnlookerCredentials());
    }
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeSeconds * 1000);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 60'000);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
    // Callers connect again when they need to, and strangers without a token do not keep their place.
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 60'000);
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    builder.SetMaxSendMessageSize(kMaxMessageBytes);
    for (grpc::Service* service : services) builder.RegisterService(service);
    if (refusal) builder.RegisterCallbackGenericService(&refuser_.emplace(std::move(refusal)));
    server_ = builder.BuildAndStart();
    if (server_ == nullptr)
      return Unavailable("cannot listen on {}: the path is too long, or its directory cannot be written", address);
    if (refuser_) server_->GetHealthCheckService()->SetServingStatus(false);
    address_ = address;
    if (!socket) return RestrictUnixSocket(address.substr(address.find(':') + 1));
    address_.replace(address.rfind(':'), std::string::npos, socket->address().substr(socket->address().rfind(':')));
    doorman_.emplace(*std::move(socket), [this](int listener, int connection) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters{listener, connection};
      const Status trusted = CheckPeerUser(connection);
      if (!trusted.ok()) LogDebug("a caller of {} may only watch: {}", address_, Message(trusted));
      (trusted.ok() ? acceptor_ : onlooker_acceptor_)->HandleNewConnection(&parameters);
    });
    return OkStatus();
  }

  const std::string& address() const override { return address_; }

 private:
  std::optional<Refuser> refuser_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> onlooker_acceptor_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<Doorman> doorman_;
  std::string address_;
};

}  // namespace

StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const std::string& address,
                                                      const std::vector<grpc::Service*>& services,
                                                      std::function<Status()> refusal) {
  static std::once_flag once;
  std::call_once(once, [] {
    StartGrpc();
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  });
  auto server = std::make_unique<GrpcServer>();
  WEIR_RETURN_IF_ERROR(server->Serve(address, services, std::move(refusal)));
  return server;
}

bool MayChangeThings(const grpc::ServerContext& call) {
  if (Security::Current().credentials) return RightsIn(call.client_metadata()) == Rights::kAll;
  const auto transports = call.auth_context()->FindPropertyValues(GRPC_TRANSPORT_SECURITY_TYPE_PROPERTY_NAME);
  return std::ranges::count(transports, grpc::string_ref(kOnlookerTransport)) == 0;
}

}  // namespace weir
