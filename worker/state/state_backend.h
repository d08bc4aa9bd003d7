// All the keyed state of one subtask of one operator.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/data/key_groups.h"
#include "worker/state/snapshot/stored_tables.h"
#include "worker/state/state_config.h"
#include "worker/state/state_table.h"

namespace weir {

namespace v1 {
class SubtaskState;
}  // namespace v1

class MapState;
class StateFiles;
class TimerState;
class ValueState;

// See OperatorMetrics.
struct StateSize {
  uint64_t entries = 0;
  uint64_t memory_bytes = 0;
  uint64_t disk_entries = 0;
  uint64_t disk_bytes = 0;
};

// Gives the tables spilling, checkpoints, TTL and rescaling. For the task's thread only.
class StateBackend {
 public:
  explicit StateBackend(StateConfig config);
  // REQUIRES: the writer has nothing left to do for this backend.
  ~StateBackend();

  // For operators, which declare their tables while they are made. The backend owns the tables.
  StatusOr<ValueState*> DeclareValues(const TableDescriptor& descriptor);
  StatusOr<MapState*> DeclareMaps(const TableDescriptor& descriptor);
  // Without a layout, the keys are just the columns of `key_type`.
  StatusOr<TimerState*> DeclareTimers(const std::string& name, const Type& key_type,
                                      std::optional<StateLayout> layout = std::nullopt);

  // Visits the entries of a declared table as they are now, some at a time. `visit` may change them, and call Maintain.
  Status Scan(const std::string& name, const std::function<Status(StoredTables::Entries)>& visit);

  // Numbers that rise, also across restores and rescaling, to order rows by arrival.
  // Takes `count` of them, and gives the first.
  int64_t NextSequence(size_t count = 1) { return std::exchange(sequence_, sequence_ + static_cast<int64_t>(count)); }

  // Spills if the worker is over its budget, and so invalidates all handles, maps and views of them.
  // The task calls it after each call of the operator, and an operator between the steps of a long loop.
  Status Maintain();
  // The first failure to read or write. What was read after it may lack entries, so nothing may be emitted.
  Status status() const;
  // These two are as of the last call of Maintain. The second is for any thread.
  bool is_all_in_memory() const { return is_all_in_memory_; }
  StateSize size() const;

  // The rest is for the task.

  // Takes over this backend's key groups from the states of the operator's earlier subtasks, without waiting for
  // their files. DataLoss names one that is missing or damaged. Comes before any table is declared.
  Status Restore(std::span<const v1::SubtaskState* const> states, uint64_t checkpoint);

  // For rewriting what was restored, before the tables are declared.
  StoredTables& stored_tables() { return stored_; }

  // Captures the state as it is now. The result may be run on any thread, once, and after that of the snapshot
  // before. It waits for the writer, uploads the files that storage lacks, and describes the state.
  using Upload = std::function<Status(v1::SubtaskState&)>;
  Upload Snapshot(uint64_t checkpoint, uint64_t last_completed);

 private:
  template <typename Structure>
  StatusOr<Structure*> Declare(const TableDescriptor& descriptor, TableKind kind);
  Status Migrate(const StoredTable& table, const TableDescriptor& wanted);
  Status ApplyTtl(const std::string& name, Millis ttl);
  void WriteChanges(uint8_t id);
  void NoteClocks();
  bool MustSpill() const;
  void Spill();
  void CountMemory();

  StateConfig config_;
  std::unique_ptr<StateFiles> files_;
  std::unique_ptr<DiskStore> disk_;
  StoredTables stored_;
  // Of the tables that have been declared, by id.
  std::map<uint8_t, std::unique_ptr<StateTable>> structures_;
  // Of the restored state: when it was taken, and when it was restored.
  Millis taken_at_ = 0;
  Millis restored_at_ = 0;
  int64_t sequence_ = 0;
  bool is_all_in_memory_ = true;
  int64_t cold_bytes_ = 0;
  std::atomic<int64_t> counted_bytes_ = 0;
  std::atomic<uint64_t> counted_entries_ = 0;
};

}  // namespace weir
