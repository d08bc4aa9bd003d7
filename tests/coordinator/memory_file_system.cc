#include "tests/coordinator/memory_file_system.h"

namespace weir {
namespace {

class MemoryReader final : public ReadableFile {
 public:
  explicit MemoryReader(std::string contents) : contents_(std::move(contents)) {}
  StatusOr<size_t> ReadAt(uint64_t offset, std::span<char> into) override {
    return offset >= contents_.size() ? 0 : contents_.copy(into.data(), into.size(), offset);
  }

  StatusOr<FileInfo> Stat() override { return FileInfo{.size = contents_.size()}; }

 private:
  std::string contents_;
};

class MemoryWriter final : public WritableFile {
 public:
  explicit MemoryWriter(std::string& contents) : contents_(contents) {}
  Status Append(std::string_view bytes) override {
    contents_ += bytes;
    return OkStatus();
  }
  Status Sync() override { return OkStatus(); }
  Status Close() override { return OkStatus(); }

 private:
  std::string& contents_;
};

}  // namespace

Status MemoryFileSystem::MaybeFail(const std::string& path) const {
  return fails() ? Unavailable("cannot write '{}': No space left on device", path) : OkStatus();
}

StatusOr<FileInfo> MemoryFileSystem::Stat(const std::string& path) {
  const auto found = files.find(path);
  if (found == files.end()) return NotFound("there is no '{}'", path);
  return FileInfo{.name = path.substr(path.rfind('/') + 1), .size = found->second.size()};
}

StatusOr<std::vector<FileInfo>> MemoryFileSystem::List(const std::string& directory) {
  const std::string prefix = directory + "/";
  std::vector<FileInfo> listed;
  for (auto file = files.lower_bound(prefix); file != files.end() && file->first.starts_with(prefix); ++file) {
    std::string name = file->first.substr(prefix.size());
    if (name.find('/') == std::string::npos) listed.push_back({.name = std::move(name), .size = file->second.size()});
  }
  return listed;
}

StatusOr<std::unique_ptr<ReadableFile>> MemoryFileSystem::OpenForRead(const std::string& path) {
  WEIR_RETURN_IF_ERROR(Stat(path).status());
  return std::make_unique<MemoryReader>(files[path]);
}

StatusOr<std::unique_ptr<WritableFile>> MemoryFileSystem::Create(const std::string& path) {
  WEIR_RETURN_IF_ERROR(MaybeFail(path));
  return std::make_unique<MemoryWriter>(files[path] = "");
}

Status MemoryFileSystem::MakeDirectory(const std::string& path) { return MaybeFail(path); }

Status MemoryFileSystem::Rename(const std::string& from, const std::string& to) {
  files[to] = std::move(files.extract(from).mapped());
  // The caller cannot tell this from a failure that changed nothing.
  return MaybeFail(to);
}

Status MemoryFileSystem::Remove(const std::string& path) {
  files.erase(path);
  files.erase(files.lower_bound(path + "/"), files.lower_bound(path + static_cast<char>('/' + 1)));
  return OkStatus();
}

}  // namespace weir
