// The format 'raw': each line is the value of the table's one column.
#include <algorithm>
#include <bit>

#include "common/base/scan.h"
#include "common/base/strings.h"
#include "common/format/stream_format.h"
#include "formats/text/charset_option.h"
#include "formats/text/padded_message_decoder.h"
#include "formats/text/row_encoders.h"

namespace weir {
namespace {

// The bytes of a number or a BOOLEAN, and 0 for other types.
size_t RawWidth(TypeId id) {
  switch (id) {
    case TypeId::kBoolean:
    case TypeId::kTinyInt: return 1;
    case TypeId::kSmallInt: return 2;
    case TypeId::kInt:
    case TypeId::kFloat: return 4;
    case TypeId::kBigInt:
    case TypeId::kDouble: return 8;
    default: return 0;
  }
}

// Sets the one column, if it is read. `bytes` is padded, and is a line or a message, as `what` says.
Status SetRawValue(std::string_view bytes, std::string_view what, bool big_endian, ColumnFiller& root, size_t row) {
  if (root.type().fields().empty()) return OkStatus();
  ColumnFiller& column = root.child(0);
  const Type& type = column.type();
  const size_t width = RawWidth(type.id());
  if (width == 0) {
    if (type.is_text() && !IsPaddedUtf8(bytes)) {
      return InvalidArgument(
          "the {} is not UTF-8\nset 'raw.charset' to its character set, read it as BYTES, or set 'dead-letter.path' to "
          "put bad rows aside",
          what);
    }
    column.Set(row, bytes);
    return OkStatus();
  }
  if (bytes.size() != width) {
    return InvalidArgument("a raw {} takes {} bytes, but the {} has {}\nuse the format 'csv' for numbers in text",
                           type.WithNullable(true).ToString(), width, what, bytes.size());
  }
  int64_t bits = 0;
  for (size_t i = 0; i < width; ++i) {
    const char byte = bytes[big_endian ? i : width - 1 - i];
    bits = i == 0 ? static_cast<signed char>(byte) : (bits * 256) + static_cast<unsigned char>(byte);
  }
  switch (type.id()) {
    case TypeId::kBoolean: column.Set(row, bits != 0); break;
    case TypeId::kFloat: column.Set<double>(row, std::bit_cast<float>(static_cast<int32_t>(bits))); break;
    case TypeId::kDouble: column.Set(row, std::bit_cast<double>(bits)); break;
    default: column.Set(row, bits);
  }
  return OkStatus();
}

class RawDecoder final : public Decoder {
 public:
  RawDecoder(BatchFiller& out, size_t width, bool big_endian) : out_(out), big_endian_(big_endian), width_(width) {}

  Status Decode(DecodeInput& input, size_t max_rows) override {
    while (out_.HasRoom(max_rows) && input.next != input.end) {
      const std::string_view rest(input.next, input.end);
      if (rest.size() <= width_ && !input.last) break;
      // A number may hold the byte of a line break. In other files, that is more likely text.
      const bool is_number = input.own && width_ > 0 && rest.size() > width_ && rest[width_] == '\n';
      const size_t line_end = is_number ? width_ : rest.find('\n');
      if (line_end == std::string_view::npos && !input.last) break;
      std::string_view line = rest.substr(0, line_end);
      if (!input.own && line.size() > width_ && line.ends_with('\r')) line.remove_suffix(1);
      const size_t row = out_.AddRow();
      if (Status set = SetRawValue(line, "line", big_endian_, out_.root(), row); !set.ok()) {
        if (input.rejected == nullptr) return set;
        out_.Truncate(row);
        input.rejected->push_back({rest.substr(0, line_end), input.next, std::move(set)});
        ++input.bad_rows;
      }
      input.next = line_end == std::string_view::npos ? input.end : input.next + line_end + 1;
    }
    return OkStatus();
  }

 private:
  BatchFiller& out_;
  bool big_endian_;
  size_t width_;
};

class RawMessageDecoder final : public PaddedMessageDecoder {
 public:
  RawMessageDecoder(BatchFiller& out, bool big_endian, std::string charset)
      : PaddedMessageDecoder(out, /*ignore_errors=*/false, std::move(charset)), big_endian_(big_endian) {}

  void DecodeNull() override { out().AddRow(); }

 private:
  Status DecodePadded(std::string_view message) override {
    return SetRawValue(message, "message", big_endian_, out().root(), out().AddRow());
  }

  bool big_endian_;
};

struct RawWriter {
  static bool IsNull(const Batch& batch, size_t row) { return batch.column(0).IsNull(row); }
  static Status status() { return OkStatus(); }

