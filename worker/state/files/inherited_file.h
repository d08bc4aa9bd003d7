// A file of the checkpoint that a backend was restored from.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "common/base/work_pool.h"
#include "common/storage/file_system.h"
#include "worker/state/files/file_cache.h"
#include "worker/state/files/local_file.h"
#include "worker/state/state_config.h"

namespace weir {

namespace v1 {
class StateFile;
}  // namespace v1

// Every read is from the worker's disk. That has a link to the whole file, or a sparse copy that gets each block from
// storage when a read or Complete first needs it.
//
// If the stored file has gone or shrunk, reads fail with an error that restarts the job. The coordinator then tells
// whether the checkpoint has lost it, or only did not need it any more.
class InheritedFile final : public StateFile {
 public:
  // `cached` is its path in the worker's cache, or empty. It asks nothing of an object store.
  // REQUIRES: `config.transfers` is set, and outlasts all reads.
  static StatusOr<std::shared_ptr<InheritedFile>> Open(const v1::StateFile& stored, const std::string& cached,
                                                       const StateConfig& config);

  bool is_local() const override;
  Status Read(std::span<const Range> ranges) override;
  Status Damaged(std::string_view what) override;
  std::string CopyToKeep() const override;
  Status stored_status() const override;

  // Fetches what is still missing, and checks the whole. A cached copy that is damaged gives way to the stored file.
  // NotFound if that is missing or short, and DataLoss if it is damaged. After other errors, call it again.
  // For one thread at a time.
  Status Complete();

 private:
  enum class Source : uint8_t { kCache, kStoredFile, kFetched };
  // The blocks [first, end).
  struct Blocks {
    size_t first = 0;
    size_t end = 0;
  };

  InheritedFile(const v1::StateFile& stored, const StateConfig& config, FileSystem& storage);

  Status BeginCopy();
  Status CompleteCopy(const LocalFile& local);
  // Adds the missing blocks of a range to `requests`, as few as it can, each of up to `most_blocks`.
  void PlanRequests(uint64_t offset, uint64_t length, size_t most_blocks, std::vector<Blocks>& requests) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Status Fetch(Blocks blocks, const LocalFile& local);
  Status NoteLost(Status cause);

  FileSystem& storage_;
  WorkPool& requests_;
  const FileCache cache_;
  const std::string local_path_;

  mutable Mutex mutex_;
  std::shared_ptr<LocalFile> local_ ABSL_GUARDED_BY(mutex_);
  Source source_ ABSL_GUARDED_BY(mutex_) = Source::kFetched;
  // For each block. Empty once the copy is whole.
  std::vector<bool> is_missing_ ABSL_GUARDED_BY(mutex_);
  bool is_checked_ ABSL_GUARDED_BY(mutex_) = false;
  // Reads may have been served from a cached copy that was then found damaged.
  bool had_bad_copy_ ABSL_GUARDED_BY(mutex_) = false;
  Status stored_status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
