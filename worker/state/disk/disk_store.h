#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "common/base/status.h"
#include "common/data/encoding.h"
#include "worker/state/disk/database.h"
#include "worker/state/disk/run.h"
#include "worker/state/state_backend.h"

namespace weir {

// The tier below the tables: RocksDB, and the runs that wait to be written to it. Reads see both.
// For the task's thread, unless a method says otherwise.
class DiskStore {
 public:
  explicit DiskStore(const StateConfig& config) : config_(config) {}

  // Queues the run for the writer. It counts against the budget until it is in RocksDB.
  void Write(const std::shared_ptr<Run>& run);
  uint64_t runs_written() const { return runs_written_; }
  void AwaitWrites();
  // If not, nothing reads the values that runs have borrowed.
  bool has_queued_runs();
  bool is_budget_nearly_used() const { return config_.budget->used > config_.budget->limit / 8 * 7; }
  // The first error of a write. Nothing is written after it. For any thread.
  Status status();

  // Calls found(i, value) for each keys[i] that has one.
  Status Get(const ByteRows& keys, const std::function<void(size_t, StoredValue)>& found);

  // Reads ranges of keys, as they were when it was made.
  class Scanner {
   public:
    // Calls visit(key, value) in order from `start` on, while keys begin with `prefix` and it gives true.
    Status Scan(std::string_view start, std::string_view prefix,
                const std::function<bool(std::string_view, StoredValue)>& visit);

   private:
    friend DiskStore;
    // Newest first.
    std::vector<std::shared_ptr<Run>> runs_;
    std::vector<std::span<const Run::Change>> rests_;
    std::unique_ptr<Database::Cursor> cursor_;
  };
  // See Database::NewCursor.
  Scanner NewScanner(bool within_maps);

  // Until this is called RocksDB keeps what has expired, as restored tables may yet get a longer TTL.
  void LetEntriesExpire() { expires_.store(true, std::memory_order_relaxed); }

  // Null until something has been written or restored. For any thread.
  Database* database();
  // As of the last write, or call of Remeasure. For any thread.
  Database::Size size() const { return {entries_, bytes_}; }
  // These two are for the writer's thread, or during a restore.
  void Remeasure();
  StatusOr<Database*> OpenDatabase(std::span<const Database::LiveFile> files = {});

 private:
  std::vector<std::shared_ptr<Run>> NewestRunsFirst();
  Status Apply(Run& run);

  const StateConfig& config_;
  Mutex mutex_;
  std::condition_variable written_;
  std::deque<std::shared_ptr<Run>> queued_ ABSL_GUARDED_BY(mutex_);
  size_t unfinished_writes_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t runs_written_ = 0;
  Status status_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> expires_ = false;
  std::unique_ptr<Database> database_ ABSL_GUARDED_BY(mutex_);
  std::atomic<uint64_t> entries_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
};

}  // namespace weir
