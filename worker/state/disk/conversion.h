// A migration that does not hold up the job: values are converted as they are read, until their file is rewritten.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "common/base/mutex.h"
#include "common/base/status.h"
#include "worker/state/disk/disk_format.h"

namespace weir {

class TableFile;

// Thread-safe.
class Conversion {
 public:
  // Changes the values of entries that are no deletions. An expiry of kMinTime makes one a deletion. The new bytes must
  // last until its next call.
  using Function = std::function<Status(std::span<DiskEntry>)>;

  explicit Conversion(Function convert) : convert_(std::move(convert)) {}

  // The new values lie in `bytes`.
  Status Apply(std::span<DiskEntry> entries, Arena& bytes);

 private:
  Mutex mutex_;
  Function convert_ ABSL_GUARDED_BY(mutex_);
};

// What one segment still needs. All copies of the segment share it, and so learn of the rewritten file.
struct PendingConversions {
  Status Apply(std::span<DiskEntry> entries, Arena& bytes) const;

  std::vector<std::shared_ptr<Conversion>> steps;
  // Set before `is_done`. Null if the segment had no entry.
  std::shared_ptr<TableFile> rewritten;
  std::atomic<bool> is_done = false;
};

// Copies of entries, gathered to be converted together.
struct EntryCopies {
  void Add(const DiskEntry& entry) {
    DiskEntry& copy = entries.emplace_back(entry);
    copy.key = bytes.Copy(entry.key);
    copy.value.bytes = bytes.Copy(entry.value.bytes);
  }

  std::vector<DiskEntry> entries;
  Arena bytes;
};

}  // namespace weir
