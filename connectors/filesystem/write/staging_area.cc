#include "connectors/filesystem/write/staging_area.h"

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "connectors/filesystem/read/byte_stream.h"

namespace weir {
namespace {

constexpr size_t kTimeDigits = 13;
constexpr size_t kRandomDigits = 12;

}  // namespace

std::string NewWriterName(uint32_t subtask) {
  return fmt::format("part-{:0{}}-{}-{}", WallMillis(), kTimeDigits, RandomHex(kRandomDigits), subtask);
}

// Padded, so that a reader which goes by name meets a writer's files in order, and after those of earlier writers.
std::string FileNameOf(std::string_view writer, uint64_t number) { return fmt::format("{}-{:06}", writer, number); }

bool IsOwnFileName(std::string_view path) {
  const std::vector<std::string_view> parts = SplitText(WithoutPacking(path.substr(path.rfind('/') + 1)), '-');
  return parts.size() == 5 && parts[0] == "part" && parts[1].size() == kTimeDigits &&
         parts[2].size() == kRandomDigits && ToInteger(parts[1]) && ToInteger(parts[3]) && ToInteger(parts[4]);
}

StagingArea::StagingArea(const FileTable& table, const SinkContext& context)
    : table_(table),
      owner_(fmt::format(".inprogress.{:016x}.", HashBytes(context.job_id + '\0' + context.operator_uid))),
      attempt_(context.attempt) {}

std::string StagingArea::HiddenName(std::string_view stem) const {
  return fmt::format(".{}{}{}", stem, owner_, attempt_);
}

std::string StagingArea::PathOf(std::string_view relative) const {
  return relative.empty() ? table_.path : fmt::format("{}/{}", table_.path, relative);
}

Status StagingArea::RemoveLeftovers() const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> entries, table_.files->List(table_.path));
  for (const FileInfo& entry : entries) {
    const size_t owner = entry.name.find(owner_);
    if (!entry.name.starts_with('.') || owner == std::string::npos) continue;
    const std::optional<int64_t> attempt = ToInteger(std::string_view(entry.name).substr(owner + owner_.size()));
    if (attempt && *attempt < attempt_) WEIR_RETURN_IF_ERROR(table_.files->Remove(PathOf(entry.name)));
  }
  return OkStatus();
}

}  // namespace weir
