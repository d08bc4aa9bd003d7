#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "common/base/mutex.h"
#include "common/base/status.h"
#include "worker/state/disk/change_set.h"
#include "worker/state/disk/sorted_run.h"
#include "worker/state/files/state_files.h"
#include "worker/state/state_config.h"

namespace weir {

// The runs of one table. One thread may write and another merge, while any reads.
class DiskTable {
 public:
  // The last two must outlive it.
  DiskTable(TableKind kind, StateFiles& files, const StateConfig& config)
      : kind_(kind), files_(files), config_(config) {}

  // As they are now. They never change, and keep their files.
  std::shared_ptr<const SortedRuns> runs() const;
  RunsSize size() const { return RunsSize::Of(*runs(), now_); }

  // Takes over runs that have no key group in common with its own.
  void Inherit(SortedRuns runs);
  // Adds the changes as the newest run. Gives the bytes that it wrote.
  StatusOr<uint64_t> Write(ChangeSet& changes);
  // From now on, all that has been written so far is read through this. REQUIRES: no step is under way.
  void Convert(const std::shared_ptr<Conversion>& conversion);
  // Lets merges drop the entries that expire by then.
  void ExpireUpTo(Millis now) { now_ = now; }

  // Gives up the files in which all has expired, and chooses what to merge. True if there is something.
  bool PlanMerge();
  bool is_merge_urgent() const;
  // Takes the newest merge on, by one file of about this size, or converts one segment. Gives the bytes that it
  // wrote.
  StatusOr<uint64_t> MergeStep(uint64_t file_bytes);

 private:
  class RunWriter;

  // Publishes the runs as `change` leaves them, but for those that are empty.
  template <typename Change>
  void Edit(const Change& change) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  StatusOr<uint64_t> ConvertOneSegment(const SortedRuns& runs);
  // The inputs have been merged up to `rest`, or wholly.
  void CommitStep(uint64_t merge, SortedRun product, const std::optional<std::string>& rest);

  const TableKind kind_;
  StateFiles& files_;
  const StateConfig& config_;
  std::atomic<Millis> now_ = kMinTime;
  mutable Mutex mutex_;
  std::shared_ptr<const SortedRuns> runs_ ABSL_GUARDED_BY(mutex_) = std::make_shared<SortedRuns>();
  uint64_t merges_begun_ ABSL_GUARDED_BY(mutex_) = 0;
  // What changes have deleted at the front since the step began, and so must go from its product too.
  std::string deleted_before_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
