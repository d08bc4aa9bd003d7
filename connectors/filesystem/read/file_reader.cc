#include "connectors/filesystem/read/file_reader.h"

#include <algorithm>

#include "common/storage/local_file_system.h"
#include "connectors/filesystem/read/byte_stream.h"
#include "connectors/filesystem/read/error_place.h"
#include "connectors/filesystem/read/file_decoding.h"

namespace weir {
namespace {

// One row with the value of a metadata column.
StatusOr<ColumnPtr> MetadataValue(const Field& field, const FileSplit& file) {
  const std::vector<Field> offered = FileMetadataFields();
  if (std::ranges::count(offered, field) == 0) return InvalidArgument("files have no metadata '{}'", field.name);
  MutableColumnPtr column = Column::Make(field.type);
  if (field.name == "file.path") {
    column->AppendCopy(LocalPath(file.path).value_or(file.path));
  } else if (field.name == "file.name") {
    column->AppendCopy(file.path.substr(file.path.rfind('/') + 1));
  } else if (field.name == "file.size") {
    column->Append(static_cast<int64_t>(file.stamp.size));
  } else {
    column->Append(file.stamp.modified * 1000);
  }
  return column;
}

// Sees to it that all rows are of one edition of the file, and adds the columns that are the same for all of them.
class DecodingReader final : public FileReader {
 public:
  DecodingReader(std::shared_ptr<const FileTable> table, FileSplit file, FileAccess access,
                 std::vector<ColumnPtr> constants)
      : table_(std::move(table)),
        file_(std::move(file)),
        access_(std::move(access)),
        constants_(std::move(constants)) {}

  Status Open(const ReadRequest& request, Type decoded_type, std::vector<Field> decoded_metadata) {
    const FileStamp before = file_.stamp;
    if (!access_.file) WEIR_RETURN_IF_ERROR(OpenFile(request.restored));
    WEIR_ASSIGN_OR_RETURN(ContentHasher hasher, GoToOffset(/*is_unchanged=*/file_.stamp == before));
    if (hasher.end() != file_.offset || (file_.mark && hasher.mark() != *file_.mark)) return Replaced();
    if (file_.stamp != before && file_.offset > 0 && !file_.is_part() && !has_footer()) {
      warnings_.push_back(fmt::format("'{}' was replaced, and is read on from byte {}, up to which it is the same",
                                      file_.path, file_.offset));
    }
    // Lines were not counted before an edit gave the table its dead letters.
    if (table_->keeps_dead_letters && request.restored && file_.line == 1 && file_.offset > 0 &&
        table_->format->as_stream() != nullptr) {
      WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ByteStream> again, OpenStream());
      file_.line = LineAt(*again, file_.offset);
    }
    window_.emplace(stream_, std::move(hasher), file_.end, access_.growing);
    WEIR_ASSIGN_OR_RETURN(decoding_, StartDecoding({*table_, file_, *access_.file, *window_, std::move(decoded_type),
                                                    std::move(decoded_metadata), request.zone, request.filters}));
    return OkStatus();
  }

  StatusOr<ReadResult> Read(size_t max_rows) override {
    StatusOr<DecodedRows> rows = decoding_->Read(max_rows);
    if (!rows.ok()) return Explain(rows.status());
    ReadResult result = {.warnings = std::exchange(warnings_, {})};
    result.batch = WithConstants(std::move(rows->batch));
    result.bad_rows = rows->bad_rows;
    result.dead_letters = std::move(rows->dead_letters);
    result.bad_fields = rows->bad_fields;
    result.absent_fields = std::move(rows->absent_fields);
    result.ended = rows->rest == DecodedRows::Rest::kNone;
    if (rows->rest == DecodedRows::Rest::kNoneYet) result.ready_at_us = SteadyMicros();
    if (result.ended) WEIR_RETURN_IF_ERROR(CheckUnchanged());
    return result;
  }

  [[nodiscard]] FileSplit place() const override {
    FileSplit rest = file_;
    rest.offset = decoding_->offset();
    rest.decoder_state = decoding_->state();
    rest.line = decoding_->line();
    rest.mark = has_footer() ? std::nullopt : std::optional(window_->mark());
    return rest;
  }

