// This worker's share of one attempt of a job.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/cancel.h"
#include "common/base/executor.h"
#include "worker/memory/memory_account.h"
#include "worker/source/source_alignment.h"
#include "worker/state/files/state_transfers.h"
#include "worker/task/committers.h"
#include "worker/task/overtaking.h"
#include "worker/task/task.h"
#include "worker/task/watermark_needs.h"
#include "worker/task/wiring.h"

namespace weir {

class Library;

// What the tasks of a worker share. It outlives their deployments.
struct WorkerResources {
  std::string worker_id;
  BufferPool* buffers = nullptr;
  StateBudget* state_budget = nullptr;
  MemoryAccount* memory = nullptr;
  // Null if the worker does not listen.
  Transport* transport = nullptr;
};

// The way from a deployment's tasks to the coordinator. Thread-safe.
class Uplink {
 public:
  virtual ~Uplink() = default;

  virtual void Send(v1::TaskEvent event) = 0;
  // Returns once the client has the rows.
  virtual Status Deliver(v1::ResultChunk chunk) = 0;
};

// Makes the tasks and the channels between them, and owns both. Thread-safe once it is started.
class Deployment {
 public:
  // `job_dir` is for the job's local state, and lasts from attempt to attempt.
  static StatusOr<std::unique_ptr<Deployment>> Start(v1::Deploy plan, WorkerResources resources, std::string job_dir,
                                                     std::unique_ptr<Uplink> uplink);
  ~Deployment();

  void Order(v1::ReaderOrders orders);
  void Align(const v1::Alignment& others);
  void Trigger(const Barrier& barrier);
  void NotifyComplete(const v1::CheckpointComplete& notice);
  void NotifyAborted(uint64_t checkpoint);
  void OnRecovered(const v1::CommittersRecovered& recovered) { recovery_.Open(recovered); }
  void Cancel();
  // Waits for the tasks' threads. REQUIRES: it was cancelled.
  void Join();
  void Report(v1::AttemptMetrics& metrics) const;

 private:
  struct LocalTask;
  // An operator or a vertex, and a subtask of it.
  using Place = std::pair<uint32_t, uint32_t>;

  Deployment(v1::Deploy plan, WorkerResources resources, std::string job_dir, std::unique_ptr<Uplink> uplink);

  Status Build();
  void Send(v1::TaskEvent event);
  // Only the first call asks. It may wait, so tasks call it, and the worker goes on taking commands.
  Status ReachCheckpoints();
  uint32_t SubtasksOf(const v1::Operator& op) const { return slots_.subtasks(op.vertex()); }
  bool IsHere(const v1::Operator& op, uint32_t subtask) const { return wiring_.IsHere(op.vertex(), subtask); }
  std::string CacheDirOf(const v1::Operator& op) const;
  void AddStage(uint32_t index, uint32_t subtask);
  void Connect(int index, int input);
  void AddCommitters();
  void GroupSources();
  // Sends an event in the name of a task.
  void SendFor(Place task, v1::TaskEvent event) const;
  void Hurry(uint64_t checkpoint);
  // REQUIRES: all tasks have restored their state.
  void PruneCaches() const;
  Task::InputFactory InputOf(LocalTask& local);

  // Set by the destructor. First, so that it lasts while operators remove what they leave unfinished.
  std::optional<CancelScope> ending_;
  const v1::Deploy plan_;
  const WorkerResources resources_;
  const std::string job_dir_;
  const std::unique_ptr<Uplink> uplink_;
  const SlotMap slots_{plan_.graph(), plan_.attempt().pipeline(), static_cast<uint32_t>(plan_.slots_size())};
  std::once_flag checkpoints_sought_;
  Status checkpoints_reached_;
  // Operators find them by id for as long as they are held here.
  std::vector<std::shared_ptr<const Library>> libraries_;
  Options options_;
  TimeZone zone_;
  // The output of each operator.
  std::vector<Type> types_;
  // Of the inputs of each vertex.
  std::vector<Barriers> barriers_;
  const WatermarkNeeds watermark_needs_{plan_.graph()};
  // By the last operator that their sources reach.
  std::map<uint32_t, AlignmentGroup> alignment_groups_;
  // By operator.
  std::map<uint32_t, SharedSlot> shared_;
  // Only if this worker has the first subtask of an operator that writes output.
  std::optional<Committers> committers_;
  RecoveryGate recovery_;
  StateTransfers transfers_;
  Wiring wiring_{plan_, slots_, resources_.worker_id, resources_.transport};
  std::map<Place, std::unique_ptr<LocalTask>> tasks_;
  std::map<Place, Stage*> stages_;
  // After the tasks, as it wakes them for as long as it lasts.
  JobMemory memory_{*resources_.memory};
  // Only with unaligned checkpoints.
  std::optional<AlignmentTimer> alignment_timer_;
  std::atomic<bool> caches_pruned_ = false;
  // Last, as its work reads the members above.
  Executor cleaner_;
};

}  // namespace weir
