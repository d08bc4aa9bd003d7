#include "connectors/filesystem/history/file_stretch.h"

#include <algorithm>

#include "connectors/filesystem/read/file_reader.h"
#include "connectors/filesystem/watch/file_likeness.h"
#include "weir/v1/connectors/file_source.pb.h"

namespace weir {
namespace {

Status Changed(const FileSplit& file) { return FailedPrecondition("'{}' has changed since it was read", file.path); }

// Null if it is gone.
StatusOr<std::shared_ptr<ReadableFile>> OpenWherever(const FileTable& table, FileSplit file) {
  if (table.watch && !table.files->is_object_store()) {
    WEIR_ASSIGN_OR_RETURN(std::shared_ptr<ReadableFile> same, OpenSame(table, file));
    if (same) return same;
    const std::string directory = file.path.substr(0, file.path.rfind('/') + 1);
    for (const FileInfo& entry : table.files->List(directory).value_or(std::vector<FileInfo>())) {
      if (entry.identity == file.stamp.identity) file.path = directory + entry.name;
    }
  }
  StatusOr<std::shared_ptr<ReadableFile>> opened = table.files->OpenForRead(file.path);
  if (absl::IsNotFound(opened.status())) return nullptr;
  return opened;
}

Status CheckSame(const FileTable& table, const FileStretch& stretch, const std::shared_ptr<ReadableFile>& file) {
  const FileStamp& before = stretch.from.stamp;
  WEIR_ASSIGN_OR_RETURN(const FileInfo now, file->Stat());
  if (table.files->is_object_store()) return now.identity == before.identity ? OkStatus() : Changed(stretch.from);
  if (now.size == before.size && now.modified == before.modified) return OkStatus();
  if (!table.watch || !stretch.until) return Changed(stretch.from);
  const KnownFile known = {.place = *stretch.until, .edges = stretch.edges};
  WEIR_ASSIGN_OR_RETURN(const bool is_intact, IsIntact(known, *file));
  if (is_intact && now.size > before.size) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const Likeness likeness,
                        Compare(table, known, {.path = known.place.path, .stamp = FileStamp::Of(now)}, file));
  return likeness.holds_all() ? OkStatus() : Changed(stretch.from);
}

// The file is read as if it ended at the offset of `until`. What a bulk format had taken of the block there follows.
class StretchReader final : public SplitReader {
 public:
  // The references must outlive it.
  StretchReader(std::shared_ptr<const FileTable> table, FileStretch stretch, const ReadRequest& request,
                SuspendedFiles& suspended)
      : table_(std::move(table)), stretch_(std::move(stretch)), request_(request), suspended_(suspended) {}

  Status Open() {
    WEIR_ASSIGN_OR_RETURN(file_, stretch_.Open(*table_));
    FileSplit place = stretch_.from;
    if (stretch_.until) place.end = stretch_.until->offset;
    // As an end it might be wrong, as in the middle of an array.
    const bool growing = stretch_.until && !is_bulk();
    WEIR_ASSIGN_OR_RETURN(reader_, OpenFileReader(table_, std::move(place), request_, {file_, growing, &suspended_}));
    return OkStatus();
  }

  StatusOr<ReadResult> Read(size_t max_rows) override {
    WEIR_ASSIGN_OR_RETURN(ReadResult result, reader_->Read(in_last_block_ ? 1 : max_rows));
    const bool is_dry = std::exchange(result.ready_at_us, 0) != 0;
    if (!result.ended && !is_dry && !in_last_block_) return result;
    if (!stretch_.until) {
      WEIR_RETURN_IF_ERROR(CheckSame(*table_, stretch_, file_));
      return result;
    }
    const FileSplit& until = *stretch_.until;
    FileSplit place = reader_->place();
    if (is_dry && place.offset < until.offset) {
      // The last line was taken without its line break.
      reader_->StopGrowing();
      return result;
    }
    const bool has_other_bytes = place.mark && until.mark && *place.mark != *until.mark;
    if (place.offset != until.offset || has_other_bytes || (in_last_block_ && result.ended)) return Changed(place);
    result.ended = !is_bulk() || place.decoder_state == until.decoder_state;
    if (result.ended || std::exchange(in_last_block_, true)) return result;
    place.end = stretch_.from.end;
    WEIR_ASSIGN_OR_RETURN(reader_, OpenFileReader(table_, std::move(place), request_, {file_}));
    return result;
  }

  [[nodiscard]] Split Remaining() const override {
    FileStretch rest = stretch_;
    rest.from = reader_->place();
    rest.from.end = stretch_.from.end;
    return rest.ToSplit();
  }

  Status Suspend() override { return reader_->Suspend(); }

 private:
  [[nodiscard]] bool is_bulk() const { return table_->format->as_bulk() != nullptr; }

  const std::shared_ptr<const FileTable> table_;
  const FileStretch stretch_;
  const ReadRequest& request_;
  SuspendedFiles& suspended_;
  std::shared_ptr<ReadableFile> file_;
  std::unique_ptr<FileReader> reader_;
  bool in_last_block_ = false;
};

class StretchesReader final : public Reader {
 public:
  StretchesReader(std::shared_ptr<const FileTable> table, ReadRequest request)
      : table_(std::move(table)), request_(std::move(request)) {
    // A reader that passes over rows might pass the end of its stretch.
    request_.filters.clear();
  }

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split) override {
    WEIR_ASSIGN_OR_RETURN(FileStretch stretch, FileStretch::FromSplit(split));
    auto reader = std::make_unique<StretchReader>(table_, std::move(stretch), request_, suspended_);
    WEIR_RETURN_IF_ERROR(reader->Open());
    return reader;
  }

 private:
  const std::shared_ptr<const FileTable> table_;
  ReadRequest request_;
  SuspendedFiles suspended_;
};

}  // namespace

Split FileStretch::ToSplit() const {
  v1::FilePosition position;
  from.ToProto(position.mutable_stretch()->mutable_from());
  if (until) until->ToProto(position.mutable_stretch()->mutable_until());
  if (edges) position.mutable_stretch()->set_edges(*edges);
  FileSplit part = from;
  if (until) part.end = until->offset;
  return part.WithPosition(from.path, position);
}

StatusOr<FileStretch> FileStretch::FromSplit(const Split& split) {
  WEIR_ASSIGN_OR_RETURN(const v1::FilePosition position, kFilePosition.Decode(split.position));
  if (!position.has_stretch()) return PositionOfOtherTable();
  const v1::FileStretch& stored = position.stretch();
  return FileStretch{.from = FileSplit::FromProto(stored.from()),
                     .until = stored.has_until() ? std::optional(FileSplit::FromProto(stored.until())) : std::nullopt,
                     .edges = stored.has_edges() ? std::optional(stored.edges()) : std::nullopt};
}

StatusOr<std::shared_ptr<ReadableFile>> FileStretch::Open(const FileTable& table) const {
  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<ReadableFile> file, OpenWherever(table, from));
  if (!file) return FailedPrecondition("'{}' was removed after it was read", from.path);
  WEIR_RETURN_IF_ERROR(CheckSame(table, *this, file));
  return file;
}

std::unique_ptr<Reader> MakeStretchReader(std::shared_ptr<const FileTable> table, const ReadRequest& request) {
  return std::make_unique<StretchesReader>(std::move(table), request);
}

}  // namespace weir
