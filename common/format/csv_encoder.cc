#include <algorithm>

#include "common/format/csv_format.h"
#include "common/format/row_encoders.h"

namespace weir {
namespace {

class CsvWriter {
 public:
  explicit CsvWriter(const CsvOptions& options)
      : options_(options), dialect_(options.dialect), null_text_(options.null_literal.value_or("")) {
    lowest_plain_ = std::max<unsigned char>(dialect_.delimiter.front(), dialect_.quote.value_or('\r'));
    lowest_plain_ = std::max<unsigned char>(lowest_plain_, '\r') + 1;
  }

  void Write(const Batch& batch, size_t row, std::string& out) {
    for (size_t i = 0; i < batch.columns.size(); ++i) {
      if (i > 0) dialect_.delimiter.size() == 1 ? out += dialect_.delimiter.front() : out += dialect_.delimiter;
      WriteField(batch.column(i), row, out);
    }
  }
  static Status status() { return OkStatus(); }

 private:
  void WriteField(const Column& column, size_t row, std::string& out) {
    const Type& type = column.type();
    if (column.IsNull(row)) {
      out += null_text_;
    } else if (type.is_text()) {
      WriteText(column.at<std::string_view>(row), out);
    } else if (type.is_numeric() || type.id() == TypeId::kBoolean) {
      WriteBare(column, row, out);
    } else {
      text_.clear();
      WriteBare(column, row, text_);
      WriteText(text_, out);
    }
  }

  void WriteBare(const Column& column, size_t row, std::string& out) const {
    const Type& type = column.type();
    switch (column.IsNull(row) ? TypeId::kNull : type.id()) {
      case TypeId::kNull: out += null_text_; return;
      case TypeId::kBoolean: out += column.at<bool>(row) ? "true" : "false"; return;
      case TypeId::kFloat: WriteFloat(static_cast<float>(column.at<double>(row)), out); return;
      case TypeId::kDouble: WriteDouble(column.at<double>(row), out); return;
      case TypeId::kDecimal:
        WriteStoredDecimal(column.at<Int128>(row), type.scale(), options_.scientific_decimals, out);
        return;
      case TypeId::kChar:
      case TypeId::kVarchar: out += column.at<std::string_view>(row); return;
      case TypeId::kBinary:
      case TypeId::kVarbinary: WriteBase64(column.at<std::string_view>(row), out); return;
      case TypeId::kDate:
      case TypeId::kTime:
      case TypeId::kTimestamp:
      case TypeId::kTimestampLtz: WriteStoredTime(column, row, ' ', out); return;
      case TypeId::kArray: {
        const auto range = column.at<Range>(row);
        for (uint32_t i = 0; i < range.size; ++i) {
          if (i > 0) out += options_.element_delimiter;
          WriteBare(column.child(0), range.offset + i, out);
        }
        return;
      }
      case TypeId::kRow:
        for (size_t i = 0; i < column.child_count(); ++i) {
          if (i > 0) out += options_.element_delimiter;
          WriteBare(column.child(i), row, out);
        }
        return;
      default: WriteInteger(column.at<int64_t>(row), out);
    }
  }

  // Flink's rule, which quotes more than it must.
  bool WantsQuotes(std::string_view text) const {
    constexpr size_t kLongestPlain = 24;
    if (!dialect_.quote) return false;
    // A reader would take this for a byte order mark at the start of a file.
    if (text.size() > kLongestPlain || text.starts_with("\uFEFF")) return true;
    if (dialect_.comments && text.starts_with('#')) return true;
    return std::ranges::any_of(
        text, [&](char c) { return static_cast<unsigned char>(c) < lowest_plain_ || c == dialect_.escape; });
  }

  void WriteText(std::string_view text, std::string& out) const {
    if (!WantsQuotes(text)) {
      if (dialect_.quote || !dialect_.escape) {
        out += text;
        return;
      }
      for (const char c : text) {
        if (c == dialect_.escape || c == dialect_.delimiter.front() || c == '\n' || c == '\r') out += *dialect_.escape;
        out += c;
      }
      return;
    }
    const char quote = *dialect_.quote;
    out += quote;
    if (dialect_.escape || text.find(quote) != std::string_view::npos) {
      for (const char c : text) out.append(c == quote || c == dialect_.escape ? 2 : 1, c);
    } else {
      out += text;
    }
    out += quote;
  }

  const CsvOptions& options_;
  const CsvDialect& dialect_;
  std::string null_text_;
  // Text with a lower byte is quoted.
  unsigned lowest_plain_;
  std::string text_;
};

}  // namespace

std::unique_ptr<Encoder> MakeCsvEncoder(const CsvOptions& options) {
  return std::make_unique<LineEncoder<CsvWriter>>(CsvWriter(options));
}

std::unique_ptr<MessageEncoder> MakeCsvMessageEncoder(const CsvOptions& options) {
  return std::make_unique<RowMessageEncoder<CsvWriter>>(CsvWriter(options));
}

}  // namespace weir
