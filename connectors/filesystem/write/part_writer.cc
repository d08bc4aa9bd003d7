#include "connectors/filesystem/write/part_writer.h"

#include <algorithm>

#include "common/base/cancel.h"
#include "common/connector/at_once.h"

namespace weir {
namespace {

constexpr size_t kWriteBytes = 256 << 10;
constexpr size_t kMaxWaitingBytes = 16 << 20;
// That are not suspended. Each holds a descriptor, or a part of an upload.
constexpr size_t kMostOpenFiles = 64;
constexpr size_t kMostOpenObjects = 4;

bool SameValue(const Column& column, size_t a, size_t b) {
  if (column.IsNull(a) || column.IsNull(b)) return column.IsNull(a) && column.IsNull(b);
  if (column.layout() == Layout::kString) return column.at<std::string_view>(a) == column.at<std::string_view>(b);
  return CompareValues(column, a, column, b) == 0;
}

}  // namespace

PartWriter::PartWriter(const FileTable& table, const StagingArea& staging, WaitingPartitions& partitions,
                       const Type& row_type, const WriteRequest& request)
    : table_(table),
      staging_(staging),
      partitions_(partitions),
      name_(NewWriterName(request.subtask)),
      row_type_(row_type),
      refused_(request) {}

PartWriter::~PartWriter() {
  for (const std::string& name : unprepared_) table_.files->Remove(staging_.PathOf(name)).IgnoreError();
}

Status PartWriter::Write(const Batch& batch) {
  WEIR_RETURN_IF_ERROR(Distribute(batch));
  const Batch stored = batch.Select(table_.partitioning.stored_columns());
  const Millis now = SteadyMillis();
  for (Part* part : in_batch_) WEIR_RETURN_IF_ERROR(Append(*part, batch, stored, now));
  return LimitMemory();
}

Status PartWriter::Distribute(const Batch& batch) {
  in_batch_.clear();
  const std::span<const uint32_t> keys = table_.partitioning.key_columns();
  Part* part = nullptr;
  for (uint32_t row = 0; row < batch.size; ++row) {
    if (part == nullptr ||
        !std::ranges::all_of(keys, [&](uint32_t key) { return SameValue(batch.column(key), row - 1, row); })) {
      if (const Status named = table_.partitioning.DirectoryOf(batch, row, directory_); !named.ok()) {
        WEIR_RETURN_IF_ERROR(Refuse(batch, row, named));
        part = nullptr;
        continue;
      }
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

Status PartWriter::Append(Part& part, const Batch& batch, const Batch& stored, Millis now) {
  WEIR_RETURN_IF_ERROR(partitions_.Touch(part.partition));
  if (IsOld(part, now)) WEIR_RETURN_IF_ERROR(Roll(part));
  part.last_row = now;
  for (Rows rows = part.rows; !rows.empty();) {
    const bool starts_file = part.empty();
    if (starts_file) WEIR_RETURN_IF_ERROR(StartFile(part, now));
    const size_t room = table_.rolling.file_bytes - part.staged.size();
    const StatusOr<size_t> count = part.encoder->Encode(stored, rows, std::min(room, kWriteBytes), part.unwritten);
    if (!count.ok()) {
      WEIR_RETURN_IF_ERROR(Refuse(batch, rows.front(), count.status()));
      rows = rows.subspan(1);
      if (!starts_file) continue;
      part.encoder.reset();
      part.unwritten.clear();
      continue;
    }
    rows = rows.subspan(*count);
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

Status PartWriter::Refuse(const Batch& batch, uint32_t row, const Status& error) {
  if (!absl::IsInvalidArgument(error)) return error;
  return refused_.Add(LetterOfRow(row_type_, batch, row, std::string(Message(error))));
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

bool PartWriter::IsCrowded() const {
  return files_under_way_ > (table_.files->is_object_store() ? kMostOpenObjects : kMostOpenFiles);
}

Status PartWriter::Drain(Part& part, bool ends_file) {
  WEIR_RETURN_IF_ERROR(part.encoder->Flush(part.unwritten));
  if (ends_file) part.unwritten += part.encoder->footer();
  return OkStatus();
}

void PartWriter::Name(Part& part) {
  if (part.file) return;
  part.staged.set_partition(part.partition);
  part.staged.set_name(FileNameOf(name_, files_made_++));
  part.staged.set_hidden_name(staging_.HiddenName(part.staged.name()));
  unprepared_.push_back(part.staged.hidden_name());
  ++files_under_way_;
}

Status PartWriter::Store(Part& part) const {
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  if (!part.file) {
    WEIR_ASSIGN_OR_RETURN(part.file, table_.files->Create(staging_.PathOf(part.staged.hidden_name())));
  }
  WEIR_RETURN_IF_ERROR(part.file->Append(part.unwritten));
  part.staged.set_size(part.staged.size() + part.unwritten.size());
  part.unwritten.clear();
  if (IsCrowded()) part.unwritten.shrink_to_fit();
  return OkStatus();
}

Status PartWriter::MakeDurable(Part& part, bool ends_file) const {
  WEIR_RETURN_IF_ERROR(Store(part));
  if (!ends_file) {
    WEIR_RETURN_IF_ERROR(part.file->Sync());
    return IsCrowded() ? part.file->Suspend() : OkStatus();
  }
  return std::exchange(part.file, nullptr)->Close();
}

Status PartWriter::WriteOut(Part& part) {
  Name(part);
  WEIR_RETURN_IF_ERROR(Store(part));
  Recount(part);
  return IsCrowded() ? part.file->Suspend() : OkStatus();
}

Status PartWriter::Roll(Part& part) {
  if (part.empty()) return OkStatus();
  WEIR_RETURN_IF_ERROR(Drain(part, /*ends_file=*/true));
  Name(part);
  WEIR_RETURN_IF_ERROR(MakeDurable(part, /*ends_file=*/true));
  Recount(part);
  NoteClosed(part);
  return OkStatus();
}

void PartWriter::NoteClosed(Part& part) {
  part.encoder.reset();
  part.unwritten.shrink_to_fit();
  --files_under_way_;
  closed_.push_back(std::exchange(part.staged, {}));
}

Status PartWriter::LimitMemory() {
  if (waiting_bytes_ <= kMaxWaitingBytes) return OkStatus();
  std::vector<Part*> largest;
  largest.reserve(parts_.size());
  for (const auto& [partition, part] : parts_) largest.push_back(part.get());
  std::ranges::sort(largest, std::greater(), &Part::waiting_bytes);
  for (Part* part : largest) {
    if (waiting_bytes_ <= kMaxWaitingBytes / 2) break;
    WEIR_RETURN_IF_ERROR(Drain(*part, /*ends_file=*/false));
    WEIR_RETURN_IF_ERROR(WriteOut(*part));
  }
  return OkStatus();
}

StatusOr<std::vector<v1::StagedFile>> PartWriter::Flush(bool closing) {
  const Millis now = SteadyMillis();
  const bool may_stay_open = !closing && table_.rolling.age && !table_.format->has_footer();
  struct Pending {
    Part* part;
    bool ends_file;
  };
  std::vector<Pending> pending;
  for (const auto& [partition, part] : parts_) {
    if (part->empty()) continue;
    const bool ends_file = !may_stay_open || partitions_.IsDue(partition) || IsOld(*part, now);
    WEIR_RETURN_IF_ERROR(Drain(*part, ends_file));
    Name(*part);
    pending.push_back({part.get(), ends_file});
  }
  // Each waits for the disk or the server.
  WEIR_RETURN_IF_ERROR(ForEachAtOnce(
      pending.size(), [&](size_t index) { return MakeDurable(*pending[index].part, pending[index].ends_file); }));
  for (const auto& [part, ends_file] : pending) {
    Recount(*part);
    if (ends_file) NoteClosed(*part);
  }
  std::vector<v1::StagedFile> files = std::exchange(closed_, {});
  for (const auto& [part, ends_file] : pending) {
    if (!ends_file) files.emplace_back(part->staged).set_open(true);
  }
  absl::erase_if(parts_, [](const auto& entry) { return entry.second->empty(); });
  unprepared_.clear();
  return files;
}

}  // namespace weir
