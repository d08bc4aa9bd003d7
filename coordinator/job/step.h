// How the coordinator's state machines meet the world. They have no I/O, thread or clock: each event
// comes with a Step that tells the time, and they append to it what their shell should do.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/status.h"
#include "coordinator/sources/enumerator_turn.h"
#include "coordinator/sources/source_starts.h"
#include "weir/v1/job_record.pb.h"
#include "weir/v1/savepoint.pb.h"

namespace weir {

struct BackfillPlan;

// Dropped if the worker has gone.
struct SendToWorker {
  std::string worker;
  v1::CoordinatorMessage message;
  // If not null, the rest of the message, which other workers get too.
  std::shared_ptr<const v1::CoordinatorMessage> shared;

  v1::CoordinatorMessage Assemble() && {
    if (shared != nullptr) message.MergeFrom(*shared);
    return std::move(message);
  }
};

// Ends the worker's stream. It is already out of the cluster.
struct DisconnectWorker {
  std::string worker;
};

struct WriteLog {
  LogLevel level;
  std::string text;
  // Empty unless it concerns one.
  std::string job;
};

// Atomically replaces the job's record. After an error, the old one or the new may hold.
struct SaveJob {
  v1::JobRecord record;
  // The contents of libraries that it names. They are stored first.
  std::vector<std::string> libraries;
  // For a backfill's shadow, which does not outlive the coordinator.
  bool only_libraries = false;
};

// What the shadow of a backfill has made.
struct RebuiltState {
  std::shared_ptr<const BackfillPlan> plan;
  std::string shadow_id;
  uint64_t checkpoint = 0;
};

// State that was stored for another graph, from which a checkpoint is made for this one.
struct Inheritance {
  uint64_t new_checkpoint = 0;
  // The path of a savepoint, or of another job's checkpoint. If empty, the state is the job's own, before an upgrade or
  // a resume.
  std::string savepoint;
  std::shared_ptr<const v1::JobGraph> old_graph;
  uint64_t old_checkpoint = 0;
  // Whether all output of `old_checkpoint` is known to be committed.
  bool committed = false;
  // `old_checkpoint` only says where the sources began, so any graph fits it, and it stays checkpoint 0.
  bool only_starts = false;
  // It takes the place of some of the old state.
  std::optional<RebuiltState> rebuilt = {};
};

// Plans an attempt from a checkpoint, or from an inheritance. With neither, it first enumerates the
// sources and writes their splits as checkpoint 0.
struct PrepareAttempt {
  // The job's, or one pipeline's.
  std::shared_ptr<const v1::JobGraph> graph;
  uint32_t parallelism = 1;
  std::optional<uint64_t> checkpoint;
  std::optional<Inheritance> inheritance;
  // The sources get no splits.
  bool drained = false;
  // Null but for a backfill's shadow.
  std::shared_ptr<const Round> round = {};
};

// Makes a round of a backfill from one of the job's checkpoints. For the first, it also gives the shadow the job's
// libraries.
struct ReadRound {
  std::shared_ptr<const BackfillPlan> plan;
  std::shared_ptr<const v1::JobGraph> graph;
  uint64_t checkpoint = 0;
  uint32_t number = 0;
  bool last = false;
};

struct WriteCheckpoint {
  v1::CheckpointMetadata metadata;
  std::shared_ptr<const v1::JobGraph> graph;
  // The operators whose states are taken from the checkpoint `previous` instead.
  std::set<std::string> carried;
  uint64_t previous = 0;
};

// Finds out whether savepoints can be written there, before the job is disturbed.
struct MakeSavepointDirectory {
  std::string directory;
};

// Copies a checkpoint whose output is committed to a new directory.
struct WriteSavepoint {
  std::string path;
  uint64_t checkpoint = 0;
  // All but its checkpoint.
  v1::Savepoint savepoint;
};

// Deletes the files of checkpoints up to the last of `retained` that none of `retained` needs.
struct SweepCheckpoints {
  std::vector<uint64_t> retained;
};

// Deletes the job's checkpoint directory.
struct DiscardCheckpoints {
  // For a job that can be resumed.
  bool keeps_libraries = false;
};

// Deletes that of the shadow within it.
struct DiscardBackfill {};

// Deletes the job's record.
struct ForgetJob {};

// A job's requests are carried out in order.
struct StorageRequest {
  using Operation = std::variant<SaveJob, PrepareAttempt, WriteCheckpoint, MakeSavepointDirectory, WriteSavepoint,
                                 SweepCheckpoints, DiscardCheckpoints, ForgetJob, ReadRound, DiscardBackfill>;

  std::string job_id;
  std::string checkpoint_dir;
  Operation operation;
  // Whether Cluster::OnStored must be told the result.
  bool awaited = true;
};

struct AttemptPlan {
  uint64_t checkpoint = 0;
  // By the uid of their operator.
  std::map<std::string, std::vector<v1::SubtaskState>> states;
  SourceStarts sources;
  // All that ReadRound gives.
  std::shared_ptr<const Round> round = {};
};

// The plan is empty for all but PrepareAttempt and ReadRound.
using StorageResult = StatusOr<AttemptPlan>;

using Action = std::variant<SendToWorker, DisconnectWorker, WriteLog, StorageRequest, EnumeratorTurn, RetireEnumerator>;

struct Step {
  // For deadlines. It never goes back.
  Millis now = 0;
  // For people.
  Millis wall = 0;
  std::vector<Action> actions;

  void Log(LogLevel level, std::string text, std::string job = {}) {
    actions.emplace_back(WriteLog{level, std::move(text), std::move(job)});
  }
};

}  // namespace weir
