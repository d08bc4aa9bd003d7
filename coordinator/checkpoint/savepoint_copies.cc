#include "coordinator/checkpoint/savepoint_copies.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "common/base/cancel.h"
#include "common/base/work_pool.h"
#include "common/checkpoint/state_bytes.h"
#include "coordinator/checkpoint/checkpoint_store.h"

namespace weir {
namespace {

// So much of a savepoint is copied and checked before a job starts from it, even where it could be shared.
constexpr uint64_t kCopiedUpFrontBytes = uint64_t{32} << 20;
// What a file's name keeps of its name in a savepoint, so that it does not grow from job to job without end.
constexpr size_t kKeptNameBytes = 64;

std::string StatePath(const StatePlace& place, const std::string& name) { return place.directory + "/state/" + name; }

WorkPool PoolFor(const StatePlace& from, const StatePlace& to) {
  return WorkPool(std::max(FilesAtOnce(from.files), FilesAtOnce(to.files)));
}

Status CheckSize(const StatePlace& place, const v1::StateFile& file) {
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  const std::string path = StatePath(place, file.stored_name());
  const StatusOr<FileInfo> info = place.files.Stat(path);
  if (absl::IsNotFound(info.status())) return DataLoss("the state file '{}' is missing", path);
  WEIR_RETURN_IF_ERROR(info.status());
  if (info->size == file.size()) return OkStatus();
  return DamagedStateFile(path, fmt::format("it has {} bytes, not {}", info->size, file.size()));
}

Status CopyStateFile(const StatePlace& from, const v1::StateFile& file, const StatePlace& to,
                     const std::string& new_name) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> copy, to.files.Create(StatePath(to, new_name)));
  WEIR_RETURN_IF_ERROR(ReadStateFile(from.files, StatePath(from, file.stored_name()), file,
                                     [&](std::string_view bytes) { return copy->Append(bytes); }));
  return copy->Close();
}

Status ShareOrCopy(const StatePlace& from, const v1::StateFile& file, const StatePlace& to,
                   const std::string& new_name) {
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  if (&from.files == &to.files) {
    if (to.files.Share(StatePath(from, file.stored_name()), StatePath(to, new_name)).ok()) return OkStatus();
    // If it left a link, the copy would write through that into the original.
    WEIR_RETURN_IF_ERROR(to.files.Remove(StatePath(to, new_name)));
  }
  return CopyStateFile(from, file, to, new_name);
}

Status CopyAndSeal(const StatePlace& job, const StatePlace& to, v1::Savepoint savepoint) {
  WEIR_RETURN_IF_ERROR(to.files.MakeDirectory(to.directory + "/state"));
  const std::vector<const v1::StateFile*> files = DistinctFiles(savepoint.checkpoint());
  WEIR_RETURN_IF_ERROR(PoolFor(job, to).ForEach(
      files.size(), [&](size_t i) { return CopyStateFile(job, *files[i], to, files[i]->stored_name()); }));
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
  const StatePlace place{files, savepoint.directory};
  const std::vector<const v1::StateFile*> named = DistinctFiles(savepoint.contents.checkpoint());
  return PoolFor(place, place).ForEach(named.size(), [&](size_t i) { return CheckSize(place, *named[i]); });
}

Status ImportStateFiles(const StatePlace& savepoint, const StatePlace& job, v1::CheckpointMetadata& checkpoint) {
  const auto new_name = [id = checkpoint.id()](const v1::StateFile& file) {
    const std::string& name = file.stored_name();
    return fmt::format("{}-{}", id, name.substr(name.size() - std::min(name.size(), kKeptNameBytes)));
  };
  std::vector<const v1::StateFile*> files = DistinctFiles(checkpoint);
  std::ranges::sort(files, {}, &v1::StateFile::size);
  size_t copied = 0;
  for (uint64_t room = kCopiedUpFrontBytes; copied < files.size() && files[copied]->size() <= room; ++copied)
    room -= files[copied]->size();
  WEIR_RETURN_IF_ERROR(PoolFor(savepoint, job).ForEach(files.size(), [&](size_t i) {
    return (i < copied ? CopyStateFile : ShareOrCopy)(savepoint, *files[i], job, new_name(*files[i]));
  }));
  for (v1::SubtaskState& state : *checkpoint.mutable_states()) {
    for (v1::StateFile& file : *state.mutable_files()) file.set_stored_name(new_name(file));
    if (state.has_in_flight()) state.mutable_in_flight()->set_stored_name(new_name(state.in_flight()));
  }
  return OkStatus();
}

}  // namespace weir
