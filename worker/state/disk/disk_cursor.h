#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "worker/state/disk/sorted_run.h"

namespace weir {

struct KeyRange {
  std::string from;
  // The first key past it.
  std::optional<std::string> until;
  bool descending = false;
};

// Reads the newest entry of each key in some runs, in order, deletions too. It holds a few pages of each run. For one
// thread, whose cancel it heeds.
class DiskCursor {
 public:
  // The runs, of which the newest comes first, must outlive it.
  DiskCursor(TableKind kind, KeyRange range, std::span<const SortedRun> runs = {});
  DiskCursor(const DiskCursor&) = delete;
  DiskCursor& operator=(const DiskCursor&) = delete;
  ~DiskCursor();

  // Adds an older one, before the first Next.
  void Add(const SortedRun& run);

  // Null at the end, and after an error. The entry lasts until the next call. It `hides` if the oldest of its key does.
  const DiskEntry* Next();
  // The same, for those that are live.
  const DiskEntry* NextLive(Millis now);
  const Status& status() const { return status_; }

 private:
  class RunCursor;

  // Moves the run on, and puts it into `order_` unless it has ended.
  void Advance(RunCursor& run);
  bool Precedes(const RunCursor& a, const RunCursor& b) const;

  const TableKind kind_;
  const KeyRange range_;
  std::vector<std::unique_ptr<RunCursor>> runs_;
  // The runs by their entries, the next one last. And those whose entries were given out, and which must move on.
  std::vector<RunCursor*> order_;
  std::vector<RunCursor*> taken_;
  DiskEntry entry_;
  Status status_;
};

}  // namespace weir
