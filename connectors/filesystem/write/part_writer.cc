#include "connectors/filesystem/write/part_writer.h"

#include <algorithm>

namespace weir {
namespace {

constexpr size_t kWriteBytes = 256 << 10;
constexpr size_t kMaxWaitingBytes = 16 << 20;

bool SameValue(const Column& column, size_t a, size_t b) {
  if (column.IsNull(a) || column.IsNull(b)) return column.IsNull(a) && column.IsNull(b);
  if (column.layout() == Layout::kString) return column.at<std::string_view>(a) == column.at<std::string_view>(b);
  return CompareValues(column, a, column, b) == 0;
}

}  // namespace

PartWriter::PartWriter(const FileTable& table, const StagingArea& staging, WaitingPartitions& partitions,
                       uint32_t subtask)
    : table_(table), staging_(staging), partitions_(partitions), name_(NewWriterName(subtask)) {}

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
    if (part.empty()) WEIR_RETURN_IF_ERROR(StartFile(part, now));
    const size_t room = table_.rolling.file_bytes - part.staged.size();
    WEIR_ASSIGN_OR_RETURN(const size_t count,
                          part.encoder->Encode(stored, rows, std::min(room, kWriteBytes), part.unwritten));
    rows = rows.subspan(count);
    Recount(part);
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

Status PartWriter::StartFile(Part& part, Millis now) {
  WEIR_ASSIGN_OR_RETURN(part.encoder, table_.format->MakeEncoder());
  part.unwritten = part.encoder->header();
  part.started = now;
  return OkStatus();
}

void PartWriter::Recount(Part& part) {
  waiting_bytes_ -= part.waiting_bytes;
  part.waiting_bytes = part.unwritten.size() + part.encoder->held_bytes();
  waiting_bytes_ += part.waiting_bytes;
}

Status PartWriter::WriteOut(Part& part) {
  if (!part.file) {
    if (open_.size() == kMaxOpenFiles) WEIR_RETURN_IF_ERROR(Roll(*std::ranges::min(open_, {}, &Part::last_row)));
    part.staged.set_partition(part.partition);
    part.staged.set_name(FileNameOf(name_, files_made_++));
    part.staged.set_hidden_name(staging_.HiddenName(part.staged.name()));
    unprepared_.push_back(part.staged.hidden_name());
    WEIR_ASSIGN_OR_RETURN(part.file, table_.files->Create(staging_.PathOf(part.staged.hidden_name())));
    open_.push_back(&part);
  }
  WEIR_RETURN_IF_ERROR(part.file->Append(part.unwritten));
  part.staged.set_size(part.staged.size() + part.unwritten.size());
  part.unwritten.clear();
  Recount(part);
  return OkStatus();
}

Status PartWriter::WriteAllOut(Part& part) {
  if (part.empty()) return OkStatus();
  WEIR_RETURN_IF_ERROR(part.encoder->Flush(part.unwritten));
  return WriteOut(part);
}

Status PartWriter::Roll(Part& part) {
  if (part.empty()) return OkStatus();
  WEIR_RETURN_IF_ERROR(part.encoder->Flush(part.unwritten));
  part.unwritten += part.encoder->footer();
  WEIR_RETURN_IF_ERROR(WriteOut(part));
  WEIR_RETURN_IF_ERROR(part.file->Close());
  part.file.reset();
  part.encoder.reset();
  part.unwritten.shrink_to_fit();
  std::erase(open_, &part);
  closed_.push_back(std::exchange(part.staged, {}));
  return OkStatus();
}

Status PartWriter::LimitMemory() {
  if (waiting_bytes_ <= kMaxWaitingBytes) return OkStatus();
  std::vector<Part*> largest;
  largest.reserve(parts_.size());
  for (const auto& [partition, part] : parts_) largest.push_back(part.get());
  std::ranges::sort(largest, std::greater(), &Part::waiting_bytes);
  for (Part* part : largest) {
    if (waiting_bytes_ <= kMaxWaitingBytes / 2) break;
    WEIR_RETURN_IF_ERROR(WriteAllOut(*part));
  }
  return OkStatus();
}

StatusOr<std::vector<v1::StagedFile>> PartWriter::Flush(bool closing) {
  const Millis now = SteadyMillis();
  const bool may_stay_open = !closing && table_.rolling.age && !table_.format->has_footer();
  for (const auto& [partition, part] : parts_) {
    const bool stays_open = may_stay_open && !partitions_.IsDue(partition) && !IsOld(*part, now);
    WEIR_RETURN_IF_ERROR(stays_open ? WriteAllOut(*part) : Roll(*part));
  }
  std::vector<v1::StagedFile> files = std::exchange(closed_, {});
  for (Part* part : open_) {
    WEIR_RETURN_IF_ERROR(part->file->Sync());
    files.push_back(part->staged);
    files.back().set_open(true);
  }
  absl::erase_if(parts_, [](const auto& entry) { return entry.second->empty(); });
  unprepared_.clear();
  return files;
}

}  // namespace weir
