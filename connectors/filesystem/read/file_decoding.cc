#include "connectors/filesystem/read/file_decoding.h"

#include <algorithm>

#include "common/base/utf8.h"
#include "common/format/bulk_format.h"
#include "common/format/stream_format.h"
#include "connectors/filesystem/write/staging_area.h"

namespace weir {
namespace {

using Rest = DecodedRows::Rest;

// A decoder's error without its cure.
std::string CauseOf(const Status& error) { return std::string(Message(error).substr(0, Message(error).rfind('\n'))); }

// LF, CRLF and CR count once each. REQUIRES: the byte at `to` can be read.
uint64_t CountLineBreaks(const char* from, const char* to) {
  uint64_t count = 0;
  for (; from < to; ++from) {
    // Without branches, so that the loop is vectorised.
    const int is_feed = static_cast<int>(from[0] == '\n');
    const int is_lone_return = static_cast<int>(from[0] == '\r') & static_cast<int>(from[1] != '\n');
    count += is_feed | is_lone_return;
  }
  return count;
}

class StreamDecoding final : public FileDecoding {
 public:
  explicit StreamDecoding(const DecodingRequest& request)
      : table_(request.table),
        path_(request.from.path),
        is_own_file_(IsOwnFileName(path_)),
        window_(request.window),
        filler_(request.read_type, request.metadata, table_.primary_key),
        line_(request.from.line) {}

  Status Start(const StreamFormat& format, const DecodingRequest& request) {
    WEIR_ASSIGN_OR_RETURN(decoder_, format.MakeDecoder(filler_, request.zone, request.from.decoder_state));
    return OkStatus();
  }

  StatusOr<DecodedRows> Read(size_t max_rows) override {
    const uint64_t start = offset();
    DecodedRows rows;
    do {
      if (needs_bytes_) WEIR_RETURN_IF_ERROR(window_.Extend());
      WEIR_RETURN_IF_ERROR(DecodeWindow(max_rows, rows));
      needs_bytes_ = filler_.HasRoom(max_rows);
      if (needs_bytes_ && window_.is_dry()) rows.rest = Rest::kNoneYet;
      if (needs_bytes_ && window_.is_last()) rows.rest = Rest::kNone;
    } while (needs_bytes_ && rows.rest == Rest::kMore && offset() - start < kMaxBytesPerRead);
    rows.batch = filler_.Finish();
    if (rows.batch.size > 0) decoder_->ListAbsentFields(rows.absent_fields);
    return rows;
  }

  [[nodiscard]] uint64_t offset() const override { return window_.offset(); }
  [[nodiscard]] std::string state() const override { return decoder_->state(); }
  [[nodiscard]] uint64_t line() const override { return line_; }
  [[nodiscard]] bool ends_line() const override { return last_byte_ == '\n' || last_byte_ == '\r'; }

 private:
  Status DecodeWindow(size_t max_rows, DecodedRows& rows) {
    const std::string_view bytes = window_.bytes();
    std::vector<BadRecord> rejected;
    DecodeInput input = {.next = bytes.data(),
                         .end = bytes.data() + bytes.size(),
                         .last = window_.is_last(),
                         .own = is_own_file_,
                         .rejected = table_.keeps_dead_letters ? &rejected : nullptr};
    filler_.Retain(window_.buffer());
    const Status status = decoder_->Decode(input, max_rows);
    const std::string_view decoded = bytes.substr(0, input.next - bytes.data());
    window_.Pass(decoded.size());
    WEIR_RETURN_IF_ERROR(status);
    if (!decoded.empty()) last_byte_ = decoded.back();
    rows.bad_rows += input.bad_rows;
    rows.bad_fields += input.bad_fields;
    if (table_.keeps_dead_letters) AddDeadLetters(decoded, rejected, rows.dead_letters);
    return OkStatus();
  }

  // Lines are counted only here, as nothing else needs them.
  void AddDeadLetters(std::string_view decoded, std::span<const BadRecord> rejected, std::vector<DeadLetter>& letters) {
    const char* counted = decoded.data();
    for (const BadRecord& record : rejected) {
      line_ += CountLineBreaks(counted, record.raw.data());
      counted = record.raw.data();
      const std::string_view before(counted, record.place);
      const std::string_view on_its_line = before.substr(before.find_last_of("\r\n") + 1);
      letters.push_back({.file = path_,
                         .line = line_ + CountLineBreaks(counted, record.place),
                         .column = 1 + static_cast<uint64_t>(std::ranges::count_if(on_its_line, StartsCharacter)),
                         .reason = CauseOf(record.error),
                         .raw = std::string(record.raw.substr(0, record.raw.find_last_not_of("\r\n") + 1))});
    }
    line_ += CountLineBreaks(counted, decoded.data() + decoded.size());
  }

