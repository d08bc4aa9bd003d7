// A model of a worker. For each of its key groups, a task counts through rows, keeps files of state, and commits
// the rows in two phases to an output that checks that every row comes exactly once.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "coordinator/checkpoint/checkpoint_tracker.h"
#include "tests/coordinator/memory_file_system.h"
#include "weir/v1/worker.pb.h"

namespace weir {

inline constexpr uint32_t kSimulatedKeyGroups = 4;
inline constexpr uint64_t kRowsPerShard = 12;

// An operator's uid, and a key group.
using ShardKey = std::pair<std::string, uint32_t>;

// What one shard of a job has written.
struct SimulatedOutput {
  struct Part {
    uint32_t attempt = 0;
    uint64_t first_row = 0;
    uint64_t end_row = 0;
  };
  // By the checkpoint that prepared them.
  std::map<uint64_t, Part> hidden;
  std::set<uint64_t> committed;
  uint64_t rows = 0;
};

// What outlives processes.
struct SimulatedWorld {
  bool OneIn(uint64_t n) { return random() % n == 0; }
  bool Fault(uint64_t one_in) { return faulty && OneIn(one_in); }
  void Require(bool holds, std::string_view invariant) {
    if (!holds && violation.empty()) violation = invariant;
  }

  std::mt19937_64 random;
  bool faulty = true;
  MemoryFileSystem disk;
  std::map<std::string, std::map<ShardKey, SimulatedOutput>> outputs;
  // By job: the checkpoints that its stored record has ever listed.
  std::map<std::string, std::set<uint64_t>> stored_checkpoints;
  std::string violation;
};

// One membership of a worker in the cluster.
class SimulatedWorker {
 public:
  using Sender = std::function<void(const v1::WorkerMessage&)>;

  SimulatedWorker(SimulatedWorld& world, std::string id, uint32_t slots, Sender send);

  // `member` is false if the coordinator has given up on the worker, which does not know yet.
  void Receive(const v1::CoordinatorMessage& message, bool member);
  // Reads some rows, perhaps fails, and sends a heartbeat.
  void Work();
  // Whether it runs an attempt that cannot be beside this one.
  bool RunsRivalOf(const v1::Attempt& attempt) const;
  bool idle() const { return deployments_.empty(); }

 private:
  struct Shard {
    uint64_t row = 0;
    uint64_t prepared_row = 0;
    std::set<uint64_t> pending;
    // Those of the latest checkpoint that it answered, whether or not that completed.
    std::vector<std::string> files;
  };
  struct Task {
    bool reading = true;
    std::map<ShardKey, Shard> shards;
  };
  struct Deployment {
    v1::Attempt attempt;
    std::string state_dir;
    uint32_t slots = 0;
    uint64_t latest_trigger = 0;
    std::map<TaskKey, Task> tasks;
  };

  void Deploy(const v1::Deploy& deploy, bool member);
  Shard Restore(const Deployment& deployment, const ShardKey& key, const v1::CheckpointMetadata& checkpoint,
                bool member);
  void Snapshot(Deployment& deployment, TaskKey key, const v1::TriggerCheckpoint& trigger);
  void Upload(const Deployment& deployment, const ShardKey& key, Shard& shard, const v1::TriggerCheckpoint& trigger,
              v1::SubtaskState& state);
  void Complete(const v1::CheckpointComplete& complete, bool member);
  void Commit(const std::string& job_id, const ShardKey& key, uint64_t checkpoint, bool member);
  Deployment* Find(const v1::Attempt& attempt);

  SimulatedWorld& world_;
  std::string id_;
  uint32_t slots_;
  Sender send_;
  // By job and pipeline.
  std::map<std::pair<std::string, uint32_t>, Deployment> deployments_;
};

}  // namespace weir
