#include "common/net/channel.h"

#include <absl/synchronization/mutex.h>
#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/channel_arguments.h>
#include <grpcpp/support/status.h>

#include "common/base/log.h"
#include "common/base/utf8.h"
#include "common/net/security.h"
#include "weir/v1/worker.pb.h"

namespace weir {
namespace {

// Trailers hold 8 KB, and percent-encoding can triple a message.
constexpr size_t kMaxStatusBytes = 2400;

// One byte for each, so that a message does not grow.
std::string ValidUtf8(std::string_view text) { return RepairUtf8(text, "?"); }

grpc::ChannelArguments ChannelSettings() {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 400);
  // Despite its name, this is how long one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // A call to a machine that has vanished ends, rather than waiting for ever.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetMaxSendMessageSize(kMaxMessageBytes);
  return arguments;
}

}  // namespace

void StartGrpc() {
  static std::once_flag once;
  std::call_once(once, [] {
    // gRPC's own messages repeat, at length, errors that its callers report.
    gpr_set_log_function([](gpr_log_func_args* entry) { LogDebug("gRPC: {}", entry->message); });
    // Debian's Abseil searches for deadlocks at each of gRPC's locks.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    // Never undone: gRPC takes a while to shut down, and would do so whenever the last channel goes.
    grpc_init();
  });
}

std::shared_ptr<grpc::Channel> Connect(const std::string& address) {
  StartGrpc();
  grpc::ChannelArguments arguments = ChannelSettings();
  // Without a scheme, gRPC would take a host's name for one.
  const bool is_local = address.starts_with("unix:");
  const std::string target = is_local ? address : "dns:///" + address;
  const std::optional<Credentials>& own = Security::Current().credentials;
  if (is_local || !own) return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments);
  arguments.SetSslTargetNameOverride(kDaemonName);
  const auto tls = grpc::SslCredentials({own->authority, own->key, own->certificate});
  return grpc::CreateCustomChannel(
      target, grpc::CompositeChannelCredentials(tls, grpc::AccessTokenCredentials(own->token)), arguments);
}

std::shared_ptr<grpc::Channel> ConnectToOther(const std::string& address,
                                              const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
  StartGrpc();
  return grpc::CreateCustomChannel("dns:///" + address, credentials, ChannelSettings());
}

Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

grpc::Status ToGrpc(const Status& status) {
  const std::string_view message = Message(status);
  return {static_cast<grpc::StatusCode>(status.code()),
          ValidUtf8(message.substr(0, kMaxStatusBytes)) + (message.size() > kMaxStatusBytes ? "..." : "")};
}

Status FromFailure(const v1::Failure& failure) {
  const bool known = failure.code() > 0 && failure.code() <= static_cast<int>(absl::StatusCode::kUnauthenticated);
  return {known ? static_cast<absl::StatusCode>(failure.code()) : absl::StatusCode::kUnknown, failure.message()};
}

v1::Failure ToFailure(const Status& status) {
  v1::Failure failure;
  failure.set_code(static_cast<int>(status.code()));
  failure.set_message(ValidUtf8(Message(status)));
  return failure;
}

}  // namespace weir