  const FileTable& table_;
  const std::string& path_;
  const bool is_own_file_;
  FileWindow& window_;
  BatchFiller filler_;
  std::unique_ptr<Decoder> decoder_;
  // The window holds no whole record.
  bool needs_bytes_ = true;
  char last_byte_ = 0;
  uint64_t line_;
};

class BulkDecoding final : public FileDecoding {
 public:
  explicit BulkDecoding(const DecodingRequest& request)
      : path_(request.from.path), window_(request.window), has_footer_(request.table.format->has_footer()) {}

  Status Start(const BulkFormat& format, const DecodingRequest& request) {
    const FileSplit& from = request.from;
    const ReadRange in_order = [this](uint64_t offset, size_t size) { return ReadWindow(offset, size); };
    BulkRequest bulk = {.file = {has_footer_ ? RangesOf(request.file) : in_order, from.stamp.size},
                        .read_type = request.read_type,
                        .primary_key = request.table.primary_key,
                        .zone = request.zone,
                        .offset = from.offset,
                        .state = from.decoder_state,
                        .end = from.end,
                        .puts_aside = request.table.keeps_dead_letters};
    for (const ColumnFilter& filter : request.filters) {
      if (request.read_type.FindField(filter.column)) bulk.filters.push_back(filter);
    }
    WEIR_ASSIGN_OR_RETURN(reader_, format.MakeReader(std::move(bulk)));
    return OkStatus();
  }

  StatusOr<DecodedRows> Read(size_t max_rows) override {
    WEIR_ASSIGN_OR_RETURN(BulkRows read, reader_->Read(max_rows));
    if (!has_footer_) window_.Pass(offset() - window_.offset());
    if (read.rest == BulkRows::Rest::kCutShort && !window_.is_growing())
      return InvalidArgument("the file is cut short\nwrite the file again, or remove it");

    DecodedRows rows = {.batch = std::move(read.batch), .bad_rows = read.rejected.size()};
    if (read.rest != BulkRows::Rest::kMore) rows.rest = window_.is_growing() ? Rest::kNoneYet : Rest::kNone;
    for (RejectedRecord& record : read.rejected) {
      rows.dead_letters.push_back(
          {.file = path_, .line = record.number, .reason = CauseOf(record.error), .raw = std::move(record.bytes)});
    }
    return rows;
  }

  [[nodiscard]] uint64_t offset() const override { return reader_->offset(); }
  [[nodiscard]] std::string state() const override { return reader_->state(); }

 private:
  StatusOr<std::string> ReadWindow(uint64_t offset, size_t size) {
    window_.Pass(offset - window_.offset());
    return window_.Peek(size);
  }

  const std::string& path_;
  FileWindow& window_;
  const bool has_footer_;
  std::unique_ptr<BulkReader> reader_;
};

template <typename Decoding, typename FormatKind>
StatusOr<std::unique_ptr<FileDecoding>> Start(const FormatKind& format, const DecodingRequest& request) {
  auto decoding = std::make_unique<Decoding>(request);
  WEIR_RETURN_IF_ERROR(Annotate(decoding->Start(format, request), request.from.path));
  return decoding;
}

}  // namespace

StatusOr<std::unique_ptr<FileDecoding>> StartDecoding(const DecodingRequest& request) {
  const Format& format = *request.table.format;
  if (format.as_bulk() != nullptr) return Start<BulkDecoding>(*format.as_bulk(), request);
  return Start<StreamDecoding>(*format.as_stream(), request);
}

ReadRange RangesOf(ReadableFile& file, uint64_t first) {
  return [&file, first](uint64_t offset, size_t size) -> StatusOr<std::string> {
    std::string bytes(size, '\0');
    WEIR_ASSIGN_OR_RETURN(const size_t found, file.ReadAt(first + offset, bytes));
    bytes.resize(found);
    return bytes;
  };
}

}  // namespace weir
