#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "common/base/mutex.h"
#include "common/base/status.h"
#include "worker/state/disk/change_set.h"
#include "worker/state/disk/sorted_run.h"
#include "worker/state/state_config.h"

namespace weir {

class DiskTable;
class StateFiles;

// The tier below one backend's tables, which it knows by their ids. Changes are written on the task's writer, and runs
// are merged on threads that the process shares. For the task's thread, unless a method says otherwise.
//
// Whatever a merge writes, the next checkpoint must upload. So between two checkpoints merges write an eighth of the
// state at most, or more in proportion to what is spilled.
class DiskStore {
 public:
  using AllRuns = std::map<uint8_t, std::shared_ptr<const SortedRuns>>;
  using Captured = std::optional<AllRuns>;

  struct Size {
    // An estimate.
    uint64_t entries = 0;
    uint64_t bytes = 0;
  };

  // Both must outlive it.
  DiskStore(const StateConfig& config, StateFiles& files);
  // Ends its merges. REQUIRES: the writer has nothing left to do for it.
  ~DiskStore();

  // The table's runs. They lack the values of writes that are queued, but no deletion.
  std::shared_ptr<const SortedRuns> Read(uint8_t table);
  // Whether the table has nothing on disk, or on its way there.
  bool IsEmpty(uint8_t table);

  // Queues the changes for the writer. They count against the budget until they are written.
  void Write(uint8_t table, std::shared_ptr<ChangeSet> changes);
  // Lets the table's entries go that expire by then, once the writer has done what is queued. False if it has none.
  bool ExpireUpTo(uint8_t table, Millis now);
  // Has the writer note the runs that hold just what has been queued until now.
  std::shared_ptr<Captured> Capture();
  // Takes those, once they are written and converted. For any thread, whose cancel it heeds.
  StatusOr<AllRuns> Await(Captured& captured);
  // If not, nothing reads the values that changes have borrowed.
  bool has_queued_writes() const { return queued_writes_ > 0; }
  // Also waits while a table has too many runs.
  void AwaitWrites();

  // Whether reading all of it takes just a moment, and would leave most of the budget free.
  bool IsSmall(uint8_t table);
  // See DiskTable::Inherit.
  void Inherit(uint8_t table, SortedRuns runs);
  void Drop(uint8_t table);
  // Converts what the table has on disk: as it is read, and for good in the background. That begins with
  // ResumeMerges, so that the next call need not wait for it.
  void Convert(uint8_t table, Conversion::Function convert);
  void ResumeMerges();
  // Waits until these runs need no more conversions, and gives them their rewritten files. For any thread.
  Status AwaitConversions(std::shared_ptr<const SortedRuns>& runs);

  // These are for any thread. After the first failure nothing is written.
  Status status() const;
  void Fail(const Status& status);
  Size size() const { return {entries_, bytes_}; }

  const StateBudget& budget() const { return *config_.budget; }

 private:
  struct Table {
    std::shared_ptr<DiskTable> runs;
    size_t queued_writes = 0;
    size_t queued_deletions = 0;
  };

  Table& TableOf(uint8_t id) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Remeasure() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartMerging() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void MergeStep();
  // Null if none has anything to merge, or may.
  std::shared_ptr<DiskTable> TableToMerge() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  int64_t MergeAllowance() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const StateConfig& config_;
  StateFiles& files_;
  const std::string merge_lane_;
  std::stop_source closing_;
  std::stop_callback<std::function<void()>> on_abandoned_;
  std::atomic<size_t> queued_writes_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::atomic<bool> are_merges_held_ = false;
  std::atomic<uint64_t> entries_ = 0;
  std::atomic<uint64_t> bytes_ = 0;

  mutable Mutex mutex_;
  std::condition_variable_any progressed_;
  std::map<uint8_t, Table> tables_ ABSL_GUARDED_BY(mutex_);
  Status status_ ABSL_GUARDED_BY(mutex_);
  bool is_merging_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t live_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // Since the last Capture.
  int64_t written_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t merged_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace weir
