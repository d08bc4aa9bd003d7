// The real state machines and storage code with up to 1,000 workers and 10,000 subtasks, all joined by shuffles. It
// prints what that costs the coordinator, and asserts only what does not depend on the machine.
#include <malloc.h>

#include <ctime>
#include <deque>

#include "common/data/key_groups.h"
#include "coordinator/checkpoint/job_storage.h"
#include "coordinator/cluster/cluster.h"
#include "tests/coordinator/memory_file_system.h"
#include "tests/coordinator/requests.h"
#include "tests/support/test_support.h"

namespace weir {
namespace {

constexpr uint32_t kSlotsPerWorker = 2;
constexpr uint32_t kShuffledVertices = 5;
constexpr uint32_t kKeyGroups = 4096;
constexpr int kFilesPerSubtask = 4;

double CpuMillis() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (static_cast<double>(time.tv_sec) * 1e3) + (static_cast<double>(time.tv_nsec) / 1e6);
}

double HeapMegabytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / 1e6;
}

v1::SubmitRequest ShufflingJob(uint32_t parallelism) {
  v1::SubmitRequest request = SinkJob("job", parallelism, {{"pipeline.max-parallelism", std::to_string(kKeyGroups)}});
  v1::JobGraph& graph = *request.mutable_graph();
  for (uint32_t index = 2; index <= kShuffledVertices; ++index) {
    v1::Operator& op = *graph.add_operators();
    op.set_uid(fmt::format("shuffled-{}", index));
    op.set_vertex(index);
    op.mutable_union_all();
    *op.mutable_output_type() = graph.operators(0).output_type();
    v1::Edge& edge = *op.add_inputs();
    edge.set_from(index - 1);
    edge.set_partitioning(v1::Edge::HASH);
    edge.add_keys(0);
    graph.add_vertices();
  }
  return request;
}

// Its workers answer at once.
class LargeCluster {
 public:
  struct Cost {
    double cpu_ms = 0;
    // Of the messages to workers, where what they share counts once.
    size_t bytes = 0;
  };

  // What the coordinator spends on `event` and all that follows from it.
  Cost Measure(const std::function<void()>& event) {
    cost_ = {};
    event();
    for (; !agenda_.empty(); agenda_.pop_front()) agenda_.front()();
    return cost_;
  }

  void Apply(const std::function<void(Step&)>& event) {
    Step step{.now = now, .wall = now};
    Timed([&] { event(step); });
    peak_megabytes = std::max(peak_megabytes, step.actions.size() > 100 ? HeapMegabytes() : 0);
    std::set<const v1::CoordinatorMessage*> shared;
    for (Action& action : step.actions) {
      if (auto* send = std::get_if<SendToWorker>(&action)) {
        cost_.bytes += send->message.ByteSizeLong();
        if (send->shared != nullptr && shared.insert(send->shared.get()).second) Learn(*send->shared);
        agenda_.emplace_back([this, sent = std::move(*send)] { Answer(sent.worker, sent.message); });
      } else if (auto* request = std::get_if<StorageRequest>(&action)) {
        agenda_.emplace_back([this, stored = std::move(*request)] { Store(stored); });
      }
    }
  }

  void Heartbeats() {
    for (const auto& [worker, tasks] : tasks_) {
      v1::WorkerMessage message;
      v1::AttemptMetrics& metrics = *message.mutable_heartbeat()->add_attempts();
      *metrics.mutable_attempt() = attempt_;
      for (const auto& [vertex, subtask] : tasks) {
        v1::TaskMetrics& task = *metrics.add_tasks();
        task.mutable_task()->set_vertex(vertex);
        task.mutable_task()->set_subtask(subtask);
        task.add_operators()->set_index(vertex);
      }
      Say(worker, message);
    }
  }

  Cluster cluster{{.heartbeat_timeout = kMaxTime, .checkpoint_dir = "/c"}};
  Millis now = 0;
  double peak_megabytes = 0;
  size_t restored_states = 0;

 private:
  void Timed(const std::function<void()>& work) {
    const double began = CpuMillis();
    work();
    cost_.cpu_ms += CpuMillis() - began;
  }

  void Say(const std::string& worker, const v1::WorkerMessage& message) {
    Apply([&](Step& step) { cluster.OnWorkerMessage(step, worker, message); });
  }

  void Store(const StorageRequest& request) {
    StorageResult result;
    Timed([&] { result = storage_.Run(request); });
    ASSERT_OK(result.status());
    if (request.awaited) Apply([&](Step& step) { cluster.OnStored(step, "job", std::move(result)); });
  }

  void Learn(const v1::CoordinatorMessage& shared) {
    cost_.bytes += shared.ByteSizeLong();
    if (!shared.has_deploy()) return;
    const v1::Deploy& deploy = shared.deploy();
    attempt_ = deploy.attempt();
    graph_ = deploy.graph();
    parallelism_ = deploy.slots_size();
    tasks_ = {{deploy.slots(0).worker_id(), {{0, 0}}}};
    for (uint32_t slot = 0; slot < parallelism_; ++slot) {
      for (uint32_t vertex = 1; vertex <= kShuffledVertices; ++vertex) {
        tasks_[deploy.slots(slot).worker_id()].emplace_back(vertex, slot);
      }
    }
  }

