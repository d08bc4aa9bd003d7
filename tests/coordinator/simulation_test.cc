// Runs the real state machines and storage code against simulated workers, network, disk and time.
// To replay one schedule: WEIR_SIMULATION_SEED=N, which also prints the coordinator's log.
#include <cstdlib>
#include <deque>

#include "common/checkpoint/savepoint.h"
#include "common/checkpoint/stored_file.h"
#include "coordinator/checkpoint/checkpoint_store.h"
#include "coordinator/checkpoint/job_storage.h"
#include "coordinator/cluster/cluster.h"
#include "tests/coordinator/requests.h"
#include "tests/coordinator/simulated_worker.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

constexpr int kSchedules = 1500;
constexpr int kMachines = 3;
constexpr uint32_t kSlotsPerMachine = 2;
constexpr Millis kBeat = 250;
constexpr Millis kSilence = 1000;
constexpr Millis kLongestFaultyTime = 6000;
constexpr Millis kTimeToRecover = 30'000;

// How often things happened, to show that the schedules reach them.
using Tally = std::map<std::string, int>;

class Simulation {
 public:
  Simulation(uint64_t seed, Tally& tally, bool verbose) : tally_(tally), verbose_(verbose) {
    world_.random.seed(seed);
    world_.disk.fails = [this] { return world_.Fault(25); };
  }

  // The first invariant that was broken, or nothing.
  std::string Run() {
    const Millis calm_at = Upto(kLongestFaultyTime);
    At(calm_at, [this] { world_.faulty = false; });
    StartCoordinator();
    for (int machine = 0; machine < kMachines; ++machine) At(Upto(200), [=, this] { Attach(machine); });
    AddJob("a");
    if (world_.OneIn(4)) AddJob("b");
    At(0, [this] { Disturb(); });

    while (world_.violation.empty() && (world_.faulty || jobs_done_ < jobs_.size())) {
      const Millis deadline = cluster_ ? cluster_->NextDeadline() : kMaxTime;
      if (deadline <= agenda_.begin()->first) {
        now_ = std::max(now_, deadline);
        Apply([&](Step& step) { cluster_->Advance(step); });
        world_.Require(cluster_->NextDeadline() > now_, "a deadline that has passed is dealt with");
      } else {
        const auto event = agenda_.extract(agenda_.begin());
        now_ = event.key();
        event.mapped()();
      }
      world_.Require(now_ < calm_at + kTimeToRecover, "jobs finish once faults stop");
    }
    return world_.violation;
  }

 private:
  // A worker's stream, which delivers in order. Each end learns of a break in its own time.
  struct Link {
    int machine = 0;
    std::string worker_id;
    std::optional<SimulatedWorker> worker;
    // Whether the coordinator reads the stream.
    bool open = true;
    int incarnation = 0;
    Millis last_to_worker = 0;
    Millis last_to_coordinator = 0;
    Millis paused_until = 0;
  };
  using LinkPtr = std::shared_ptr<Link>;

  struct UserJob {
    v1::SubmitRequest request;
    bool cancel_sent = false;
    bool stop_sent = false;
    uint32_t attempt = 0;
    uint64_t checkpoint = 0;
    std::string savepoint;
  };

  Millis Upto(Millis most) { return static_cast<Millis>(world_.random() % (most + 1)); }
  Millis Latency() { return world_.Fault(30) ? Upto(900) : Upto(10); }
  void At(Millis time, std::function<void()> event) { agenda_.emplace(std::max(time, now_), std::move(event)); }

  void StartCoordinator() {
    cluster_.emplace(ClusterConfig{.heartbeat_interval = kBeat, .heartbeat_timeout = kSilence, .checkpoint_dir = "/c"});
    const bool faulty = std::exchange(world_.faulty, false);
    std::vector<v1::JobRecord> records = Must(storage_.LoadJobs());
    world_.faulty = faulty;
    Apply([&](Step& step) { EXPECT_OK(cluster_->Recover(step, std::move(records), true)); });
  }