  // A file of which only a sample was read may not be wanted for long, and is soon read that far again.
  Status Suspend() override {
    constexpr uint64_t kSampleBytes = 32 << 10;
    const bool is_sample = file_.offset == 0 && window_->offset() < kSampleBytes;
    if (access_.suspended == nullptr || has_footer() || stream_->file_offset() || is_sample) return OkStatus();
    return access_.suspended->Keep(file_.path, {file_.stamp, access_.growing, window_->hasher(), stream_},
                                   window_->bytes());
  }

  [[nodiscard]] StreamEnd ending() const override { return window_->ending(); }
  [[nodiscard]] bool has_rest() const override { return !window_->bytes().empty(); }
  [[nodiscard]] bool ends_line() const override { return decoding_->ends_line(); }

  void StopGrowing() override {
    access_.growing = false;
    window_->StopGrowing();
  }

 private:
  // Such a file is not read in order, so it has no mark, and only its stamp tells that it is the same.
  [[nodiscard]] bool has_footer() const { return table_->format->has_footer(); }

  StatusOr<ContentHasher> GoToOffset(bool is_unchanged) {
    std::optional<SuspendedFiles::Bookmark> bookmark;
    if (access_.suspended != nullptr) bookmark = access_.suspended->Take(file_, access_.growing);
    if (bookmark) {
      stream_ = std::move(bookmark->stream);
      stream_->Resume(access_.file);
      return std::move(bookmark->hasher);
    }
    WEIR_ASSIGN_OR_RETURN(stream_,
                          ResumableStream::Open(access_.file, file_.path, table_->format->charset(), access_.growing));
    return HashUpToOffset(*stream_, is_unchanged);
  }

  StatusOr<ContentHasher> HashUpToOffset(ByteStream& stream, bool is_unchanged) const {
    if (!file_.mark) return ContentHasher::Over(stream, has_footer() ? file_.offset : 0, file_.offset);
    if (is_unchanged) return ContentHasher::Resume(stream, *file_.mark, file_.offset);
    return ContentHasher::Over(stream, file_.mark->from, file_.offset);
  }

  // A file may change behind what was read of it, as when a bad row is mended. The mark tells, where there is one for
  // all that was read. That is not so for a part, whose neighbours may have ended.
  Status OpenFile(bool restored) {
    WEIR_ASSIGN_OR_RETURN(access_.file, table_->files->OpenForRead(file_.path));
    WEIR_ASSIGN_OR_RETURN(const FileInfo info, access_.file->Stat());
    const FileStamp now = FileStamp::Of(info);
    const FileStamp before = std::exchange(file_.stamp, now);
    guards_file_ = true;
    const bool is_same = table_->files->is_object_store() ? now.identity == before.identity
                                                          : now.size == before.size && now.modified == before.modified;
    const bool is_unread = file_.offset == 0 && !file_.is_part();
    if (is_same || is_unread) return OkStatus();
    if (has_footer()) return Replaced();
    if (!file_.mark && file_.offset > 0) return before.MayBeSameAs(now, *table_->files) ? OkStatus() : Replaced();
    const bool has_grown = !restored && now.identity == before.identity && now.size > before.size;
    return !file_.is_part() || has_grown ? OkStatus() : Replaced();
  }

