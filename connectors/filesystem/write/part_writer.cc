#include "connectors/filesystem/write/part_writer.h"

#include <algorithm>

namespace weir {
namespace {

constexpr size_t kWriteBytes = 256 << 10;
constexpr size_t kMaxUnwrittenBytes = 16 << 20;

bool SameValue(const Column& column, size_t a, size_t b) {
  if (column.IsNull(a) || column.IsNull(b)) return column.IsNull(a) && column.IsNull(b);
  if (column.layout() == Layout::kString) return column.at<std::string_view>(a) == column.at<std::string_view>(b);
  return CompareValues(column, a, column, b) == 0;
}

}  // namespace

PartWriter::PartWriter(const FileTable& table, std::unique_ptr<Encoder> encoder, StagingArea& staging,
                       PartitionCommitter& partitions)
    : table_(table), encoder_(std::move(encoder)), staging_(staging), partitions_(partitions) {}

PartWriter::~PartWriter() {
  for (const std::string& name : unprepared_) table_.files->Remove(staging_.PathOf(name)).IgnoreError();
}

Status PartWriter::Write(const Batch& batch) {
  WEIR_RETURN_IF_ERROR(Distribute(batch));
  const Batch stored = batch.Select(table_.partitioning.stored_columns());
  const Millis now = SteadyMillis();
  for (Part* part : in_batch_) WEIR_RETURN_IF_ERROR(Append(*part, stored, now));
  return LimitMemory();
}

Status PartWriter::Distribute(const Batch& batch) {
  in_batch_.clear();
  const std::span<const uint32_t> keys = table_.partitioning.key_columns();
  Part* part = nullptr;
  for (uint32_t row = 0; row < batch.size; ++row) {
    if (row == 0 ||
        !std::ranges::all_of(keys, [&](uint32_t key) { return SameValue(batch.column(key), row - 1, row); })) {
      WEIR_RETURN_IF_ERROR(table_.partitioning.DirectoryOf(batch, row, directory_));
      part = &PartFor(directory_);
      if (part->rows.empty()) in_batch_.push_back(part);
    }
    part->rows.push_back(row);
  }
  return OkStatus();
}

PartWriter::Part& PartWriter::PartFor(const std::string& partition) {
  std::unique_ptr<Part>& part = parts_[partition];
  if (!part) part = std::make_unique<Part>(Part{.partition = partition});
  return *part;
}

Status PartWriter::Append(Part& part, const Batch& stored, Millis now) {
  WEIR_RETURN_IF_ERROR(partitions_.Touch(part.partition));
  if (IsOld(part, now)) WEIR_RETURN_IF_ERROR(Roll(part));
  part.last_row = now;
  for (Rows rows = part.rows; !rows.empty();) {
    if (part.empty()) part.started = now;
    const size_t room = table_.rolling.file_bytes - part.staged.size;
    const size_t before = part.unwritten.size();
    if (part.empty()) part.unwritten = encoder_->header();
    WEIR_ASSIGN_OR_RETURN(const size_t count,
                          encoder_->Encode(stored, rows, std::min(room, kWriteBytes), part.unwritten));
    rows = rows.subspan(count);
    unwritten_bytes_ += part.unwritten.size() - before;
    if (part.unwritten.size() >= room) {
      WEIR_RETURN_IF_ERROR(Roll(part));
    } else if (part.unwritten.size() >= kWriteBytes) {
      WEIR_RETURN_IF_ERROR(WriteOut(part));
    }
  }
  part.rows.clear();
  return OkStatus();
}

bool PartWriter::IsOld(const Part& part, Millis now) const {
  return now - part.started >= table_.rolling.age.value_or(kMaxTime) ||
         now - part.last_row >= table_.rolling.inactivity;
}

Status PartWriter::WriteOut(Part& part) {
  if (!part.file) {
    if (open_.size() == kMaxOpenFiles) WEIR_RETURN_IF_ERROR(Roll(*std::ranges::min(open_, {}, &Part::last_row)));
    part.staged = staging_.NewFile(part.partition);
    unprepared_.push_back(part.staged.hidden_name);
    WEIR_ASSIGN_OR_RETURN(part.file, table_.files->Create(staging_.PathOf(part.staged.hidden_name)));
    open_.push_back(&part);
  }
  WEIR_RETURN_IF_ERROR(part.file->Append(part.unwritten));
  part.staged.size += part.unwritten.size();
  unwritten_bytes_ -= part.unwritten.size();
  part.unwritten.clear();
  return OkStatus();
}

Status PartWriter::Roll(Part& part) {
  if (part.empty()) return OkStatus();
  WEIR_RETURN_IF_ERROR(WriteOut(part));
  WEIR_RETURN_IF_ERROR(part.file->Close());
  part.file.reset();
  part.unwritten.shrink_to_fit();
  std::erase(open_, &part);
  closed_.push_back(std::exchange(part.staged, {}));
  return OkStatus();
}

Status PartWriter::LimitMemory() {
  if (unwritten_bytes_ <= kMaxUnwrittenBytes) return OkStatus();
  std::vector<Part*> largest;
  largest.reserve(parts_.size());
  for (const auto& [partition, part] : parts_) largest.push_back(part.get());
  std::ranges::sort(largest, std::greater(), [](const Part* part) { return part->unwritten.size(); });
  for (Part* part : largest) {
    if (unwritten_bytes_ <= kMaxUnwrittenBytes / 2) break;
    WEIR_RETURN_IF_ERROR(WriteOut(*part));
  }
  return OkStatus();
}

StatusOr<std::vector<StagedFile>> PartWriter::Flush(const PartitionProgress& progress) {
  const Millis now = SteadyMillis();
  for (const auto& [partition, part] : parts_) {
    const auto waiting = progress.waiting.find(partition);
    const bool is_due = waiting != progress.waiting.end() && waiting->second < progress.clock;
    if (progress.last || is_due || !table_.rolling.age || IsOld(*part, now)) {
      WEIR_RETURN_IF_ERROR(Roll(*part));
    } else if (!part->empty()) {
      WEIR_RETURN_IF_ERROR(WriteOut(*part));
    }
  }
  std::vector<StagedFile> files = std::exchange(closed_, {});
  for (Part* part : open_) {
    WEIR_RETURN_IF_ERROR(part->file->Sync());
    files.push_back(part->staged);
    files.back().open = true;
  }
  absl::erase_if(parts_, [](const auto& entry) { return entry.second->empty(); });
  unprepared_.clear();
  return files;
}

}  // namespace weir
