#include "common/storage/file_system.h"

#include <filesystem>

#include "common/base/strings.h"
#include "common/storage/local_file_system.h"
#include "common/storage/s3/s3_config.h"
#include "common/storage/s3/s3_file_system.h"

namespace weir {

StatusOr<FileSystem*> FileSystem::For(std::string_view path) {
  if (path.find('\0') != std::string_view::npos) return InvalidArgument("the path {} holds a NUL", Quoted(path));
  if (LocalPath(path)) return &LocalFiles();
  if (IsS3Path(path)) {
    WEIR_RETURN_IF_ERROR(S3Path::Parse(path).status());
    return &S3Files();
  }
  if (path.starts_with("file:")) {
    return InvalidArgument("the path '{}' names a host; write file:/// before an absolute path", path);
  }
  return Unsupported("the file system '{}' of '{}' is not supported; use a local path, a shared mount or s3://",
                     path.substr(0, path.find(':')), path);
}

void FileSystem::Configure(const Options& options) { ConfigureS3(options); }

StatusOr<std::string> FileSystem::ReadAll(const std::string& path) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, OpenForRead(path));
  std::string contents;
  size_t size = 0;
  while (size == contents.size()) {
    contents.resize((size * 2) + 4096);
    WEIR_ASSIGN_OR_RETURN(const size_t count, file->ReadAt(size, std::span(contents).subspan(size)));
    size += count;
  }
  contents.resize(size);
  return contents;
}

StatusOr<size_t> FileSystem::ReadRange(const std::string& path, uint64_t offset, std::span<char> into) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, OpenForRead(path));
  return file->ReadAt(offset, into);
}

Status FileSystem::Share(const std::string& from, const std::string& /*to*/) {
  return Unsupported("'{}' cannot have a second name", from);
}

Status FileSystem::WriteAll(const std::string& path, std::string_view contents) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file, Create(path));
  WEIR_RETURN_IF_ERROR(file->Append(contents));
  return file->Close();
}

Status FileSystem::WriteAtomically(const std::string& path, std::string_view contents) {
  const size_t name = path.rfind('/') + 1;
  const std::string draft = fmt::format("{}.{}.{}.tmp", path.substr(0, name), path.substr(name), RandomHex(12));
  Status status = WriteAll(draft, contents);
  if (status.ok()) status = Rename(draft, path);
  if (!status.ok()) Remove(draft).IgnoreError();
  return status;
}

std::string AbsolutePath(std::string_view path) {
  const std::optional<std::string_view> local = LocalPath(path);
  if (!local || local->empty() || local->starts_with('/')) return std::string(path);
  std::string_view relative = *local;
  while (relative.starts_with("./")) relative.remove_prefix(2);
  std::error_code error;
  const std::filesystem::path directory = std::filesystem::current_path(error);
  if (error) return std::string(path);
  return relative.empty() || relative == "." ? directory.native() : fmt::format("{}/{}", directory.native(), relative);
}

}  // namespace weir
