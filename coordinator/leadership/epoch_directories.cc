#include "coordinator/leadership/epoch_directories.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "common/base/executor.h"
#include "common/base/log.h"
#include "common/base/strings.h"
#include "common/checkpoint/stored_file.h"
#include "common/storage/local_file_system.h"
#include "weir/v1/job_record.pb.h"

namespace weir {
namespace {

// It is written once all records are there, and holds no message.
constexpr std::string_view kWholeMark = "whole";
constexpr StoredFormat kWholeMarkFormat{"epoch mark", "WEIREPOC", 1};

std::string EpochDirectory(const std::string& home, uint64_t epoch) {
  return epoch == 0 ? home + "/jobs" : fmt::format("{}/epochs/{}", home, epoch);
}

StatusOr<std::vector<FileInfo>> ListIfThere(FileSystem& files, const std::string& directory) {
  StatusOr<std::vector<FileInfo>> listed = files.List(directory);
  return absl::IsNotFound(listed.status()) ? std::vector<FileInfo>() : std::move(listed);
}

// Newest first, and ending with 0.
StatusOr<std::vector<uint64_t>> StoredEpochs(FileSystem& files, const std::string& home) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> listed, ListIfThere(files, home + "/epochs"));
  std::vector<uint64_t> epochs{0};
  for (const FileInfo& entry : listed) {
    if (const int64_t epoch = ToInteger(entry.name).value_or(0); epoch > 0) epochs.push_back(epoch);
  }
  std::ranges::sort(epochs, std::greater());
  return epochs;
}

StatusOr<std::string> NewestWhole(FileSystem& files, const std::string& home, std::span<const uint64_t> epochs) {
  for (const uint64_t epoch : epochs.first(epochs.size() - 1)) {
    std::string directory = EpochDirectory(home, epoch);
    const std::string mark = fmt::format("{}/{}", directory, kWholeMark);
    const Status found = files.Stat(mark).status();
    if (absl::IsNotFound(found)) continue;
    WEIR_RETURN_IF_ERROR(found);
    v1::JobRecord nothing;
    WEIR_RETURN_IF_ERROR(ReadStoredFile(files, mark, kWholeMarkFormat, nothing));
    return directory;
  }
  return EpochDirectory(home, 0);
}

Status CopyRecord(FileSystem& files, const std::string& from, const std::string& to) {
  v1::JobRecord record;
  const Status read = ReadStoredFile(files, from, kJobFormat, record);
  if (read.ok()) return WriteStoredFile(files, to, kJobFormat, record);
  // The leader before was still forgetting a job that had ended.
  if (absl::IsNotFound(files.Stat(from).status())) return OkStatus();
  return IsPermanent(read) ? DataLoss("{}; remove the file to go on without its job", Message(read)) : read;
}

// Side by side, as each takes several round trips, and no job runs meanwhile.
Status CopyRecords(FileSystem& files, const std::string& from, const std::string& to) {
  constexpr size_t kMostCopiers = 16;
  WEIR_ASSIGN_OR_RETURN(std::vector<FileInfo> records, ListIfThere(files, from));
  std::erase_if(records, [](const FileInfo& file) { return !file.name.ends_with(".job"); });
  std::vector<Status> outcomes(records.size());
  Executor copiers;
  for (size_t i = 0; i < records.size(); ++i) {
    const std::string lane = std::to_string(i % kMostCopiers);
    copiers.Post(lane,
                 [&, i] { outcomes[i] = CopyRecord(files, from + "/" + records[i].name, to + "/" + records[i].name); });
  }
  copiers.Drain();
  for (const Status& outcome : outcomes) WEIR_RETURN_IF_ERROR(outcome);
  return OkStatus();
}

}  // namespace

StatusOr<uint64_t> HighestStoredEpoch(FileSystem& files, const std::string& home) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<uint64_t> epochs, StoredEpochs(files, home));
  return epochs[0];
}

StatusOr<std::string> InheritJobs(FileSystem& files, const std::string& home, uint64_t epoch) {
  KeepPrivate(home + "/epochs");
  WEIR_ASSIGN_OR_RETURN(const std::vector<uint64_t> epochs, StoredEpochs(files, home));
  if (epochs[0] >= epoch) {
    return FailedPrecondition("'{}' is of a leader that this etcd did not elect; give each cluster its own id",
                              EpochDirectory(home, epochs[0]));
  }
  WEIR_ASSIGN_OR_RETURN(const std::string from, NewestWhole(files, home, epochs));
  std::string own = EpochDirectory(home, epoch);
  Status copied = files.MakeDirectory(own);
  if (copied.ok()) copied = CopyRecords(files, from, own);
  if (!copied.ok()) {
    files.Remove(own).IgnoreError();
    return copied;
  }
  WEIR_RETURN_IF_ERROR(
      WriteStoredFile(files, fmt::format("{}/{}", own, kWholeMark), kWholeMarkFormat, v1::JobRecord()));
  for (const uint64_t old : epochs) {
    if (const Status removed = files.Remove(EpochDirectory(home, old)); !removed.ok())
      LogWarning("cannot clean up after an earlier leader: {}", Message(removed));
  }
  return own;
}

}  // namespace weir
