#include "coordinator/leadership/candidate.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "common/base/mutex.h"
#include "common/net/channel.h"
#include "common/net/server.h"
#include "coordinator/leadership/election.h"
#include "coordinator/leadership/epoch_directories.h"
#include "coordinator/leadership/fenced_file_system.h"
#include "weir/v1/leadership.grpc.pb.h"

namespace weir {
namespace {

constexpr Millis kPollInterval = 200;
// Checking a password costs etcd a tenth of a second.
constexpr Millis kLoginInterval = 2000;
// No count of elections comes near it, and adding to it cannot overflow.
constexpr uint64_t kHighestEpoch = uint64_t{1} << 60;

// What the candidate's servers tell callers, and hear from them. Thread-safe.
class RoleBoard {
 public:
  // Says whether that is news.
  bool ShowStandby(const v1::Role& role) {
    const MutexLock lock(mutex_);
    term_ = nullptr;
    return std::exchange(role_, role).epoch() != role.epoch();
  }

  // `term` must last until ShowStandby.
  void ShowLeader(LeaderTerm& term, const std::string& address) {
    const MutexLock lock(mutex_);
    term_ = &term;
    role_.set_epoch(term.epoch());
    role_.set_leader_address(address);
  }

  v1::Role Answer(uint64_t known_epoch) {
    const MutexLock lock(mutex_);
    heard_epoch_ = std::max(heard_epoch_, known_epoch);
    if (term_ == nullptr) return role_;
    if (known_epoch > term_->epoch()) term_->End(fmt::format("a caller has seen epoch {}", known_epoch));
    v1::Role role = role_;
    role.set_leads(true);
    return term_->Holds() ? role : v1::Role();
  }

  Status Refusal() {
    const v1::Role role = Answer(0);
    if (role.epoch() == 0) return Unavailable("it is a standby, and knows of no leader");
    return Unavailable("it is a standby, and the leader listens on {}", role.leader_address());
  }

  uint64_t heard_epoch() {
    const MutexLock lock(mutex_);
    return heard_epoch_;
  }

 private:
  Mutex mutex_;
  LeaderTerm* term_ ABSL_GUARDED_BY(mutex_) = nullptr;
  v1::Role role_ ABSL_GUARDED_BY(mutex_);
  uint64_t heard_epoch_ ABSL_GUARDED_BY(mutex_) = 0;
};

// gRPC lets a service belong to one server only, so each has its own.
class RoleService final : public v1::Leadership::Service {
 public:
  explicit RoleService(RoleBoard& board) : board_(board) {}

  grpc::Status GetRole(grpc::ServerContext* context, const v1::RoleRequest* request, v1::Role* role) override {
    if (request->known_epoch() > kHighestEpoch) return ToGrpc(InvalidArgument("no leader has had that epoch"));
    // A higher epoch deposes the leader.
    *role = board_.Answer(MayChangeThings(*context) ? request->known_epoch() : 0);
    return grpc::Status::OK;
  }

 private:
  RoleBoard& board_;
};

class Candidate final : public Coordinator {
 public:
  Candidate(CoordinatorConfig config, LeadershipConfig leadership)
      : config_(std::move(config)), leadership_(std::move(leadership)) {}

  Status Launch() {
    WEIR_RETURN_IF_ERROR(ListenAsStandby());
    config_.listen = standby_server_->address();
    config_.data_dir = leadership_.home;
    thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
    return OkStatus();
  }

  const std::string& address() const override { return config_.listen; }

  Status Inspect(const Look& look) override {
    const MutexLock lock(leader_mutex_);
    return leader_ != nullptr ? leader_->Inspect(look) : board_.Refusal();
  }

 private:
  void SetLeader(Coordinator* leader) {
    const MutexLock lock(leader_mutex_);
    leader_ = leader;
  }

  Status ListenAsStandby() {
    if (standby_server_) return OkStatus();
    standby_service_ = std::make_unique<RoleService>(board_);
    WEIR_ASSIGN_OR_RETURN(standby_server_, RpcServer::Start(config_.listen, {standby_service_.get()},
                                                            [this] { return board_.Refusal(); }));
    return OkStatus();
  }