  void CrashCoordinator() {
    if (!cluster_) return;
    ++tally_["coordinator crashes"];
    cluster_.reset();
    ++incarnation_;
    storage_queues_.clear();
    for (const LinkPtr& link : links_) {
      if (link != nullptr) Break(link);
    }
    At(now_ + Upto(400), [this] { StartCoordinator(); });
  }

  void Apply(const std::function<void(Step&)>& event) {
    Step step{.now = now_, .wall = now_};
    event(step);
    for (Action& action : step.actions) {
      if (auto* send = std::get_if<SendToWorker>(&action)) {
        const LinkPtr link = LinkOf(send->worker);
        const v1::CoordinatorMessage message = std::move(*send).Assemble();
        CheckCommand(message);
        if (link != nullptr) ToWorker(link, message);
      } else if (const auto* disconnect = std::get_if<DisconnectWorker>(&action)) {
        if (const LinkPtr link = LinkOf(disconnect->worker)) Break(link);
      } else if (auto* request = std::get_if<StorageRequest>(&action)) {
        const std::string job_id = request->job_id;
        storage_queues_[job_id].push_back(std::move(*request));
        if (storage_queues_[job_id].size() == 1) StoreNext(job_id);
      } else if (verbose_) {
        fmt::print("{:>6} {}\n", now_, std::get<WriteLog>(action).text);
      }
    }
  }

  // A crash can come before a request's effect, or between that and its answer.
  void StoreNext(const std::string& job_id) {
    At(now_ + Latency(), [=, this, incarnation = incarnation_] {
      if (incarnation != incarnation_) return;
      const StorageRequest& request = storage_queues_[job_id].front();
      const StorageResult result = storage_.Run(request);
      if (!result.ok()) ++tally_["storage errors"];
      CheckStorage(job_id, !std::holds_alternative<SaveJob>(request.operation));
      if (const auto* write = std::get_if<WriteSavepoint>(&request.operation); write != nullptr && result.ok()) {
        ++tally_["savepoints"];
        CheckSavepoint(job_id, jobs_.at(job_id).savepoint = write->path, /*last=*/false);
      }
      At(now_ + Latency(), [=, this, awaited = request.awaited] {
        if (incarnation != incarnation_) return;
        storage_queues_[job_id].pop_front();
        if (!storage_queues_[job_id].empty()) StoreNext(job_id);
        if (awaited) Apply([&](Step& step) { cluster_->OnStored(step, job_id, result); });
      });
    });
  }

  void CheckStorage(const std::string& job_id, bool files_changed) {
    v1::JobRecord& record = stored_[job_id];
    if (!files_changed) ReadStoredFile(world_.disk, "/jobs/" + job_id + ".job", kJobFormat, record).IgnoreError();
    CheckpointStore store(world_.disk, "/c/" + job_id, job_id);
    for (const uint64_t id : record.retained()) {
      const bool is_new = world_.stored_checkpoints[job_id].insert(id).second;
      if (is_new || files_changed) world_.Require(store.Load(id).ok(), "no needed file is deleted");
    }
  }

  void CheckSavepoint(const std::string& job_id, const std::string& path, bool last) {
    const StatusOr<StartingState> savepoint = storage_.LoadSavepoint(path);
    if (!savepoint.ok()) return world_.Require(false, "a savepoint is whole");
    const auto& states = savepoint->contents.checkpoint().states();
    world_.Require(std::cmp_equal(states.size(), ShardsOf(jobs_.at(job_id))), "a savepoint has every shard");
    for (const v1::SubtaskState& state : states) {
      const uint64_t committed = world_.outputs[job_id][{state.operator_uid(), state.first_key_group()}].rows;
      world_.Require(committed >= state.sequence(), "the output of a savepoint is committed");
      world_.Require(!last || committed == state.sequence(), "nothing is committed after a stop");
    }
  }

  static size_t ShardsOf(const UserJob& job) { return job.request.graph().operators_size() * kSimulatedKeyGroups; }