  // That nothing has overwritten the file while it was open.
  Status CheckUnchanged() const {
    if (!guards_file_) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const FileInfo now, access_.file->Stat());
    if (FileStamp::Of(now) == file_.stamp) return OkStatus();
    if (has_footer() || (file_.is_part() && now.size <= file_.stamp.size)) return Replaced();
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ByteStream> again, OpenStream());
    const ContentMark read = window_->mark();
    WEIR_ASSIGN_OR_RETURN(const ContentHasher found, ContentHasher::Over(*again, read.from, window_->offset()));
    return found.mark() == read ? OkStatus() : Replaced();
  }

  Status Replaced() const {
    return DataLoss(
        "'{}' has changed since the job began to read it, and rows of the two editions would be mixed; put "
        "it back as it was{}, or start the job anew",
        file_.path, file_.is_part() ? ", with its modification time" : "");
  }

  StatusOr<std::unique_ptr<ByteStream>> OpenStream() const {
    return OpenByteStream(access_.file, file_.path, table_->format->charset(), access_.growing);
  }

  // Adds the place to an error of the decoding, unless a change of the file is the real cause.
  Status Explain(const Status& error) const {
    // A restart would go on in the middle of other contents.
    if (absl::IsAborted(error)) return FailedPrecondition("{}", Message(error));
    if (!absl::IsInvalidArgument(error)) return error;
    WEIR_RETURN_IF_ERROR(CheckUnchanged());
    if (table_->format->as_bulk() != nullptr) return PlaceBinaryError(error, file_.path, decoding_->offset());
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ByteStream> again, OpenStream());
    return PlaceError(error, file_.path, *again, decoding_->offset());
  }

  Batch WithConstants(Batch batch) {
    if (constants_.empty()) return batch;
    first_row_.resize(batch.size);
    const std::vector<ColumnPtr> decoded = std::exchange(batch.columns, {});
    auto next = decoded.begin();
    for (const ColumnPtr& constant : constants_)
      batch.columns.push_back(constant ? constant->Take(first_row_) : *next++);
    return batch;
  }

  std::shared_ptr<const FileTable> table_;
  FileSplit file_;
  FileAccess access_;
  // For each column of the result, its one value, or null if it is decoded. Empty if all are.
  std::vector<ColumnPtr> constants_;
  std::vector<uint32_t> first_row_;
  std::shared_ptr<ResumableStream> stream_;
  std::optional<FileWindow> window_;
  std::unique_ptr<FileDecoding> decoding_;
  // It has opened the file, and so answers for its staying the same.
  bool guards_file_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<Field> FileMetadataFields() {
  return {{"file.path", Type::String().WithNullable(false)},
          {"file.name", Type::String().WithNullable(false)},
          {"file.size", Type::BigInt().WithNullable(false)},
          {"file.modification-time", Type::TimestampLtz(3).WithNullable(false)}};
}

StatusOr<std::unique_ptr<FileReader>> OpenFileReader(std::shared_ptr<const FileTable> table, FileSplit split,
                                                     const ReadRequest& request, FileAccess access) {
  const Partitioning& partitioning = table->partitioning;
  const std::span<const Field> keys = partitioning.keys();
  const std::vector<std::string> values = partitioning.ValuesOf(split.partition);
  std::vector<Field> decoded;
  std::vector<ColumnPtr> constants;
  for (const Field& field : request.read_type.fields()) {
    const size_t key = std::ranges::find(keys, field.name, &Field::name) - keys.begin();
    if (key == keys.size()) {
      decoded.push_back(field);
      constants.emplace_back();
      continue;
    }
    StatusOr<ColumnPtr> value = partitioning.ParseValue(key, values[key], request.zone);
    if (!value.ok()) return Annotate(value.status(), split.path);
    if ((*value)->IsNull(0) && std::ranges::count(table->primary_key, field.name) > 0) {
      return InvalidArgument("{}: partition key '{}' is NULL, but is part of the primary key; move the file",
                             split.path, field.name);
    }
    constants.push_back(*std::move(value));
  }
  const std::vector<Field> of_format = table->format->metadata();
  std::vector<Field> decoded_metadata;
  for (const Field& field : request.metadata) {
    if (std::ranges::count(of_format, field) > 0) {
      decoded_metadata.push_back(field);
      constants.emplace_back();
      continue;
    }
    WEIR_ASSIGN_OR_RETURN(constants.emplace_back(), MetadataValue(field, split));
  }
  if (constants.size() == decoded.size() + decoded_metadata.size()) constants.clear();
  auto reader =
      std::make_unique<DecodingReader>(std::move(table), std::move(split), std::move(access), std::move(constants));
  WEIR_RETURN_IF_ERROR(reader->Open(request, Type::Row(std::move(decoded)), std::move(decoded_metadata)));
  return reader;
}

}  // namespace weir
