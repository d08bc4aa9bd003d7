#include "coordinator/leadership/etcd_client.h"

#include <grpcpp/client_context.h>
#include <grpcpp/security/credentials.h>

#include <chrono>

#include "common/base/options/option_list.h"
#include "common/base/secrets.h"
#include "common/net/channel.h"
#include "weir/v1/etcd.grpc.pb.h"

namespace weir {
namespace {

namespace etcd = etcdserverpb;

// etcd makes checking a password slow on purpose.
constexpr Millis kExtraLoginTime = 1000;

void SetTimeout(grpc::ClientContext& context, Millis timeout) {
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(timeout));
}

StatusOr<std::shared_ptr<grpc::ChannelCredentials>> TlsOf(const EtcdAccess& access) {
  grpc::SslCredentialsOptions tls;
  for (const auto& [path, pem] : {std::pair(&access.ca_file, &tls.pem_root_certs),
                                  {&access.certificate_file, &tls.pem_cert_chain},
                                  {&access.key_file, &tls.pem_private_key}}) {
    if (path->empty()) continue;
    WEIR_ASSIGN_OR_RETURN(*pem, ReadSecretFile(*path));
    if (pem->find("-----BEGIN ") == std::string::npos) return InvalidArgument("'{}' is not a PEM file", *path);
  }
  return grpc::SslCredentials(tls);
}

Status WithCure(const Status& error, bool over_tls) {
  const auto with = [&](absl::StatusCode code, std::string_view cure) {
    return Status(code, fmt::format("{}: {}", Message(error), cure));
  };
  if (Message(error).ends_with("user name is empty")) {
    return with(absl::StatusCode::kUnauthenticated,
                fmt::format("set {} and {}, or give a certificate whose common name is a user's", opt::kHaUser.key,
                            opt::kHaPassword.key));
  }
  if (absl::IsPermissionDenied(error))
    return with(error.code(), "give the user a role with `readwrite` on the prefix /weir/");
  if (absl::IsUnavailable(error) && over_tls)
    return with(error.code(), "if it runs, check that each side trusts the other's certificate");
  return error;
}

}  // namespace

StatusOr<EtcdClient::KeyValue> EtcdClient::Get(const std::string& key) {
  etcd::RangeRequest request;
  request.set_key(key);
  etcd::RangeResponse range;
  WEIR_RETURN_IF_ERROR(Call([&](const Channel& channel, grpc::ClientContext* context) {
    return etcd::KV::Stub(channel).Range(context, request, &range);
  }));
  KeyValue missing;
  missing.set_key(key);
  return range.kvs().empty() ? missing : range.kvs(0);
}

StatusOr<bool> EtcdClient::PutIfUnchanged(std::span<const KeyValue> entries) {
  etcd::Transaction transaction;
  for (const KeyValue& entry : entries) {
    etcd::Transaction::Compare& compare = *transaction.add_compare();
    compare.set_key(entry.key());
    compare.set_target(etcd::Transaction::Compare::MOD);
    compare.set_mod_revision(entry.mod_revision());
    etcd::Transaction::Put& put = *transaction.add_success()->mutable_request_put();
    put.set_key(entry.key());
    put.set_value(entry.value());
    put.set_lease(entry.lease());
  }
  etcd::TransactionOutcome outcome;
  WEIR_RETURN_IF_ERROR(Call([&](const Channel& channel, grpc::ClientContext* context) {
    return etcd::KV::Stub(channel).Txn(context, transaction, &outcome);
  }));
  return outcome.succeeded();
}

StatusOr<int64_t> EtcdClient::Grant(Millis duration) {
  etcd::LeaseWish wish;
  wish.set_ttl_seconds((duration + 999) / 1000);
  etcd::LeaseState granted;
  WEIR_RETURN_IF_ERROR(Call([&](const Channel& channel, grpc::ClientContext* context) {
    return etcd::Lease::Stub(channel).LeaseGrant(context, wish, &granted);
  }));
  if (granted.id() == 0) return Unavailable("etcd granted no lease");
  return granted.id();
}

