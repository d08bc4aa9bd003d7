#include "coordinator/leadership/etcd_client.h"

#include <google/protobuf/util/json_util.h>

#include "common/base/strings.h"

namespace weir {
namespace {

bool ParseEtcdJson(const std::string& json, google::protobuf::Message& message) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  return google::protobuf::util::JsonStringToMessage(json, &message, options).ok();
}

}  // namespace

StatusOr<EtcdClient::KeyValue> EtcdClient::Get(const std::string& key) {
  KeyValue missing;
  missing.set_key(key);
  v1::etcd::Range range;
  WEIR_RETURN_IF_ERROR(Call("kv/range", missing, range));
  return range.kvs().empty() ? missing : range.kvs(0);
}

StatusOr<bool> EtcdClient::PutIfUnchanged(std::span<const KeyValue> entries) {
  v1::etcd::Transaction transaction;
  for (const KeyValue& entry : entries) {
    v1::etcd::Transaction::Compare& compare = *transaction.add_compare();
    compare.set_key(entry.key());
    compare.set_target("MOD");
    compare.set_mod_revision(entry.mod_revision());
    KeyValue& put = *transaction.add_success()->mutable_request_put() = entry;
    put.clear_mod_revision();
  }
  v1::etcd::TransactionOutcome outcome;
  WEIR_RETURN_IF_ERROR(Call("kv/txn", transaction, outcome));
  return outcome.succeeded();
}

StatusOr<int64_t> EtcdClient::Grant(Millis duration) {
  v1::etcd::Lease wanted;
  wanted.set_ttl((duration + 999) / 1000);
  v1::etcd::Lease granted;
  WEIR_RETURN_IF_ERROR(Call("lease/grant", wanted, granted));
  if (granted.id() == 0) return Unavailable("etcd granted no lease");
  return granted.id();
}

StatusOr<bool> EtcdClient::Renew(int64_t lease) {
  v1::etcd::Lease request;
  request.set_id(lease);
  v1::etcd::LeaseRenewal renewal;
  WEIR_RETURN_IF_ERROR(Call("lease/keepalive", request, renewal));
  if (renewal.has_result()) return renewal.result().ttl() > 0;
  // The answer is a stream, whose errors come after the status line.
  ++turn_;
  return Unavailable("etcd did not renew the lease");
}

Status EtcdClient::Revoke(int64_t lease) {
  v1::etcd::Lease request;
  request.set_id(lease);
  v1::etcd::Lease nothing;
  return Call("lease/revoke", request, nothing);
}

Status EtcdClient::Call(std::string_view path, const google::protobuf::Message& request,
                        google::protobuf::Message& response) {
  std::string body;
  WEIR_CHECK(google::protobuf::util::MessageToJsonString(request, &body).ok());
  size_t turn = turn_;
  const std::string& endpoint = endpoints_[turn % endpoints_.size()];
  const Status status = Post(fmt::format("{}/v3/{}", endpoint, path), body, response);
  // Calls that fail together move on by one member.
  if (!status.ok()) turn_.compare_exchange_strong(turn, turn + 1);
  return Annotate(status, "etcd at " + endpoint);
}

Status EtcdClient::Post(const std::string& url, const std::string& body, google::protobuf::Message& response) {
  WEIR_ASSIGN_OR_RETURN(const HttpResponse answer, http_.Send({.method = "POST",
                                                               .url = url,
                                                               .headers = {{"Content-Type", "application/json"}},
                                                               .body = body,
                                                               .connect_timeout = timeout_,
                                                               .timeout = timeout_}));
  if (answer.ok() && ParseEtcdJson(answer.body, response)) return OkStatus();
  v1::etcd::Error error;
  if (!answer.ok() && ParseEtcdJson(answer.body, error) && !error.message().empty())
    return Unavailable("{}", error.message());
  return Unavailable("it answered {} with {}, which is not etcd's v3 JSON gateway", answer.status, Quoted(answer.body));
}

}  // namespace weir
