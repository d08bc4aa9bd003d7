#include "connectors/filesystem/write/file_publisher.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "common/base/strings.h"
#include "common/connector/at_once.h"
#include "connectors/filesystem/write/stored_forms.h"

namespace weir {
namespace {

Status CopyFileStart(FileSystem& files, const std::string& from, const std::string& to, uint64_t size) {
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> source, files.OpenForRead(from));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> target, files.Create(to));
  std::string block;
  for (uint64_t offset = 0; offset < size; offset += block.size()) {
    block.resize(std::min<uint64_t>(size - offset, 1 << 20));
    WEIR_ASSIGN_OR_RETURN(const size_t count, source->ReadAt(offset, block));
    if (count < block.size()) return DataLoss("the uncommitted output file '{}' is cut short", from);
    WEIR_RETURN_IF_ERROR(target->Append(block));
  }
  return target->Close();
}

template <typename Files>
uint64_t LastCheckpointOf(const Files& files) {
  return std::ranges::max_element(files, {}, &v1::StagedFile::checkpoint)->checkpoint();
}

}  // namespace

Status FilePublisher::Commit(const v1::FileSinkItem& item) {
  std::vector<v1::StagedFile> closed;
  std::ranges::remove_copy_if(item.files(), std::back_inserter(closed), &v1::StagedFile::open);
  if (closed.empty()) return OkStatus();
  WEIR_RETURN_IF_ERROR(ForEachAtOnce(
      closed.size(), [&](size_t index) { return IsPending(closed[index], /*may_be_moved=*/false).status(); }));
  WEIR_RETURN_IF_ERROR(WriteReceipt(item.writer(), LastCheckpointOf(closed)));
  return Publish(closed);
}

Status FilePublisher::Recover(const v1::FileSinkItem& item) {
  if (item.files().empty()) return OkStatus();
  const bool has_receipts = !item.writer().empty();
  const uint64_t checkpoint = LastCheckpointOf(item.files());
  const std::string recovery = fmt::format("{}-restored-{}", item.writer(), checkpoint);
  WEIR_ASSIGN_OR_RETURN(const uint64_t committed, has_receipts ? ReadReceipt(item.writer()) : UINT64_MAX);
  WEIR_ASSIGN_OR_RETURN(const uint64_t recovered, has_receipts ? ReadReceipt(recovery) : uint64_t{0});
  const bool was_recovered = recovered != 0;

  std::vector<v1::StagedFile> pending;
  for (const v1::StagedFile& file : item.files()) {
    // A hidden file may outlive its commit, and readers must not see it written twice.
    WEIR_ASSIGN_OR_RETURN(const bool is_published, IsPublished(file));
    if (is_published) continue;
    v1::StagedFile closed = file;
    closed.set_open(false);
    if (file.open()) closed.set_hidden_name(".cut" + file.hidden_name());
    // Only a later checkpoint can have committed a file that was open.
    const bool was_committed = file.open() ? committed > file.checkpoint() : committed >= file.checkpoint();
    WEIR_ASSIGN_OR_RETURN(const bool is_pending,
                          IsPending(was_recovered ? closed : file, was_recovered || was_committed));
    if (!is_pending) continue;
    if (file.open() && !was_recovered) WEIR_RETURN_IF_ERROR(CutOff(file, closed));
    pending.push_back(std::move(closed));
  }
  if (has_receipts && !was_recovered) WEIR_RETURN_IF_ERROR(WriteReceipt(recovery, checkpoint));
  return Publish(pending);
}

StatusOr<uint64_t> FilePublisher::ReadReceipt(const std::string& name) const {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(receipts_));
  const std::string path = fmt::format("{}/{}", receipts_, name);
  const StatusOr<std::string> bytes = files->ReadAll(path);
  if (absl::IsNotFound(bytes.status())) return 0;
  WEIR_RETURN_IF_ERROR(bytes.status());
  const StatusOr<v1::FileCommitReceipt> receipt = kFileCommitReceipt.Decode(*bytes);
  if (!receipt.ok()) return Annotate(receipt.status(), fmt::format("'{}'", path));
  return receipt->checkpoint();
}

Status FilePublisher::WriteReceipt(const std::string& name, uint64_t checkpoint) {
  WEIR_ASSIGN_OR_RETURN(FileSystem* const files, FileSystem::For(receipts_));
  if (!has_receipts_) WEIR_RETURN_IF_ERROR(files->MakeDirectory(receipts_));
  has_receipts_ = true;
  v1::FileCommitReceipt receipt;
  receipt.set_checkpoint(checkpoint);
  return files->WriteAtomically(fmt::format("{}/{}", receipts_, name), kFileCommitReceipt.Encode(receipt));
}

std::string FilePublisher::TargetOf(const v1::StagedFile& file) const {
  return staging_.PathOf(file.partition()) + "/" + file.name();
}

StatusOr<bool> FilePublisher::IsPublished(const v1::StagedFile& file) const {
  Status found = files_.Stat(TargetOf(file)).status();
  if (found.ok() || absl::IsNotFound(found)) return found.ok();
  return found;
}

StatusOr<bool> FilePublisher::IsPending(const v1::StagedFile& file, bool may_be_moved) const {
  const std::string source = staging_.PathOf(file.hidden_name());
  const StatusOr<FileInfo> info = files_.Stat(source);
  if (info.ok() && !file.open() && info->size != file.size()) {
    return DataLoss("the uncommitted output file '{}' has {} bytes, but {} were written", source, info->size,
                    file.size());
  }
  if (info.ok()) return true;
  if (!absl::IsNotFound(info.status())) return info.status();
  if (may_be_moved) return false;
  WEIR_ASSIGN_OR_RETURN(const bool is_published, IsPublished(file));
  if (is_published) return false;
  return DataLoss("the output file '{}' is gone, and was not committed as '{}'; put either back", source,
                  TargetOf(file));
}

// Its old writer may still be appending, so it is copied and not cut.
Status FilePublisher::CutOff(const v1::StagedFile& open, const v1::StagedFile& closed) const {
  const std::string copy = staging_.PathOf(staging_.HiddenName("copy-" + RandomHex(16)));
  WEIR_RETURN_IF_ERROR(CopyFileStart(files_, staging_.PathOf(open.hidden_name()), copy, open.size()));
  return files_.Rename(copy, staging_.PathOf(closed.hidden_name()));
}

Status FilePublisher::Publish(std::span<const v1::StagedFile> files) const {
  // Within a partition they appear in their order.
  std::map<std::string_view, std::vector<const v1::StagedFile*>> by_partition;
  for (const v1::StagedFile& file : files) by_partition[file.partition()].push_back(&file);
  const std::vector partitions(by_partition.begin(), by_partition.end());
  return ForEachAtOnce(partitions.size(), [&](size_t index) -> Status {
    for (const v1::StagedFile* file : partitions[index].second) WEIR_RETURN_IF_ERROR(PublishOne(*file));
    return OkStatus();
  });
}

Status FilePublisher::PublishOne(const v1::StagedFile& file) const {
  if (!files_.is_object_store()) WEIR_RETURN_IF_ERROR(files_.MakeDirectory(staging_.PathOf(file.partition())));
  const std::string source = staging_.PathOf(file.hidden_name());
  Status renamed = files_.Rename(source, TargetOf(file));
  if (!absl::IsNotFound(renamed)) return renamed;
  // Either another attempt has published it, or a loader has just taken the directory away.
  return absl::IsNotFound(files_.Stat(source).status()) ? OkStatus() : Unavailable("{}", Message(renamed));
}

}  // namespace weir