  void Answer(const std::string& worker, const v1::CoordinatorMessage& command) {
    if (command.has_release()) {
      v1::WorkerMessage message;
      *message.mutable_released()->mutable_attempt() = command.release().attempt();
      return Say(worker, message);
    }
    if (!command.has_deploy() && !command.has_trigger() && !command.has_complete()) return;
    restored_states += command.deploy().restore().states_size();
    for (const TaskKey& task : std::vector(tasks_.at(worker))) {
      v1::WorkerMessage message = EventOf(attempt_, task.first, task.second);
      v1::TaskEvent& event = *message.mutable_task_event();
      if (command.has_deploy()) event.mutable_running();
      if (command.has_trigger()) Snapshot(task, command.trigger().checkpoint(), *event.mutable_ack());
      if (command.has_complete()) event.set_committed(command.complete().checkpoint());
      Say(worker, message);
    }
  }

  void Snapshot(TaskKey task, uint64_t checkpoint, v1::TaskEvent::CheckpointAck& ack) {
    ack.set_checkpoint(checkpoint);
    v1::SubtaskState& state = *ack.add_states();
    state.set_operator_uid(graph_.operators(task.first).uid());
    if (task.first == 0) return;
    const KeyGroupRange groups = KeyGroupRange::Of(task.second, kKeyGroups, parallelism_);
    state.set_first_key_group(groups.first);
    state.set_end_key_group(groups.end);
    for (int file = 0; file < kFilesPerSubtask; ++file) {
      const std::string name = fmt::format("{}-{:08}{:08}-{:06}", checkpoint, task.first, task.second, file);
      state.add_files()->set_stored_name(name);
      disk_.files["/c/job/state/" + name];
    }
  }

  MemoryFileSystem disk_;
  JobStorage storage_{"/jobs", [this](std::string_view /*path*/) { return &disk_; }};
  std::deque<std::function<void()>> agenda_;
  Cost cost_;
  v1::Attempt attempt_;
  v1::JobGraph graph_;
  uint32_t parallelism_ = 0;
  std::map<std::string, std::vector<TaskKey>> tasks_;
};

// Gives the bytes that the coordinator put together for a restart.
size_t RunLargeCluster(uint32_t workers) {
  const double heap_before = HeapMegabytes();
  const uint32_t parallelism = workers * kSlotsPerWorker;
  LargeCluster world;
  Cluster& cluster = world.cluster;
  const auto join = [&](uint32_t worker) {
    const v1::Hello hello = HelloFrom(fmt::format("worker-{:08}", worker), kSlotsPerWorker);
    world.Apply([&](Step& step) { EXPECT_OK(cluster.OnWorkerHello(step, hello)); });
  };
  const LargeCluster::Cost start = world.Measure([&] {
    for (uint32_t worker = 0; worker <= workers; ++worker) join(worker);
    world.Apply([&](Step& step) { EXPECT_OK(cluster.Submit(step, ShufflingJob(parallelism))); });
  });
  const LargeCluster::Cost heartbeats = world.Measure([&] { world.Heartbeats(); });
  LargeCluster::Cost checkpoint;
  for (int round = 0; round < 2; ++round) {
    world.now += 10'000;
    checkpoint = world.Measure([&] { world.Apply([&](Step& step) { cluster.Advance(step); }); });
  }
  const std::string victim = Must(cluster.Find("job"))->Describe().workers(1);
  const LargeCluster::Cost restart =
      world.Measure([&] { world.Apply([&](Step& step) { cluster.OnWorkerGone(step, victim); }); });

  const v1::JobStatus status = Must(cluster.Find("job"))->Describe();
  EXPECT_EQ(status.state(), v1::JobStatus::RUNNING);
  EXPECT_EQ(status.restored_checkpoint(), 2);
  EXPECT_EQ(world.restored_states, parallelism * kShuffledVertices) << "each state goes to one worker";
  fmt::print(
      "{:>5} workers, {:>6} subtasks: start {:.0f} ms, heartbeats {:.0f} ms, checkpoint {:.0f} ms, "
      "restart {:.0f} ms, {:.1f} MB\n",
      workers, parallelism * kShuffledVertices, start.cpu_ms, heartbeats.cpu_ms, checkpoint.cpu_ms, restart.cpu_ms,
      world.peak_megabytes - heap_before);
  return restart.bytes;
}

TEST(ScaleTest, AThousandWorkersCostInProportion) {
  const size_t quarter = RunLargeCluster(250);
  RunLargeCluster(500);
  EXPECT_LT(RunLargeCluster(1000), quarter * 9 / 2);
}

}  // namespace
}  // namespace weir