  void CheckCommand(const v1::CoordinatorMessage& message) {
    if (message.has_deploy()) {
      const v1::Attempt& attempt = message.deploy().attempt();
      const v1::JobRecord& record = stored_[attempt.job_id()];
      UserJob& job = jobs_.at(attempt.job_id());
      const bool on_trial = message.deploy().graph().name() != record.request().graph().name();
      world_.Require(
          on_trial || (!record.retained().empty() && message.deploy().restore().id() == *record.retained().rbegin()),
          "an attempt begins from the newest stored checkpoint");
      world_.Require(attempt.number() >= job.attempt && attempt.number() == record.status().attempt(), "attempts rise");
      for (const LinkPtr& link : links_) {
        world_.Require(link == nullptr || !link->open || !link->worker || !link->worker->RunsRivalOf(attempt),
                       "members of the cluster run one attempt of a pipeline at a time");
      }
      if (std::exchange(job.attempt, attempt.number()) == attempt.number()) return;
      if (message.deploy().has_restore()) ++tally_["restores"];
    } else if (message.has_trigger()) {
      uint64_t& highest = jobs_.at(message.trigger().attempt().job_id()).checkpoint;
      world_.Require(message.trigger().checkpoint() >= highest, "checkpoint ids rise");
      highest = message.trigger().checkpoint();
    }
  }

  // The link of a machine that lost power is never closed, but it too ends with its coordinator.
  bool IsRead(const Link& link) const { return link.open && link.incarnation == incarnation_; }

  LinkPtr LinkOf(const std::string& worker_id) const {
    for (const LinkPtr& link : links_) {
      if (link != nullptr && link->open && link->worker_id == worker_id) return link;
    }
    return nullptr;
  }

  void Attach(int machine) {
    if (!cluster_) return At(now_ + 100, [=, this] { Attach(machine); });
    const LinkPtr link = links_[machine] = std::make_shared<Link>();
    link->machine = machine;
    link->incarnation = incarnation_;
    link->worker_id = fmt::format("w{}", ++attachments_);
    link->worker.emplace(
        world_, link->worker_id, kSlotsPerMachine,
        [this, weak = std::weak_ptr(link)](const v1::WorkerMessage& message) { ToCoordinator(weak.lock(), message); });
    Apply([&](Step& step) { EXPECT_OK(cluster_->OnWorkerHello(step, HelloFrom(link->worker_id, kSlotsPerMachine))); });
    Beat(link);
  }

  void Beat(const LinkPtr& link) {
    At(now_ + kBeat, [=, this] {
      if (!link->worker) return;
      if (now_ >= link->paused_until) link->worker->Work();
      Beat(link);
    });
  }

  // The worker goes on with what it was sent for a while, as one that is cut off does.
  void Break(const LinkPtr& link) {
    if (!std::exchange(link->open, false)) return;
    At(std::max(now_, link->paused_until) + Upto(world_.OneIn(3) ? 1500 : 20), [=, this] { Leave(link); });
  }

  void Leave(const LinkPtr& link) {
    if (!link->worker) return;
    link->worker.reset();
    At(now_ + Upto(300), [=, this] { Attach(link->machine); });
  }

  // A stream loses messages only by breaking. Those that the protocol can do without are also lost
  // singly here, and repeated out of order.
  void Transmit(Millis& last_arrival, bool dispensable, bool repeatable, const std::function<void()>& arrive) {
    if (repeatable && world_.Fault(20)) {
      ++tally_["repeated messages"];
      At(std::max(now_, last_arrival) + 1000 + Upto(1000), arrive);
    }
    if (dispensable && world_.Fault(25)) {
      ++tally_["lost messages"];
      return;
    }
    last_arrival = std::max(last_arrival, now_ + Latency());
    At(last_arrival, arrive);
  }

