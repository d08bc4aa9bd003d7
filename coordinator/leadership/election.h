// Electing a leader in etcd. The leader is whoever's lease holds the key `/weir/<cluster>/leader`, and
// `/weir/<cluster>/epoch` counts the leaders.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>

#include "common/base/mutex.h"
#include "coordinator/leadership/etcd_client.h"
#include "coordinator/leadership/leadership_config.h"
#include "weir/v1/leadership.pb.h"

namespace weir {

// One coordinator's time as the leader. It renews its lease until it ends. Thread-safe.
class LeaderTerm {
 public:
  // The lease was asked for at `since`.
  LeaderTerm(EtcdClient& etcd, EtcdClient::KeyValue claim, uint64_t epoch, Millis lease, Millis since);
  // Gives up the lease, so that a standby need not wait for it to expire.
  ~LeaderTerm();

  uint64_t epoch() const { return epoch_; }

  // By this process's own clock, so nothing that must be safe may rest on it. Once false, it stays so.
  bool Holds();
  // OK only if no other leader had been elected when it was called. It outwaits an etcd that is away,
  // for as long as the term holds, and after an error the term does not.
  Status Confirm();

  void End(const std::string& reason);
  // Gives the reason, or nothing if it was stopped first.
  std::string AwaitEnd(const std::stop_token& stop);

 private:
  bool HoldsLocked() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Ends the term if etcd knows better. An error says nothing either way.
  Status Check();
  Status Renew();
  void KeepRenewing(const std::stop_token& stop);
  void Pause(Millis duration, const std::stop_token& stop);

  EtcdClient& etcd_;
  const EtcdClient::KeyValue claim_;
  const uint64_t epoch_;
  const Millis lease_;
  Mutex mutex_;
  std::condition_variable_any ended_;
  Millis expires_at_ ABSL_GUARDED_BY(mutex_);
  Status last_error_ ABSL_GUARDED_BY(mutex_);
  // Empty while the term holds.
  std::string end_reason_ ABSL_GUARDED_BY(mutex_);
  std::jthread renewer_;
};

// For one thread at a time. It must outlive its terms.
class Election {
 public:
  // `address` is where this coordinator listens.
  Election(const LeadershipConfig& config, std::string address);

  struct Outcome {
    // Null unless this coordinator has won.
    std::unique_ptr<LeaderTerm> term;
    // Another leader, if there is one.
    v1::Role role;
  };
  // Stands if there is no leader. The epoch is then above all that etcd remembers, and above what
  // `highest_epoch` gives, in case that etcd has lost its data.
  StatusOr<Outcome> Stand(const std::function<StatusOr<uint64_t>()>& highest_epoch);

 private:
  EtcdClient etcd_;
  const std::string prefix_;
  const Millis lease_;
  const std::string address_;
  // The last that this coordinator was granted.
  int64_t own_lease_ = 0;
};

}  // namespace weir
