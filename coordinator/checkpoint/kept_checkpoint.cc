#include "coordinator/checkpoint/kept_checkpoint.h"

#include <algorithm>
#include <vector>

#include "common/base/strings.h"
#include "common/checkpoint/stored_file.h"
#include "coordinator/checkpoint/checkpoint_store.h"

namespace weir {
namespace {

// Negative unless it is the name of a checkpoint's metadata.
int64_t CheckpointIdOf(std::string_view name) {
  return name.starts_with(kMetadataPrefix) ? ToInteger(name.substr(kMetadataPrefix.size())).value_or(-1) : -1;
}

// Empty if `path` is neither a checkpoint's metadata nor a directory of such.
std::string FindCheckpoint(FileSystem& files, const std::string& path) {
  const StatusOr<FileInfo> info = files.Stat(path);
  if (info.ok() && !info->is_directory) return CheckpointIdOf(path.substr(path.rfind('/') + 1)) >= 0 ? path : "";
  const std::vector<FileInfo> listed = files.List(path).value_or(std::vector<FileInfo>());
  const auto newest =
      std::ranges::max_element(listed, {}, [](const FileInfo& file) { return CheckpointIdOf(file.name); });
  return newest == listed.end() || CheckpointIdOf(newest->name) < 0 ? "" : path + "/" + newest->name;
}

// The checkpoint directory of the one job in a state directory. Any other path stays as it is.
StatusOr<std::string> LookIntoStateDirectory(FileSystem& files, const std::string& path) {
  const std::string checkpoints = path + "/coordinator/checkpoints";
  std::vector<std::string> jobs;
  for (const FileInfo& job : files.List(checkpoints).value_or(std::vector<FileInfo>()))
    jobs.push_back(checkpoints + "/" + job.name);
  if (jobs.size() > 1) return InvalidArgument("'{}' holds several jobs; name one of {}", path, JoinText(jobs, ", "));
  return jobs.empty() ? path : jobs.front();
}

}  // namespace

StatusOr<std::optional<StoredSavepoint>> ReadKeptCheckpoint(FileSystem& files, std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  WEIR_ASSIGN_OR_RETURN(const std::string place, LookIntoStateDirectory(files, path));
  const std::string file = FindCheckpoint(files, place);
  if (file.empty()) return std::nullopt;
  StoredSavepoint kept{.directory = file.substr(0, file.rfind('/'))};
  v1::CheckpointMetadata& checkpoint = *kept.contents.mutable_checkpoint();
  WEIR_RETURN_IF_ERROR(ReadStoredFile(files, file, kCheckpointFormat, checkpoint));
  kept.contents.mutable_graph()->Swap(checkpoint.mutable_graph());
  checkpoint.clear_graph();
  WEIR_RETURN_IF_ERROR(CheckFileNames(kept));
  return kept;
}

}  // namespace weir
