#include "coordinator/leadership/fenced_file_system.h"

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/storage/local_file_system.h"

namespace weir {
namespace {

class FencedFileSystem final : public FileSystem {
 public:
  FencedFileSystem(FileSystem& files, const std::function<Status()>& confirm) : files_(files), confirm_(confirm) {}

  [[nodiscard]] bool is_object_store() const override { return files_.is_object_store(); }
  StatusOr<FileInfo> Stat(const std::string& path) override { return files_.Stat(path); }
  StatusOr<std::unique_ptr<ReadableFile>> OpenForRead(const std::string& path) override {
    return files_.OpenForRead(path);
  }
  StatusOr<std::unique_ptr<WritableFile>> Create(const std::string& path) override { return files_.Create(path); }
  Status Share(const std::string& from, const std::string& to) override { return files_.Share(from, to); }
  Status MakeDirectory(const std::string& path) override { return files_.MakeDirectory(path); }

  StatusOr<std::vector<FileInfo>> List(const std::string& directory) override {
    return Confirmed(files_.List(directory));
  }
  Status Rename(const std::string& from, const std::string& to) override { return Confirmed(files_.Rename(from, to)); }
  Status WriteAtomically(const std::string& path, std::string_view contents) override {
    return Confirmed(files_.WriteAtomically(path, contents));
  }

  Status Remove(const std::string& path) override {
    const StatusOr<FileInfo> info = files_.Stat(path);
    if (absl::IsNotFound(info.status())) return OkStatus();
    WEIR_RETURN_IF_ERROR(info.status());
    return info->is_directory ? RemoveListed(path) : files_.Remove(path);
  }

 private:
  // Errors too: one that a later leader caused, by clearing this one's files away, must fail no job.
  template <typename Result>
  Result Confirmed(Result result) {
    WEIR_RETURN_IF_ERROR(confirm_());
    return result;
  }

  // Removing the directory as a whole would take what a later leader has put there.
  Status RemoveListed(const std::string& directory) {
    const StatusOr<std::vector<FileInfo>> listed = List(directory);
    if (absl::IsNotFound(listed.status())) return OkStatus();
    WEIR_RETURN_IF_ERROR(listed.status());
    for (const FileInfo& entry : *listed) {
      const std::string path = directory + "/" + entry.name;
      WEIR_RETURN_IF_ERROR(entry.is_directory && !IsLink(path) ? RemoveListed(path) : files_.Remove(path));
    }
    // This fails unless it is empty. In an object store, it went with its last file.
    if (const std::optional<std::string_view> local = LocalPath(directory)) rmdir(std::string(*local).c_str());
    return OkStatus();
  }

  static bool IsLink(const std::string& path) {
    const std::optional<std::string_view> local = LocalPath(path);
    std::error_code ignored;
    return local && std::filesystem::is_symlink(*local, ignored);
  }

  FileSystem& files_;
  const std::function<Status()>& confirm_;
};

}  // namespace

StatusOr<FileSystem*> FencedFileSystems::For(std::string_view path) {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(path));
  const MutexLock lock(mutex_);
  std::unique_ptr<FileSystem>& fenced = fenced_[files];
  if (!fenced) fenced = std::make_unique<FencedFileSystem>(*files, confirm_);
  return fenced.get();
}

}  // namespace weir
