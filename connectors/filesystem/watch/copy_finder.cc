#include "connectors/filesystem/watch/copy_finder.h"

#include "connectors/filesystem/read/content_mark.h"
#include "connectors/filesystem/read/file_names.h"
#include "connectors/filesystem/watch/file_ending.h"

namespace weir {
namespace {

StatusOr<ContentHasher> HashUpTo(const FileTable& table, const std::string& path, uint64_t end) {
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<ReadableFile> file, table.files->OpenForRead(path));
  WEIR_ASSIGN_OR_RETURN(const auto stream, OpenByteStream(file, path, table.format->charset()));
  return ContentHasher::Over(*stream, 0, end);
}

// Most files that differ do so early.
StatusOr<bool> IsStartOf(const FileTable& table, const std::string& copy, const std::string& original) {
  for (const uint64_t end : {uint64_t{1} << 16, UINT64_MAX}) {
    WEIR_ASSIGN_OR_RETURN(const ContentHasher own, HashUpTo(table, copy, end));
    WEIR_ASSIGN_OR_RETURN(const ContentHasher other, HashUpTo(table, original, own.end()));
    if (own.mark() != other.mark()) return false;
  }
  return true;
}

}  // namespace

Status CopyFinder::DropCopies(std::vector<FileSplit>& files, const std::map<std::string, FileStamp>& listed) {
  std::map<std::string, Verdict> verdicts;
  for (const FileSplit& file : files) {
    WEIR_ASSIGN_OR_RETURN(verdicts[file.path], Judge(file, listed));
  }
  verdicts_ = std::move(verdicts);
  std::erase_if(files, [&](const FileSplit& file) { return !verdicts_.at(file.path).original.empty(); });
  return OkStatus();
}

bool CopyFinder::WasCopy(const FileSplit& file, const std::string& original) const {
  const auto known = verdicts_.find(file.path);
  return known != verdicts_.end() && known->second.stamp.identity == file.stamp.identity &&
         known->second.original == original;
}

StatusOr<CopyFinder::Verdict> CopyFinder::Judge(const FileSplit& file,
                                                const std::map<std::string, FileStamp>& listed) const {
  // A table that is compared as a whole would lose the rows of a true file for that time.
  const bool may_be_rotating = table_.watch->on_change != OnChange::kDiff && !IsLongStill(file.stamp);
  const auto known = verdicts_.find(file.path);
  for (const std::string_view name : EarlierNames(file.path)) {
    if (name != WithoutPacking(file.path) && !may_be_rotating) break;
    const auto original = listed.find(std::string(name));
    if (original == listed.end()) continue;
    if (known != verdicts_.end() && known->second.stamp == file.stamp && known->second.original == name &&
        original->second.size >= known->second.original_size) {
      return known->second;
    }
    const StatusOr<bool> is_copy = IsStartOf(table_, file.path, original->first);
    // The next listing tells what has become of the two.
    if (absl::IsNotFound(is_copy.status())) return Verdict{{}, original->first};
    WEIR_RETURN_IF_ERROR(is_copy.status());
    if (*is_copy) return Verdict{file.stamp, original->first, original->second.size};
    // The original may have been truncated or replaced since it was listed.
    const StatusOr<FileInfo> now = table_.files->Stat(original->first);
    if (may_be_rotating && (!now.ok() || FileStamp::Of(*now) != original->second)) return Verdict{{}, original->first};
  }
  return Verdict{file.stamp};
}

}  // namespace weir