  void Run(const std::stop_token& stop) {
    const CancelScope cancel_scope(stop);
    Election election(leadership_, address());
    // One of each kind, so that a member which is down does not hide what the others say.
    std::set<absl::StatusCode> complaints;
    while (!stop.stop_requested()) {
      StatusOr<std::unique_ptr<LeaderTerm>> term = Stand(election);
      if (!term.ok()) {
        const bool is_news = complaints.insert(term.status().code()).second;
        if (is_news) LogWarning("cannot stand for election: {}; trying again", Message(term.status()));
      } else if (!complaints.empty()) {
        complaints.clear();
        LogInfo("standing for election again");
      }
      Millis pause = absl::IsUnauthenticated(term.status()) ? kLoginInterval : kPollInterval;
      if (term.ok() && *term) {
        const Status led = Lead(**term, stop);
        if (!led.ok()) LogError("cannot lead in epoch {}: {}", (*term)->epoch(), Message(led));
        // After a failure, the others get their turn.
        pause = led.ok() ? 0 : leadership_.lease;
        if (!stop.stop_requested()) ListenAsStandby().IgnoreError();
        term->reset();
      }
      PauseFor(pause, stop);
    }
  }

  // Null unless it has won.
  StatusOr<std::unique_ptr<LeaderTerm>> Stand(Election& election) {
    WEIR_RETURN_IF_ERROR(ListenAsStandby());
    StatusOr<Election::Outcome> outcome = election.Stand([&]() -> StatusOr<uint64_t> {
      WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(leadership_.home));
      WEIR_ASSIGN_OR_RETURN(const uint64_t stored, HighestStoredEpoch(*files, leadership_.home));
      return std::max(stored, board_.heard_epoch());
    });
    const v1::Role role = outcome.ok() ? outcome->role : v1::Role();
    if (board_.ShowStandby(role) && role.epoch() != 0)
      LogInfo("standing by: {} leads in epoch {}", role.leader_address(), role.epoch());
    WEIR_RETURN_IF_ERROR(outcome.status());
    return std::move(outcome->term);
  }

  // Returns when the term has ended, or the candidate is stopped.
  Status Lead(LeaderTerm& term, const std::stop_token& stop) {
    FencedFileSystems fenced([&term] { return term.Confirm(); });
    WEIR_ASSIGN_OR_RETURN(FileSystem* const files, fenced.For(leadership_.home));
    WEIR_ASSIGN_OR_RETURN(std::string jobs_dir, InheritJobs(*files, leadership_.home, term.epoch()));
    RoleService service(board_);
    CoordinatorConfig config = config_;
    config.mandate = {.epoch = term.epoch(),
                      .holds = [&term] { return term.Holds(); },
                      .jobs_dir = std::move(jobs_dir),
                      .find_files = [&fenced](std::string_view path) { return fenced.For(path); },
                      .role_service = &service};
    standby_server_.reset();
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Coordinator> leader, Coordinator::Start(config));
    board_.ShowLeader(term, address());
    SetLeader(leader.get());
    LogInfo("leading in epoch {}", term.epoch());
    if (const std::string reason = term.AwaitEnd(stop); !reason.empty())
      LogWarning("no longer leading in epoch {}: {}", term.epoch(), reason);
    SetLeader(nullptr);
    board_.ShowStandby({});
    return OkStatus();
  }

  CoordinatorConfig config_;
  const LeadershipConfig leadership_;
  Mutex leader_mutex_;
  // Null unless it leads.
  Coordinator* leader_ ABSL_GUARDED_BY(leader_mutex_) = nullptr;
  RoleBoard board_;
  std::unique_ptr<RoleService> standby_service_;
  // Null while it leads, as the term's own server then has the port.
  std::unique_ptr<RpcServer> standby_server_;
  std::jthread thread_;
};

}  // namespace

StatusOr<std::unique_ptr<Coordinator>> StartCandidate(const CoordinatorConfig& config, LeadershipConfig leadership) {
  WEIR_RETURN_IF_ERROR(Coordinator::Check(config));
  auto candidate = std::make_unique<Candidate>(config, std::move(leadership));
  WEIR_RETURN_IF_ERROR(candidate->Launch());
  return candidate;
}

}  // namespace weir
