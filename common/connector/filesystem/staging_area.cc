#include "common/connector/filesystem/staging_area.h"

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/strings.h"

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

}  // namespace

StagingArea::StagingArea(std::shared_ptr<const FileTable> table, const WriteRequest& request)
    : table_(std::move(table)),
      owner_(fmt::format(".inprogress.{:016x}.", HashBytes(request.job_id + '\0' + request.operator_uid))),
      attempt_(request.attempt),
      name_prefix_(fmt::format("part-{}-{}-", RandomHex(20), request.subtask)) {}

StagedFile StagingArea::NewFile(std::string partition) {
  // Padded, so that a reader which goes by name meets a writer's files in order.
  std::string name = fmt::format("{}{:06}", name_prefix_, next_number_++);
  return {.hidden_name = HiddenName(name), .partition = std::move(partition), .name = std::move(name)};
}

std::string StagingArea::HiddenName(std::string_view stem) const {
  return fmt::format(".{}{}{}", stem, owner_, attempt_);
}

std::string StagingArea::PathOf(std::string_view relative) const {
  return relative.empty() ? table_->path : fmt::format("{}/{}", table_->path, relative);
}

std::string StagingArea::TargetOf(const StagedFile& file) const { return PathOf(file.partition) + "/" + file.name; }

Status StagingArea::CommitUnlessDone(const StagedFile& file) {
  Status committed = table_->files->Stat(TargetOf(file)).status();
  return absl::IsNotFound(committed) ? Commit(file) : committed;
}

Status StagingArea::Commit(const StagedFile& file) {
  const std::string target = TargetOf(file);
  Status published = Publish(file, target);
  if (!absl::IsNotFound(published)) return published;
  Status committed = table_->files->Stat(target).status();
  if (!absl::IsNotFound(committed)) return committed;
  return DataLoss("the output file '{}' is gone, and was not committed as '{}'; put either back",
                  PathOf(file.hidden_name), target);
}

Status StagingArea::Publish(const StagedFile& file, const std::string& target) {
  FileSystem& files = *table_->files;
  std::string source = PathOf(file.hidden_name);
  WEIR_ASSIGN_OR_RETURN(const FileInfo info, files.Stat(source));
  if (file.open) {
    // Its old writer may still be appending, so it is copied and not cut.
    std::string copy = PathOf(NewFile("").hidden_name);
    WEIR_RETURN_IF_ERROR(CopyFileStart(files, source, copy, file.size));
    source = std::move(copy);
  } else if (info.size != file.size) {
    return DataLoss("the uncommitted output file '{}' has {} bytes, but {} were written", source, info.size, file.size);
  }
  if (!files.is_object_store()) WEIR_RETURN_IF_ERROR(files.MakeDirectory(PathOf(file.partition)));
  return files.Rename(source, target);
}

Status StagingArea::RemoveLeftovers() const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> entries, table_->files->List(table_->path));
  for (const FileInfo& entry : entries) {
    const size_t owner = entry.name.find(owner_);
    if (!entry.name.starts_with('.') || owner == std::string::npos) continue;
    const std::optional<int64_t> attempt = ToInteger(std::string_view(entry.name).substr(owner + owner_.size()));
    if (attempt && *attempt < attempt_) WEIR_RETURN_IF_ERROR(table_->files->Remove(PathOf(entry.name)));
  }
  return OkStatus();
}

}  // namespace weir
