#include "connectors/filesystem/write/staging_area.h"

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "connectors/filesystem/read/byte_stream.h"

namespace weir {
namespace {

constexpr size_t kTimeDigits = 13;
constexpr size_t kRandomDigits = 12;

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

bool IsOwnFileName(std::string_view path) {
  const std::vector<std::string_view> parts = SplitText(WithoutPacking(path.substr(path.rfind('/') + 1)), '-');
  return parts.size() == 5 && parts[0] == "part" && parts[1].size() == kTimeDigits &&
         parts[2].size() == kRandomDigits && ToInteger(parts[1]) && ToInteger(parts[3]) && ToInteger(parts[4]);
}

StagingArea::StagingArea(std::shared_ptr<const FileTable> table, const WriteRequest& request)
    : table_(std::move(table)),
      owner_(fmt::format(".inprogress.{:016x}.", HashBytes(request.job_id + '\0' + request.operator_uid))),
      attempt_(request.attempt),
      writer_(fmt::format("part-{:0{}}-{}-{}", WallMillis(), kTimeDigits, RandomHex(kRandomDigits), request.subtask)),
      receipts_(request.checkpoint_dir) {}

StagedFile StagingArea::NewFile(std::string partition) {
  // Padded, so that a reader which goes by name meets a writer's files in order, and after those of earlier writers.
  std::string name = fmt::format("{}-{:06}", writer_, next_number_++);
  return {.hidden_name = HiddenName(name), .partition = std::move(partition), .name = std::move(name)};
}

std::string StagingArea::HiddenName(std::string_view stem) const {
  return fmt::format(".{}{}{}", stem, owner_, attempt_);
}

std::string StagingArea::PathOf(std::string_view relative) const {
  return relative.empty() ? table_->path : fmt::format("{}/{}", table_->path, relative);
}

std::string StagingArea::TargetOf(const StagedFile& file) const { return PathOf(file.partition) + "/" + file.name; }

Status StagingArea::Commit(std::span<const StagedFile> files, uint64_t checkpoint) {
  if (files.empty()) return OkStatus();
  for (const StagedFile& file : files) WEIR_RETURN_IF_ERROR(IsPending(file, /*may_be_moved=*/false).status());
  WEIR_RETURN_IF_ERROR(receipts_.Write(writer_, checkpoint));
  return Publish(files);
}

Status StagingArea::Recover(std::span<const StagedFile> files, const std::string& writer) {
  if (files.empty()) return OkStatus();
  const uint64_t checkpoint = std::ranges::max(files, {}, &StagedFile::checkpoint).checkpoint;
  const std::string recovery = fmt::format("{}-restored-{}", writer, checkpoint);
  uint64_t committed = UINT64_MAX;
  uint64_t recovered = 0;
  if (!writer.empty()) {
    WEIR_ASSIGN_OR_RETURN(committed, receipts_.Read(writer));
    WEIR_ASSIGN_OR_RETURN(recovered, receipts_.Read(recovery));
  }
  std::vector<StagedFile> pending;
  for (const StagedFile& file : files) {
    // A hidden file may outlive its commit, and readers must not see it written twice.
    Status published = table_->files->Stat(TargetOf(file)).status();
    if (published.ok()) continue;
    if (!absl::IsNotFound(published)) return published;
    StagedFile closed = file;
    closed.open = false;
    if (file.open) closed.hidden_name = ".cut" + file.hidden_name;
    const bool may_be_moved = recovered != 0 || committed >= file.checkpoint + (file.open ? 1 : 0);
    WEIR_ASSIGN_OR_RETURN(const bool is_pending, IsPending(recovered != 0 ? closed : file, may_be_moved));
    if (!is_pending) continue;
    if (file.open && recovered == 0) WEIR_RETURN_IF_ERROR(CutOff(file, closed));
    pending.push_back(std::move(closed));
  }
  if (!writer.empty() && recovered == 0) WEIR_RETURN_IF_ERROR(receipts_.Write(recovery, checkpoint));
  return Publish(pending);
}

StatusOr<bool> StagingArea::IsPending(const StagedFile& file, bool may_be_moved) const {
  const std::string source = PathOf(file.hidden_name);
  const StatusOr<FileInfo> info = table_->files->Stat(source);
  if (info.ok() && !file.open && info->size != file.size)
    return DataLoss("the uncommitted output file '{}' has {} bytes, but {} were written", source, info->size,
                    file.size);
  if (info.ok()) return true;
  if (!absl::IsNotFound(info.status())) return info.status();
  if (may_be_moved) return false;
  Status published = table_->files->Stat(TargetOf(file)).status();
  if (published.ok()) return false;
  if (!absl::IsNotFound(published)) return published;
  return DataLoss("the output file '{}' is gone, and was not committed as '{}'; put either back", source,
                  TargetOf(file));
}

// Its old writer may still be appending, so it is copied and not cut.
Status StagingArea::CutOff(const StagedFile& open, const StagedFile& closed) {
  const std::string copy = PathOf(NewFile("").hidden_name);
  WEIR_RETURN_IF_ERROR(CopyFileStart(*table_->files, PathOf(open.hidden_name), copy, open.size));
  return table_->files->Rename(copy, PathOf(closed.hidden_name));
}

Status StagingArea::Publish(std::span<const StagedFile> files) const {
  FileSystem& store = *table_->files;
  for (const StagedFile& file : files) {
    if (!store.is_object_store()) WEIR_RETURN_IF_ERROR(store.MakeDirectory(PathOf(file.partition)));
    Status renamed = store.Rename(PathOf(file.hidden_name), TargetOf(file));
    if (renamed.ok()) continue;
    if (!absl::IsNotFound(renamed)) return renamed;
    // Either another has published it, or a loader has just taken the directory away.
    if (!absl::IsNotFound(store.Stat(PathOf(file.hidden_name)).status())) return Unavailable("{}", Message(renamed));
  }
  return OkStatus();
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
