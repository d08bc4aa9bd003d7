#pragma once

#include <functional>
#include <map>
#include <string>

#include "common/storage/file_system.h"

namespace weir {

// Files in memory, whose changes can be made to fail before or after they take effect. For one thread.
class MemoryFileSystem final : public FileSystem {
 public:
  // Asked at each point where a change can fail.
  std::function<bool()> fails = [] { return false; };
  std::map<std::string, std::string> files;

  StatusOr<FileInfo> Stat(const std::string& path) override;
  StatusOr<std::vector<FileInfo>> List(const std::string& directory) override;
  StatusOr<std::unique_ptr<ReadableFile>> OpenForRead(const std::string& path) override;
  StatusOr<std::unique_ptr<WritableFile>> Create(const std::string& path) override;
  Status MakeDirectory(const std::string& path) override;
  Status Rename(const std::string& from, const std::string& to) override;
  Status Remove(const std::string& path) override;

 private:
  Status MaybeFail(const std::string& path) const;
};

}  // namespace weir
