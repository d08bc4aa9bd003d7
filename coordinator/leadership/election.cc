#include "coordinator/leadership/election.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "common/base/strings.h"

namespace weir {
namespace {

constexpr Millis kEtcdRetryPause = 100;
// A renewal may fail or time out twice before the lease is lost.
constexpr Millis kRenewalsPerLease = 5;
constexpr Millis kTimeoutsPerLease = 4;

uint64_t EpochIn(std::string_view value) {
  return std::max<int64_t>(ToInteger(value.substr(0, value.find(' '))).value_or(0), 0);
}

}  // namespace

LeaderTerm::LeaderTerm(EtcdClient& etcd, EtcdClient::KeyValue claim, uint64_t epoch, Millis lease, Millis since)
    : etcd_(etcd),
      claim_(std::move(claim)),
      epoch_(epoch),
      lease_(lease),
      expires_at_(since + lease),
      renewer_([this](const std::stop_token& stop) { KeepRenewing(stop); }) {}

LeaderTerm::~LeaderTerm() {
  renewer_.request_stop();
  renewer_.join();
  etcd_.Revoke(claim_.lease()).IgnoreError();
}

bool LeaderTerm::Holds() {
  const MutexLock lock(mutex_);
  return HoldsLocked();
}

bool LeaderTerm::HoldsLocked() {
  if (end_reason_.empty() && SteadyMillis() >= expires_at_) {
    end_reason_ = fmt::format("its lease was not renewed for {} ms{}", lease_,
                              last_error_.ok() ? "" : fmt::format(" ({})", Message(last_error_)));
    ended_.notify_all();
  }
  return end_reason_.empty();
}

void LeaderTerm::End(const std::string& reason) {
  const MutexLock lock(mutex_);
  if (HoldsLocked()) end_reason_ = reason;
  ended_.notify_all();
}

std::string LeaderTerm::AwaitEnd(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  while (HoldsLocked() && !stop.stop_requested()) {
    ended_.wait_for(lock, stop, std::chrono::milliseconds(expires_at_ - SteadyMillis()),
                    [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !end_reason_.empty(); });
  }
  return end_reason_;
}

Status LeaderTerm::Confirm() {
  while (Holds()) {
    if (Check().ok() && Holds()) return OkStatus();
    Pause(kEtcdRetryPause, {});
  }
  return Unavailable("this coordinator no longer leads");
}

Status LeaderTerm::Check() {
  WEIR_ASSIGN_OR_RETURN(const EtcdClient::KeyValue leader, etcd_.Get(claim_.key()));
  if (leader.lease() != claim_.lease() || leader.value() != claim_.value()) End("etcd no longer names it the leader");
  return OkStatus();
}

Status LeaderTerm::Renew() {
  const Millis asked_at = SteadyMillis();
  WEIR_ASSIGN_OR_RETURN(const bool alive, etcd_.Renew(claim_.lease()));
  if (!alive) End("its lease has expired");
  // The key can go without the lease, and a member without a quorum can still renew for a while.
  WEIR_RETURN_IF_ERROR(Check());
  const MutexLock lock(mutex_);
  if (HoldsLocked()) expires_at_ = asked_at + lease_;
  return OkStatus();
}

void LeaderTerm::KeepRenewing(const std::stop_token& stop) {
  while (!stop.stop_requested() && Holds()) {
    const Status renewed = Renew();
    {
      const MutexLock lock(mutex_);
      last_error_ = renewed;
    }
    Pause(renewed.ok() ? lease_ / kRenewalsPerLease : kEtcdRetryPause, stop);
  }
}

void LeaderTerm::Pause(Millis duration, const std::stop_token& stop) {
  MutexLock lock(mutex_);
  ended_.wait_for(lock, stop, std::chrono::milliseconds(duration),
                  [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !end_reason_.empty(); });
}

Election::Election(const LeadershipConfig& config, std::string address)
    : etcd_(config.etcd, config.lease / kTimeoutsPerLease),
      prefix_(fmt::format("/weir/{}/", config.cluster_id)),
      lease_(config.lease),
      address_(std::move(address)) {}

StatusOr<Election::Outcome> Election::Stand(const std::function<StatusOr<uint64_t>()>& highest_epoch) {
  Outcome outcome;
  WEIR_ASSIGN_OR_RETURN(EtcdClient::KeyValue leader, etcd_.Get(prefix_ + "leader"));
  if (own_lease_ != 0 && leader.lease() == own_lease_) {
    // Left by a term that could not reach etcd at its end, or by a win whose answer was lost.
    WEIR_RETURN_IF_ERROR(etcd_.Revoke(own_lease_));
    return outcome;
  }
  if (leader.mod_revision() != 0) {
    outcome.role.set_epoch(EpochIn(leader.value()));
    outcome.role.set_leader_address(leader.value().substr(leader.value().find(' ') + 1));
    return outcome;
  }
  WEIR_ASSIGN_OR_RETURN(EtcdClient::KeyValue counter, etcd_.Get(prefix_ + "epoch"));
  WEIR_ASSIGN_OR_RETURN(const uint64_t highest, highest_epoch());
  const uint64_t epoch = std::max(EpochIn(counter.value()), highest) + 1;
  const Millis since = SteadyMillis();
  WEIR_ASSIGN_OR_RETURN(own_lease_, etcd_.Grant(lease_));
  counter.set_value(std::to_string(epoch));
  leader.set_value(fmt::format("{} {}", epoch, address_));
  leader.set_lease(own_lease_);
  WEIR_ASSIGN_OR_RETURN(const bool won, etcd_.PutIfUnchanged(std::array{leader, counter}));
  if (won) outcome.term = std::make_unique<LeaderTerm>(etcd_, std::move(leader), epoch, lease_, since);
  return outcome;
}

}  // namespace weir