  void Write(const Batch& batch, size_t row, std::string& out) const {
    const Column& column = batch.column(0);
    if (column.IsNull(row)) return;
    const TypeId id = column.type().id();
    const size_t width = RawWidth(id);
    if (width == 0) {
      out += column.at<std::string_view>(row);
      return;
    }
    uint64_t bits = 0;
    switch (id) {
      case TypeId::kBoolean: bits = column.at<bool>(row) ? 1 : 0; break;
      case TypeId::kFloat: bits = std::bit_cast<uint32_t>(static_cast<float>(column.at<double>(row))); break;
      case TypeId::kDouble: bits = std::bit_cast<uint64_t>(column.at<double>(row)); break;
      default: bits = column.at<int64_t>(row);
    }
    for (size_t i = 0; i < width; ++i) out += static_cast<char>(bits >> (8 * (big_endian ? width - 1 - i : i)));
  }

  bool big_endian;
};

// Refuses what a line cannot hold.
class RawLineWriter {
 public:
  explicit RawLineWriter(bool big_endian) : writer_{big_endian} {}

  void Write(const Batch& batch, size_t row, std::string& out) {
    const Column& column = batch.column(0);
    if (column.IsNull(row)) {
      status_.Update(InvalidArgument("a file in the format 'raw' cannot hold a NULL; filter it out, or use 'json'"));
    } else if (column.layout() == Layout::kString && column.at<std::string_view>(row).find('\n') != std::string::npos) {
      status_.Update(InvalidArgument(
          "{} holds a line break, so a file in the format 'raw' would have two rows for it; use 'csv' or 'json'",
          Quoted(column.at<std::string_view>(row))));
    }
    writer_.Write(batch, row, out);
  }
  [[nodiscard]] const Status& status() const { return status_; }

 private:
  RawWriter writer_;
  Status status_;
};

class RawFormat final : public StreamFormat {
 public:
  RawFormat(std::string charset_key, std::optional<std::string> charset, size_t width, bool big_endian)
      : charset_key_(std::move(charset_key)), charset_(std::move(charset)), width_(width), big_endian_(big_endian) {}

  std::optional<std::string> charset() const override { return charset_; }
  StatusOr<std::unique_ptr<Decoder>> MakeDecoder(BatchFiller& out, const TimeZone& /*zone*/,
                                                 std::string_view /*state*/) const override {
    return std::make_unique<RawDecoder>(out, width_, big_endian_);
  }
  StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const override {
    WEIR_RETURN_IF_ERROR(RequireUtf8ForWriting(charset_key_, charset_.value_or("")));
    return std::make_unique<LineEncoder<RawLineWriter>>(RawLineWriter(big_endian_));
  }
  StatusOr<std::unique_ptr<MessageDecoder>> MakeMessageDecoder(BatchFiller& out,
                                                               const TimeZone& /*zone*/) const override {
    return std::make_unique<RawMessageDecoder>(out, big_endian_, charset_.value_or(""));
  }
  StatusOr<std::unique_ptr<MessageEncoder>> MakeMessageEncoder() const override {
    WEIR_RETURN_IF_ERROR(RequireUtf8ForWriting(charset_key_, charset_.value_or("")));
    return std::make_unique<RowMessageEncoder<RawWriter>>(RawWriter{big_endian_});
  }

 private:
  std::string charset_key_;
  std::optional<std::string> charset_;
  size_t width_;
  bool big_endian_;
};

std::shared_ptr<const Format> MakeRawFormat(const FormatSpec& spec, TableOptions& options) {
  const Type& row_type = spec.row_type;
  const std::string charset_key = spec.name + ".charset";
  const std::string charset = ReadCharsetOption(charset_key, options);
  const bool big_endian = options.Choice(spec.name + ".endianness") == "big-endian";
  if (row_type.fields().size() != 1) {
    options.Fail(InvalidArgument("the format 'raw' needs exactly one physical column, but the table has {}",
                                 row_type.fields().size()));
    return nullptr;
  }
  const Type& type = row_type.child(0);
  if (type.layout() != Layout::kString && RawWidth(type.id()) == 0) {
    options.Fail(Unsupported("the format 'raw' cannot hold a {}; use STRING or BYTES", type.ToString()));
  }
  return std::make_shared<RawFormat>(charset_key, type.is_text() ? std::optional(charset) : std::nullopt,
                                     RawWidth(type.id()), big_endian);
}

}  // namespace

FormatFactory RawFactory() {
  using namespace declare;
  return {"raw",
          MakeRawFormat,
          {
              Text("charset", "For reading text: the character set, if it is not UTF-8."),
              Choice("endianness", "big-endian|little-endian", "The order of a number's bytes.").Default("big-endian"),
          }};
}

}  // namespace weir
