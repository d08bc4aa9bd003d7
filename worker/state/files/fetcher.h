// Brings the files of a checkpoint to a backend that is restored, without making it wait for them.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "common/base/work_pool.h"
#include "worker/state/files/inherited_file.h"

namespace weir {

class Fetcher {
 public:
  // `config` must outlive it, and have `transfers`.
  explicit Fetcher(const StateConfig& config) : config_(config), work_(config.abandoned) {}

  // See StateFiles::Inherit.
  StatusOr<std::vector<std::shared_ptr<StateFile>>> Inherit(std::span<const v1::StateFile* const> stored);

 private:
  using Files = std::vector<std::shared_ptr<InheritedFile>>;

  // Adds the file to `unchecked` unless a backend has it already.
  StatusOr<std::shared_ptr<InheritedFile>> Open(const v1::StateFile& stored, const FileCache::Files& cached,
                                                Files& unchecked) const;
  bool ClaimTimeUpFront(const InheritedFile& file) const;
  void CompleteInBackground(const Files& files);
  void Complete(const std::weak_ptr<InheritedFile>& file) const;

  const StateConfig& config_;
  std::atomic<size_t> incomplete_ = 0;
  WorkGroup work_;
};

}  // namespace weir