StatusOr<bool> EtcdClient::Renew(int64_t lease) {
  etcd::LeaseId request;
  request.set_id(lease);
  etcd::LeaseState renewed;
  WEIR_RETURN_IF_ERROR(Call([&](const Channel& channel, grpc::ClientContext* context) {
    etcd::Lease::Stub stub(channel);
    const auto stream = stub.LeaseKeepAlive(context);
    stream->WriteLast(request, {});
    const bool answered = stream->Read(&renewed);
    const grpc::Status ended = stream->Finish();
    return answered || !ended.ok() ? ended : grpc::Status(grpc::StatusCode::UNAVAILABLE, "it did not renew the lease");
  }));
  return renewed.ttl_seconds() > 0;
}

Status EtcdClient::Revoke(int64_t lease) {
  etcd::LeaseId request;
  request.set_id(lease);
  etcd::LeaseRevoked nothing;
  return Call([&](const Channel& channel, grpc::ClientContext* context) {
    return etcd::Lease::Stub(channel).LeaseRevoke(context, request, &nothing);
  });
}

Status EtcdClient::Call(const Request& request) {
  MutexLock lock(mutex_);
  const size_t turn = turn_;
  StatusOr<Session> session = session_;
  lock.Unlock();

  const std::string& endpoint = access_.endpoints[turn % access_.endpoints.size()];
  Status status = session->channel ? Send(*session, request) : OkStatus();
  // A token expires, and a change to any user or role can outdate it. etcd then refuses the call before it acts.
  const bool opens = !session->channel || absl::IsUnauthenticated(status) || absl::IsInvalidArgument(status);
  if (opens) {
    session = Open(endpoint);
    status = session.ok() ? Send(*session, request) : session.status();
  }

  lock.Lock();
  // Calls that fail together move on by one member.
  if (turn == turn_ && !status.ok()) {
    ++turn_;
    session_ = {};
  } else if (turn == turn_ && opens) {
    session_ = *std::move(session);
  }
  return Annotate(WithCure(status, endpoint.starts_with("https:")), "etcd at " + endpoint);
}

Status EtcdClient::Send(const Session& session, const Request& request) const {
  grpc::ClientContext context;
  SetTimeout(context, timeout_);
  if (!session.token.empty()) context.AddMetadata("token", session.token);
  return FromGrpc(request(session.channel, &context));
}

StatusOr<EtcdClient::Session> EtcdClient::Open(const std::string& endpoint) const {
  StartGrpc();
  WEIR_ASSIGN_OR_RETURN(const auto credentials,
                        endpoint.starts_with("https:") ? TlsOf(access_) : grpc::InsecureChannelCredentials());
  Session session{.channel = ConnectToOther(endpoint.substr(endpoint.find("//") + 2), credentials)};
  if (access_.user.empty()) return session;

  etcd::Login login;
  WEIR_ASSIGN_OR_RETURN(*login.mutable_name(), ResolveSecret(access_.user));
  WEIR_ASSIGN_OR_RETURN(*login.mutable_password(), ResolveSecret(access_.password));
  grpc::ClientContext context;
  SetTimeout(context, timeout_ + kExtraLoginTime);
  etcd::LoginOutcome outcome;
  const Status status = FromGrpc(etcd::Auth::Stub(session.channel).Authenticate(&context, login, &outcome));
  if (absl::IsInvalidArgument(status)) {
    return absl::UnauthenticatedError(
        fmt::format("{}: check {} and {}", Message(status), opt::kHaUser.key, opt::kHaPassword.key));
  }
  // So coordinators can be given their password first, and authentication be turned on while they run.
  if (!Message(status).ends_with("authentication is not enabled")) WEIR_RETURN_IF_ERROR(status);
  session.token = outcome.token();
  return session;
}

}  // namespace weir
