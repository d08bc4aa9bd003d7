// Stores a backend's files for its checkpoints, each once.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "common/base/mutex.h"
#include "common/base/work_pool.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/files/file_cache.h"
#include "worker/state/files/state_file.h"
#include "worker/state/state_config.h"

namespace weir {

// A stored file serves for as long as every checkpoint wants it, completed or not. No sweep can take it meanwhile: one
// that follows checkpoint N takes only files that were stored for N or before, and that N does not name.
//
// When a checkpoint is cancelled, no further file is begun. One that is on its way goes on unless the next checkpoint
// does without it, so that there is progress even where a single file takes longer than a checkpoint may.
class Uploader {
 public:
  // `config` must outlive it, and have `transfers`.
  explicit Uploader(const StateConfig& config)
      : config_(config), cache_(config.cache_dir, config.subtask), work_(config.abandoned) {}

  // The checkpoint that was restored has `file` as `stored`. Comes before any Upload.
  void NoteStored(const StateFile& file, const v1::StateFile& stored, uint64_t checkpoint);
  // See StateFiles::Upload.
  Status Upload(std::span<const std::shared_ptr<StateFile>> files, uint64_t checkpoint, uint64_t last_completed,
                v1::SubtaskState& state);

 private:
  // Guarded by `mutex_`.
  struct Transfer {
    std::optional<v1::StateFile> stored;
    bool is_posted = false;
    // Of the latest try, which was for that checkpoint.
    Status failure;
    uint64_t failed_for = 0;
    std::stop_source unwanted;
  };
  using Transfers = std::map<std::string, std::shared_ptr<Transfer>>;

  void ForgetAllBut(std::span<const std::shared_ptr<StateFile>> files) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Status AwaitStored(std::vector<std::shared_ptr<StateFile>> files, MutexLock& lock)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Run(StateFile& file, Transfer& transfer);
  Status Store(StateFile& file, const std::string& to) const;
  void UpdateCache(FileCache::Files files, uint64_t checkpoint, uint64_t last_completed);

  const StateConfig& config_;
  const FileCache cache_;
  // For the cache, and only for the thread that uploads: the stored names of the last checkpoint that is known to be
  // complete, and of the latest that was answered.
  std::vector<std::string> completed_names_;
  std::vector<std::string> latest_names_;
  uint64_t latest_checkpoint_ = 0;

  Mutex mutex_;
  std::condition_variable_any changed_;
  // By the file's name.
  Transfers transfers_ ABSL_GUARDED_BY(mutex_);
  // The checkpoint that waits for them, if one does.
  std::optional<uint64_t> awaited_by_ ABSL_GUARDED_BY(mutex_);
  uint64_t tries_ended_ ABSL_GUARDED_BY(mutex_) = 0;
  WorkGroup work_;
};

}  // namespace weir