  void ToWorker(const LinkPtr& link, const v1::CoordinatorMessage& message) {
    if (message.has_pong() || message.has_welcome()) return;
    link->last_to_worker = std::max(link->last_to_worker, link->paused_until);
    const bool vital = message.has_deploy() || message.has_drained();
    Transmit(link->last_to_worker, !vital, !message.has_deploy(), [=, this] {
      if (link->worker) link->worker->Receive(message, link->open);
      if (!link->worker || !message.has_drained()) return;
      ++tally_["drains"];
      world_.Require(link->worker->idle(), "a drained worker has no tasks");
      Exit(link);
    });
  }

  void ToCoordinator(const LinkPtr& link, const v1::WorkerMessage& message) {
    const v1::TaskEvent& event = message.task_event();
    const bool vital = event.has_running() || event.has_finished() || event.has_failed() || message.has_drain();
    Transmit(link->last_to_coordinator, !vital, true, [=, this] {
      if (IsRead(*link)) Apply([&](Step& step) { cluster_->OnWorkerMessage(step, link->worker_id, message); });
    });
  }

  void Disturb() {
    if (!world_.faulty) return;
    At(now_ + Upto(1500), [this] { Disturb(); });
    const uint64_t kind = world_.random() % 8;
    const LinkPtr link = links_[world_.random() % kMachines];
    if (kind < 2) return CrashCoordinator();
    if (link == nullptr || !link->worker) return;
    if (kind == 7) {
      v1::WorkerMessage drain;
      drain.mutable_drain();
      return ToCoordinator(link, drain);
    }
    if (kind < 4) {
      ++tally_["pauses"];
      link->paused_until = now_ + Upto(2 * kSilence);
      return;
    }
    ++tally_["worker crashes"];
    // A machine that loses power closes no connection.
    kind == 4 ? Leave(link) : Exit(link);
  }

  void Exit(const LinkPtr& link) {
    Leave(link);
    At(now_ + Latency(), [=, this] {
      if (IsRead(*link)) Apply([&](Step& step) { cluster_->OnWorkerGone(step, link->worker_id); });
      link->open = false;
    });
  }

  uint32_t AnyParallelism() { return 1 + (world_.random() % kSimulatedKeyGroups); }

  // Some are rightly refused, such as a rescale for which slots are lacking.
  void Operate(Step& step, UserJob& job) {
    v1::OperationRequest request;
    request.set_job_id(job.request.job_id());
    request.set_id(std::to_string(++operations_));
    const uint64_t kind = world_.random() % 10;
    if (kind < 3) {
      request.mutable_rescale()->set_parallelism(AnyParallelism());
    } else if (kind < 6) {
      *request.mutable_upgrade()->mutable_graph() = job.request.graph();
      request.mutable_upgrade()->mutable_graph()->set_name(request.id());
      request.mutable_upgrade()->set_parallelism(AnyParallelism());
    } else {
      request.mutable_savepoint()->set_stop(kind == 9);
      job.stop_sent |= kind == 9;
    }
    cluster_->Operate(step, request).IgnoreError();
  }

  void AddJob(const std::string& id) {
    const std::array intervals = {"0", "100", "400"};
    v1::SubmitRequest& request = jobs_[id].request =
        SinkJob(id, AnyParallelism(),
                {{"pipeline.max-parallelism", std::to_string(kSimulatedKeyGroups)},
                 {"scheduler-mode", world_.OneIn(6) ? "reactive" : "default"},
                 {"execution.checkpointing.interval", intervals[world_.random() % intervals.size()]},
                 {"execution.checkpointing.timeout", "700"},
                 {"execution.checkpointing.num-retained", world_.OneIn(3) ? "2" : "1"},
                 {"execution.checkpointing.tolerable-failed-checkpoints", world_.OneIn(2) ? "0" : "3"},
                 {"restart-strategy.exponential-delay.initial-backoff", "100"},
                 {"restart-strategy.exponential-delay.max-backoff", "500"}});
    if (world_.OneIn(3)) AddPipeline(*request.mutable_graph(), "second");
    request.set_resume(true);
    At(Upto(200), [=, this] { Attend(id); });
  }

