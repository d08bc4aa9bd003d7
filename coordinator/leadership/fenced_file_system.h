// Storage for a leader that may be paused at any instruction, and deposed meanwhile.
//
// A check before a write would be worthless, as the pause can fall between the two. So it checks after:
//  - A write counts only if the leader still leads once it is done, and then every later leader sees it.
//    A late write goes to a name that no other leader uses, and nothing is done on the strength of it.
//  - A listing counts only if the leader still leads once it is made, and then it holds no file of a
//    later leader. Callers remove only files that they have listed or written.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>

#include "common/base/mutex.h"
#include "common/storage/file_system.h"

namespace weir {

// Thread-safe.
class FencedFileSystems {
 public:
  // `confirm` is OK only if no other leader had been elected when it was called.
  explicit FencedFileSystems(std::function<Status()> confirm) : confirm_(std::move(confirm)) {}

  // As FileSystem::For. The result lives as long as this.
  StatusOr<FileSystem*> For(std::string_view path);

 private:
  const std::function<Status()> confirm_;
  Mutex mutex_;
  std::map<FileSystem*, std::unique_ptr<FileSystem>> fenced_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir
