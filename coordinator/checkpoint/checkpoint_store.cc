#include "coordinator/checkpoint/checkpoint_store.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/base/strings.h"
#include "common/base/work_pool.h"
#include "common/checkpoint/stored_file.h"

namespace weir {
namespace {

// Whether `name` begins with an id that is at most `newest`.
bool HasIdUpTo(std::string_view name, uint64_t newest) {
  const std::optional<int64_t> id = ToInteger(name.substr(0, name.find('-')));
  return id && std::cmp_less_equal(*id, newest);
}

}  // namespace

std::vector<v1::StateFile> FilesOf(const v1::SubtaskState& state) {
  std::vector<v1::StateFile> files(state.files().begin(), state.files().end());
  if (state.has_in_flight()) files.push_back(state.in_flight());
  return files;
}

CheckpointStore::CheckpointStore(FileSystem& files, std::string directory, std::string job_id)
    : files_(files),
      directory_(std::move(directory)),
      state_directory_(directory_ + "/state"),
      job_id_(std::move(job_id)) {}

std::string CheckpointStore::PathOf(uint64_t id) const {
  return fmt::format("{}/{}{}", directory_, kMetadataPrefix, id);
}

Status CheckpointStore::MakeDirectories() { return files_.MakeDirectory(state_directory_); }

Status CheckpointStore::Write(const v1::CheckpointMetadata& metadata) {
  return WriteStoredFile(files_, PathOf(metadata.id()), kCheckpointFormat, metadata);
}

StatusOr<v1::CheckpointMetadata> CheckpointStore::Read(uint64_t id) {
  v1::CheckpointMetadata metadata;
  WEIR_RETURN_IF_ERROR(ReadStoredFile(files_, PathOf(id), kCheckpointFormat, metadata));
  if (metadata.id() != id || metadata.job_id() != job_id_) {
    return DataLoss("the checkpoint file '{}' was replaced: it holds checkpoint {} of job {}", PathOf(id),
                    metadata.id(), metadata.job_id());
  }
  return metadata;
}

StatusOr<v1::CheckpointMetadata> CheckpointStore::Load(uint64_t id) {
  WEIR_ASSIGN_OR_RETURN(v1::CheckpointMetadata metadata, Read(id));
  const StatusOr<std::vector<FileInfo>> listed = files_.List(state_directory_);
  if (!listed.ok() && !absl::IsNotFound(listed.status())) return listed.status();
  std::map<std::string_view, uint64_t> sizes;
  if (listed.ok()) {
    for (const FileInfo& file : *listed) sizes[file.name] = file.size;
  }
  // A worker with a local copy would not notice, and would go on sharing the file with new checkpoints.
  for (const v1::SubtaskState& state : metadata.states()) {
    for (const v1::StateFile& file : FilesOf(state)) {
      const auto found = sizes.find(file.stored_name());
      if (found != sizes.end() && found->second == file.size()) continue;
      return DataLoss("the state file '{}/{}' of checkpoint {} is {}", state_directory_, file.stored_name(), id,
                      found == sizes.end()
                          ? "missing"
                          : fmt::format("damaged: it has {} bytes, not {}", found->second, file.size()));
    }
  }
  return metadata;
}

Status CheckpointStore::Sweep(std::span<const uint64_t> retained) {
  std::set<std::string> needed;
  for (const uint64_t id : retained) {
    WEIR_ASSIGN_OR_RETURN(const v1::CheckpointMetadata metadata, Read(id));
    needed.insert(PathOf(id));
    for (const v1::SubtaskState& state : metadata.states()) {
      for (const v1::StateFile& file : FilesOf(state)) needed.insert(state_directory_ + "/" + file.stored_name());
    }
  }
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> metadata_files, files_.List(directory_));
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> state_files, files_.List(state_directory_));

  std::vector<std::string> garbage;
  const auto remove_unless_needed = [&](std::string path) {
    if (!needed.contains(path)) garbage.push_back(std::move(path));
  };
  for (const FileInfo& file : metadata_files) {
    const std::string_view name = file.name;
    // A draft is what a coordinator left that died while writing.
    const bool is_draft = name.starts_with('.') && name.ends_with(".tmp");
    if (is_draft ||
        (name.starts_with(kMetadataPrefix) && HasIdUpTo(name.substr(kMetadataPrefix.size()), retained.back()))) {
      remove_unless_needed(directory_ + "/" + file.name);
    }
  }
  for (const FileInfo& file : state_files) {
    if (HasIdUpTo(file.name, retained.back())) remove_unless_needed(state_directory_ + "/" + file.name);
  }
  // A file that cannot be deleted does not keep the others.
  std::vector<Status> removals(garbage.size());
  Status status = WorkPool(FilesAtOnce(files_)).ForEach(garbage.size(), [&](size_t i) {
    removals[i] = files_.Remove(garbage[i]);
    return OkStatus();
  });
  for (const Status& removal : removals) status.Update(removal);
  return status;
}

}  // namespace weir