  // The job's user submits it again and again, which also resumes it, and sometimes stops or cancels it.
  void Attend(const std::string& id) {
    UserJob& job = jobs_.at(id);
    if (cluster_) {
      Apply([&](Step& step) {
        const std::shared_ptr<Job> known = cluster_->Find(id).value_or(nullptr);
        if (known == nullptr || known->ended()) {
          if (known != nullptr && known->record().status().resumable()) ++tally_["resumes"];
          EXPECT_OK(cluster_->Submit(step, job.request));
        } else if (world_.Fault(15)) {
          EXPECT_OK(cluster_->Stop(step, id));
        } else if (world_.Fault(100)) {
          job.cancel_sent = true;
          EXPECT_OK(cluster_->Cancel(step, id));
        } else if (world_.Fault(3)) {
          Operate(step, job);
        }
      });
      const std::shared_ptr<Job> known = Must(cluster_->Find(id));
      if (known->ended() && !world_.faulty) return CheckEnd(job, known->Describe());
    }
    At(now_ + 300, [=, this] { Attend(id); });
  }

  void CheckEnd(const UserJob& job, const v1::JobStatus& status) {
    ++jobs_done_;
    ++tally_[v1::JobStatus::State_Name(status.state())];
    for (const v1::Operation& operation : status.operations()) {
      const std::string& text = operation.description();
      ++tally_[text.substr(0, text.find(' ')) + (operation.has_failure() ? " failed" : " done")];
    }
    for (const v1::JobStatus::Restart& restart : status.recent_restarts()) {
      if (restart.cause().starts_with("the pipeline")) ++tally_["pipeline restarts"];
    }
    if (status.state() == v1::JobStatus::CANCELED) return world_.Require(job.cancel_sent, "only a user cancels");
    if (status.state() == v1::JobStatus::STOPPED && job.stop_sent) {
      return CheckSavepoint(status.id(), job.savepoint, /*last=*/true);
    }
    world_.Require(status.state() == v1::JobStatus::FINISHED, "a job that is not cancelled or stopped finishes");
    const auto& outputs = world_.outputs[status.id()];
    world_.Require(outputs.size() == ShardsOf(job), "every shard has run");
    for (const auto& [shard, output] : outputs) world_.Require(output.rows == kRowsPerShard, "every row is committed");
  }

  Tally& tally_;
  bool verbose_;
  SimulatedWorld world_;
  Millis now_ = 0;
  std::multimap<Millis, std::function<void()>> agenda_;

  JobStorage storage_{"/jobs", [this](std::string_view /*path*/) { return &world_.disk; }};
  std::optional<Cluster> cluster_;
  int incarnation_ = 0;
  std::map<std::string, std::deque<StorageRequest>> storage_queues_;
  // What the disk holds.
  std::map<std::string, v1::JobRecord> stored_;

  std::array<LinkPtr, kMachines> links_;
  int attachments_ = 0;
  int operations_ = 0;
  std::map<std::string, UserJob> jobs_;
  size_t jobs_done_ = 0;
};

TEST(SimulationTest, EveryScheduleKeepsTheInvariants) {
  Tally tally;
  if (const char* seed = std::getenv("WEIR_SIMULATION_SEED")) {  // NOLINT(concurrency-mt-unsafe): there is one thread.
    EXPECT_EQ(Simulation(std::stoull(seed), tally, true).Run(), "");
    return;
  }
  for (int seed = 0; seed < kSchedules; ++seed) ASSERT_EQ(Simulation(seed, tally, false).Run(), "") << "seed " << seed;
  for (const char* name :
       {"coordinator crashes", "worker crashes", "pauses", "lost messages", "repeated messages", "storage errors",
        "restores", "resumes", "FINISHED", "CANCELED", "savepoints", "stop done", "rescale done", "upgrade done",
        "upgrade failed", "move done", "drains", "pipeline restarts"}) {
    EXPECT_GT(tally[name], 10) << name;
    RecordProperty(name, tally[name]);
  }
}

}  // namespace
}  // namespace weir
