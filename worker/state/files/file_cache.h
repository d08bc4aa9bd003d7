// A worker's hard links to an operator's files of recent checkpoints, which spare a restore the download.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

// Each subtask has a directory in it, where files bear their stored names. The cache only saves time, so nothing fails
// for want of it, and nothing in it is trusted. A copy of this object is as good as the original.
class FileCache {
 public:
  // Paths, by stored name.
  using Files = std::map<std::string, std::string, std::less<>>;

  FileCache(std::string directory, uint32_t subtask);

  // Those of all subtasks.
  Files List() const;
  // Leaves this subtask with just `files`. One whose path is empty stays if it is there.
  void Keep(const Files& files) const;

  // Empties the whole cache, since a disk that has spoilt one file has often spoilt more.
  void Discard() const;
  // Does that, and gives the error that restarts the job.
  Status Distrust(std::string_view path, std::string_view what) const;

 private:
  std::string directory_;
  std::string own_directory_;
};

}  // namespace weir
