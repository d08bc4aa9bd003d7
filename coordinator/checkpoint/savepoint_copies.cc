#include "coordinator/checkpoint/savepoint_copies.h"

#include <xxhash.h>

#include <algorithm>
#include <memory>

namespace weir {
namespace {

constexpr uint64_t kCopyBlockBytes = uint64_t{4} << 20;

std::string StatePath(const StatePlace& place, const std::string& name) { return place.directory + "/state/" + name; }

Status CheckSize(const StatePlace& place, const v1::StateFile& file) {
  const std::string path = StatePath(place, file.stored_name());
  const StatusOr<FileInfo> info = place.files.Stat(path);
  if (absl::IsNotFound(info.status())) return DataLoss("the state file '{}' is missing", path);
  WEIR_RETURN_IF_ERROR(info.status());
  if (info->size == file.size()) return OkStatus();
  return DataLoss("the state file '{}' is damaged: it has {} bytes, not {}", path, info->size, file.size());
}

Status CopyStateFile(const StatePlace& from, const v1::StateFile& file, const StatePlace& to,
                     const std::string& new_name) {
  WEIR_RETURN_IF_ERROR(CheckSize(from, file));
  const std::string path = StatePath(from, file.stored_name());
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> source, from.files.OpenForRead(path));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> copy, to.files.Create(StatePath(to, new_name)));
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  std::string block;
  for (uint64_t offset = 0; offset < file.size(); offset += block.size()) {
    block.resize(std::min(file.size() - offset, kCopyBlockBytes));
    WEIR_ASSIGN_OR_RETURN(const size_t count, source->ReadAt(offset, block));
    XXH3_64bits_update(hash.get(), block.data(), count);
    WEIR_RETURN_IF_ERROR(copy->Append({block.data(), count}));
  }
  if (XXH3_64bits_digest(hash.get()) != file.checksum()) {
    return DataLoss("the state file '{}' is damaged: its checksum is wrong", path);
  }
  return copy->Close();
}

Status CopyAndSeal(const StatePlace& job, const StatePlace& to, v1::Savepoint savepoint) {
  WEIR_RETURN_IF_ERROR(to.files.MakeDirectory(to.directory + "/state"));
  for (const v1::SubtaskState& state : savepoint.checkpoint().states()) {
    for (const v1::StateFile& file : state.files()) {
      WEIR_RETURN_IF_ERROR(CopyStateFile(job, file, to, file.stored_name()));
    }
  }
  savepoint.set_weir_version(WEIR_VERSION);
  return SealSavepoint(to.files, {to.directory, std::move(savepoint)});
}

}  // namespace

Status ExportSavepoint(const StatePlace& job, const StatePlace& to, v1::Savepoint savepoint) {
  const Status written = CopyAndSeal(job, to, std::move(savepoint));
  if (!written.ok()) to.files.Remove(to.directory).IgnoreError();
  return Annotate(written, "the savepoint cannot be written");
}

Status CheckSavepointFiles(FileSystem& files, const StoredSavepoint& savepoint) {
  for (const v1::SubtaskState& state : savepoint.contents.checkpoint().states()) {
    for (const v1::StateFile& file : state.files()) WEIR_RETURN_IF_ERROR(CheckSize({files, savepoint.directory}, file));
  }
  return OkStatus();
}

Status ImportStateFiles(const StatePlace& savepoint, const StatePlace& job, v1::CheckpointMetadata& checkpoint) {
  for (v1::SubtaskState& state : *checkpoint.mutable_states()) {
    for (v1::StateFile& file : *state.mutable_files()) {
      const std::string& old_name = file.stored_name();
      // Without a dash, npos + 1 keeps the whole name.
      std::string name = fmt::format("{}-{}", checkpoint.id(), old_name.substr(old_name.find('-') + 1));
      WEIR_RETURN_IF_ERROR(CopyStateFile(savepoint, file, job, name));
      file.set_stored_name(std::move(name));
    }
  }
  return OkStatus();
}

}  // namespace weir
