// The few calls of etcd that an election needs. They go by gRPC, as etcd's JSON gateway takes no certificate for a
// user.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "common/base/mutex.h"
#include "coordinator/leadership/leadership_config.h"
#include "weir/v1/etcd.pb.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace weir {

// Each call is made of one member. After an error it may or may not have taken effect, and the next call goes to
// the next member. Unauthenticated if etcd refuses the login, and PermissionDenied if it refuses a key. Thread-safe.
class EtcdClient {
 public:
  using KeyValue = etcdserverpb::KeyValue;

  EtcdClient(EtcdAccess access, Millis timeout) : access_(std::move(access)), timeout_(timeout) {}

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
  using Channel = std::shared_ptr<grpc::Channel>;
  using Request = std::function<grpc::Status(const Channel&, grpc::ClientContext*)>;

  // It ends at its first error, so certificates and passwords that were replaced are read again.
  struct Session {
    Channel channel;
    // Empty without a login.
    std::string token;
  };

  Status Call(const Request& request);
  Status Send(const Session& session, const Request& request) const;
  StatusOr<Session> Open(const std::string& endpoint) const;

  const EtcdAccess access_;
  const Millis timeout_;
  Mutex mutex_;
  size_t turn_ ABSL_GUARDED_BY(mutex_) = 0;
  // With the member whose turn it is. It has no channel until a call has succeeded.
  Session session_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
