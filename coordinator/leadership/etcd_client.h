// The few calls of etcd that an election needs, through its JSON gateway.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/http_client.h"
#include "weir/v1/etcd.pb.h"

namespace weir {

// Each call is made once, of one member. After an error it may or may not have taken effect, and the next
// call goes to the next member. Thread-safe.
class EtcdClient {
 public:
  using KeyValue = v1::etcd::KeyValue;

  EtcdClient(std::vector<std::string> endpoints, HttpTls tls, Millis timeout)
      : endpoints_(std::move(endpoints)), timeout_(timeout), http_(std::move(tls)) {}

  // Linearizable: it sees every write that completed before it began. A missing key has revision 0.
  StatusOr<KeyValue> Get(const std::string& key);
  // Writes all the entries if each key is still at the entry's `mod_revision`, and says whether it did.
  StatusOr<bool> PutIfUnchanged(std::span<const KeyValue> entries);

  // Gives the lease's id.
  StatusOr<int64_t> Grant(Millis duration);
  // False if the lease has expired.
  StatusOr<bool> Renew(int64_t lease);
  Status Revoke(int64_t lease);

 private:
  Status Call(std::string_view path, const google::protobuf::Message& request, google::protobuf::Message& response);
  Status Post(const std::string& url, const std::string& body, google::protobuf::Message& response);

  const std::vector<std::string> endpoints_;
  const Millis timeout_;
  HttpClient http_;
  std::atomic<size_t> turn_ = 0;
};

}  // namespace weir
