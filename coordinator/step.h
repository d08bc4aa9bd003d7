// How the coordinator's state machines meet the world. They have no I/O, thread or clock: each event
// comes with a Step that tells the time, and they append to it what their shell should do.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "weir/v1/job_record.pb.h"

namespace weir {

// Dropped if the worker has gone.
struct SendToWorker {
  std::string worker;
  v1::CoordinatorMessage message;
};

// Ends the worker's stream. It is already out of the cluster.
struct DisconnectWorker {
  std::string worker;
};

struct WriteLog {
  LogLevel level;
  std::string text;
};

// Atomically replaces the job's record. After an error, the old one or the new may hold.
struct SaveJob {
  v1::JobRecord record;
  // The contents of libraries that it names. They are stored first.
  std::vector<std::string> libraries;
};

// Reads a checkpoint and plans an attempt from it. Without one, it first enumerates the sources and
// writes their splits as checkpoint 0.
struct PrepareAttempt {
  std::shared_ptr<const v1::JobGraph> graph;
  uint32_t parallelism = 1;
  std::optional<uint64_t> checkpoint;
};

struct WriteCheckpoint {
  v1::CheckpointMetadata metadata;
};

// Deletes the files of checkpoints up to the last of `retained` that none of `retained` needs.
struct SweepCheckpoints {
  std::vector<uint64_t> retained;
};

// Deletes the job's checkpoint directory.
struct DiscardCheckpoints {};

// Deletes the job's record.
struct ForgetJob {};

// A job's requests are carried out in order.
struct StorageRequest {
  using Operation =
      std::variant<SaveJob, PrepareAttempt, WriteCheckpoint, SweepCheckpoints, DiscardCheckpoints, ForgetJob>;

  std::string job_id;
  std::string checkpoint_dir;
  Operation operation;
  // Whether Cluster::OnStored must be told the result.
  bool awaited = true;
};

struct AttemptPlan {
  v1::CheckpointMetadata restore;
  std::vector<v1::Deploy::Assignment> assignments;
};

// The plan is empty for all but PrepareAttempt.
using StorageResult = StatusOr<AttemptPlan>;

using Action = std::variant<SendToWorker, DisconnectWorker, WriteLog, StorageRequest>;

struct Step {
  // For deadlines. It never goes back.
  Millis now = 0;
  // For people.
  Millis wall = 0;
  std::vector<Action> actions;

  void Log(LogLevel level, std::string text) { actions.emplace_back(WriteLog{level, std::move(text)}); }
};

}  // namespace weir
