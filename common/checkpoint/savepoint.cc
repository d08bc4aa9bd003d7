#include "common/checkpoint/savepoint.h"

#include "common/base/strings.h"
#include "common/checkpoint/stored_file.h"

namespace weir {
namespace {

constexpr std::string_view kMetadataSuffix = "/_metadata";

std::string MetadataPath(const std::string& directory) { return directory + std::string(kMetadataSuffix); }

Status CheckFileNames(const StoredSavepoint& savepoint) {
  for (const v1::SubtaskState& state : savepoint.contents.checkpoint().states()) {
    for (const v1::StateFile& file : state.files()) {
      const std::string& name = file.stored_name();
      if (!name.empty() && name[0] != '.' && name.find('/') == std::string::npos) continue;
      return DataLoss("the savepoint '{}' is damaged: it names a state file {}", savepoint.directory, Quoted(name));
    }
  }
  return OkStatus();
}

}  // namespace

StatusOr<StoredSavepoint> ReadSavepoint(FileSystem& files, std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (path.ends_with(kMetadataSuffix)) path.resize(path.size() - kMetadataSuffix.size());
  if (const Status found = files.Stat(MetadataPath(path)).status(); absl::IsNotFound(found)) {
    return NotFound(
        "there is no savepoint at '{}', which has no _metadata: name the directory that `weir savepoint` or `weir "
        "stop` printed",
        path);
  }
  StoredSavepoint savepoint{.directory = std::move(path)};
  WEIR_RETURN_IF_ERROR(ReadStoredFile(files, MetadataPath(savepoint.directory), kSavepointFormat, savepoint.contents));
  WEIR_RETURN_IF_ERROR(CheckFileNames(savepoint));
  return savepoint;
}

Status SealSavepoint(FileSystem& files, const StoredSavepoint& savepoint) {
  return WriteStoredFile(files, MetadataPath(savepoint.directory), kSavepointFormat, savepoint.contents);
}

}  // namespace weir
