#include "connectors/filesystem/read/file_reader.h"

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/scan.h"
#include "common/storage/local_file_system.h"
#include "connectors/filesystem/read/byte_stream.h"
#include "connectors/filesystem/read/error_place.h"
#include "connectors/filesystem/read/read_buffer.h"
#include "connectors/filesystem/write/staging_area.h"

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

class DecodingReader final : public FileReader {
 public:
  DecodingReader(std::shared_ptr<const FileTable> table, FileSplit file, FileAccess access, const Type& decoded_type,
                 std::vector<Field> decoded_metadata, std::vector<ColumnPtr> constants)
      : table_(std::move(table)),
        file_(std::move(file)),
        access_(std::move(access)),
        filler_(decoded_type, std::move(decoded_metadata), table_->primary_key),
        constants_(std::move(constants)) {}

  Status Open(const ReadRequest& request) {
    StatusOr<std::unique_ptr<Decoder>> decoder =
        table_->format->MakeDecoder(filler_, request.zone, file_.decoder_state);
    if (!decoder.ok()) return Annotate(decoder.status(), file_.path);
    decoder_ = *std::move(decoder);
    const FileStamp before = file_.stamp;
    if (!access_.file) WEIR_RETURN_IF_ERROR(OpenFile(request.restored));
    WEIR_ASSIGN_OR_RETURN(stream_, OpenStream());
    input_.own = IsOwnFileName(file_.path);
    if (table_->keeps_dead_letters) input_.rejected = &rejected_;
    WEIR_ASSIGN_OR_RETURN(hasher_,
                          file_.mark && file_.stamp == before
                              ? ContentHasher::Resume(*stream_, *file_.mark, file_.offset)
                              : ContentHasher::Over(*stream_, file_.mark ? file_.mark->from : 0, file_.offset));
    if (hasher_.end() != file_.offset || (file_.mark && hasher_.mark() != *file_.mark)) return Replaced();
    if (file_.stamp != before && file_.offset > 0 && !file_.is_part()) {
      warnings_.push_back(fmt::format("'{}' was replaced, and is read on from byte {}, up to which it is the same",
                                      file_.path, file_.offset));
    }
    end_offset_ = file_.offset;
    return OkStatus();
  }

  StatusOr<ReadResult> Read(size_t max_rows) override {
    const uint64_t start = offset();
    if (!buffer_ || (dry_ && !filled_batch_)) WEIR_RETURN_IF_ERROR(Refill());
    ReadResult result = {.warnings = std::exchange(warnings_, {})};
    input_.unpacked_bytes = 0;
    while (true) {
      filler_.Retain(buffer_);
      const char* const first = input_.next;
      if (const Status status = decoder_->Decode(input_, max_rows); !status.ok()) {
        WEIR_RETURN_IF_ERROR(CheckUnchanged());
        return Place(status, offset());
      }
      hasher_.Add({first, input_.next});
      if (input_.next != first) last_byte_ = input_.next[-1];
      if (table_->keeps_dead_letters) CollectDeadLetters(first, result.dead_letters);
      filled_batch_ = filler_.size() >= max_rows || input_.unpacked_enough();
      result.ended = input_.last && !filled_batch_;
      if (dry_ && !filled_batch_) {
        result.ready_at_us = SteadyMicros();
        break;
      }
      if (result.ended || filled_batch_ || offset() - start >= kMaxBytesPerRead) break;
      WEIR_RETURN_IF_ERROR(Refill());
    }
    if (result.ended) WEIR_RETURN_IF_ERROR(CheckUnchanged());
    result.bad_rows = std::exchange(input_.bad_rows, 0);
    result.batch = WithConstants(filler_.Finish());
    return result;
  }

  [[nodiscard]] FileSplit place() const override {
    FileSplit rest = file_;
    rest.offset = offset();
    rest.decoder_state = decoder_->state();
    rest.mark = hasher_.mark();
    return rest;
  }

  [[nodiscard]] StreamEnd ending() const override { return stream_->ending(); }
  [[nodiscard]] bool has_rest() const override { return input_.next != input_.end; }
  [[nodiscard]] bool ends_line() const override { return last_byte_ == '\n' || last_byte_ == '\r'; }

  void StopGrowing() override {
    access_.growing = false;
    stream_->StopGrowing();
  }

 private:
  uint64_t offset() const { return end_offset_ - (input_.end - input_.next); }

  // A file may change behind what was read of it, as when a bad row is mended. The mark tells, where there is one for
  // all that was read. That is not so for a part, whose neighbours may have ended.
  Status OpenFile(bool restored) {
    WEIR_ASSIGN_OR_RETURN(access_.file, table_->files->OpenForRead(file_.path));
    WEIR_ASSIGN_OR_RETURN(const FileInfo info, access_.file->Stat());
    const FileStamp now = FileStamp::Of(info);
    const FileStamp before = std::exchange(file_.stamp, now);
    guards_file_ = true;
    if (file_.is_part()) {
      const bool has_grown = !restored && now.identity == before.identity && now.size > before.size;
      const bool is_same = table_->files->is_object_store()
                               ? now.identity == before.identity
                               : now.size == before.size && now.modified == before.modified;
      if (file_.mark || file_.offset == 0) return is_same || has_grown ? OkStatus() : Replaced();
    }
    return file_.mark || file_.offset == 0 || before.MayBeSameAs(now, *table_->files) ? OkStatus() : Replaced();
  }

  // That nothing has overwritten the file while it was open.
  Status CheckUnchanged() const {
    if (!guards_file_) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const FileInfo now, access_.file->Stat());
    if (FileStamp::Of(now) == file_.stamp) return OkStatus();
    if (file_.is_part() && now.size <= file_.stamp.size) return Replaced();
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ByteStream> again, OpenStream());
    WEIR_ASSIGN_OR_RETURN(const ContentHasher found, ContentHasher::Over(*again, hasher_.mark().from, hasher_.end()));
    return found.mark() == hasher_.mark() ? OkStatus() : Replaced();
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

  // Of the records from `first` to the input's next. Lines are counted only here, as nothing else needs them.
  void CollectDeadLetters(const char* first, std::vector<DeadLetter>& letters) {
    const auto reason_of = [](const BadRecord& record) {
      return std::string(Message(record.error).substr(0, Message(record.error).rfind('\n')));
    };
    if (!table_->format->has_lines()) {
      for (const BadRecord& record : std::exchange(rejected_, {}))
        letters.push_back(
            {.file = file_.path, .line = record.number, .reason = reason_of(record), .raw = record.unpacked});
      return;
    }
    const auto breaks = [](const char* from, const char* to) {
      uint64_t count = 0;
      for (; from < to; ++from)
        count +=
            static_cast<int>(*from == '\n') | (static_cast<int>(*from == '\r') & static_cast<int>(from[1] != '\n'));
      return count;
    };
    for (const BadRecord& record : rejected_) {
      file_.line += breaks(std::exchange(first, record.raw.data()), record.raw.data());
      const std::string_view before(first, record.place);
      const std::string_view on_its_line = before.substr(before.find_last_of("\r\n") + 1);
      letters.push_back({.file = file_.path,
                         .line = file_.line + breaks(first, record.place),
                         .column = 1 + static_cast<uint64_t>(std::ranges::count_if(on_its_line, StartsCharacter)),
                         .reason = reason_of(record),
                         .raw = std::string(record.raw.substr(0, record.raw.find_last_not_of("\r\n") + 1))});
    }
    file_.line += breaks(first, input_.next);
    rejected_.clear();
  }

  // Moves what is left to a new buffer, as batches may point into the old one, and fills that.
  Status Refill() {
    const std::string_view rest(input_.next, input_.end);
    if (!damage_.ok()) return Place(damage_, end_offset_);
    if (rest.size() > kMaxRecordBytes) {
      return Place(InvalidArgument("the record is longer than the limit of {} MB\nlook for a quote that is never "
                                   "closed, and check the table's 'format'",
                                   kMaxRecordBytes >> 20),
                   offset());
    }
    const size_t capacity = std::clamp(rest.size() * 2, kReadBufferBytes, kMaxRecordBytes + kReadBufferBytes);
    std::shared_ptr<char[]> buffer = TakeReadBuffer(capacity);
    char* end = std::ranges::copy(rest, buffer.get()).out;
    const char* const limit = buffer.get() + capacity;
    dry_ = false;
    while (!input_.last && !dry_ && static_cast<size_t>(limit - end) >= ByteStream::kMinRead) {
      const StatusOr<size_t> count = stream_->Read({end, std::min<size_t>(limit - end, file_.end - end_offset_)});
      if (!count.ok()) {
        damage_ = count.status();
        break;
      }
      (access_.growing ? dry_ : input_.last) = *count == 0;
      end += *count;
      end_offset_ += *count;
    }
    std::fill_n(end, kScanPadding, '\0');
    input_.next = buffer.get();
    input_.end = end;
    buffer_ = std::move(buffer);
    return OkStatus();
  }

  Status Place(const Status& error, uint64_t at) const {
    // A restart would go on in the middle of other contents.
    if (absl::IsAborted(error)) return FailedPrecondition("{}", Message(error));
    if (error.code() != absl::StatusCode::kInvalidArgument) return error;
    if (!table_->format->has_lines()) return PlaceBinaryError(error, file_.path, at);
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<ByteStream> again, OpenStream());
    return PlaceError(error, file_.path, *again, at);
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
  BatchFiller filler_;
  // For each column of the result, its one value, or null if it is decoded. Empty if all are.
  std::vector<ColumnPtr> constants_;
  std::vector<uint32_t> first_row_;
  std::unique_ptr<Decoder> decoder_;
  std::unique_ptr<ByteStream> stream_;
  std::shared_ptr<char[]> buffer_;
  DecodeInput input_;
  // Of the bytes before input_.next.
  ContentHasher hasher_;
  char last_byte_ = 0;
  // It has opened the file, and so answers for its staying the same.
  bool guards_file_ = false;
  std::vector<BadRecord> rejected_;
  std::vector<std::string> warnings_;
  // A growing file had no more bytes, and the last read left whole records in the buffer.
  bool dry_ = false;
  bool filled_batch_ = false;
  // Where input_.end is in the stream, and why it cannot be read past there, if so.
  uint64_t end_offset_ = 0;
  Status damage_;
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
  auto reader = std::make_unique<DecodingReader>(std::move(table), std::move(split), std::move(access),
                                                 Type::Row(std::move(decoded)), std::move(decoded_metadata),
                                                 std::move(constants));
  WEIR_RETURN_IF_ERROR(reader->Open(request));
  return reader;
}

}  // namespace weir
