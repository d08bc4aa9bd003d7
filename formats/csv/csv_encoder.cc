#include <algorithm>
#include <cctype>

#include "common/base/strings.h"
#include "common/format/stored_text.h"
#include "formats/csv/csv_format.h"
#include "formats/text/row_encoders.h"

namespace weir {
namespace {

constexpr std::string_view kSetNullLiteral = "set '{}.null-literal' to a text that no value has";

class CsvWriter {
 public:
  CsvWriter(const CsvOptions& options, bool to_file)
      : options_(options),
        dialect_(options.dialect),
        null_text_(options.null_literal.value_or("")),
        quotes_tell_(to_file && dialect_.quote) {
    lowest_plain_ = std::max<unsigned char>(dialect_.delimiter.front(), dialect_.quote.value_or('\r'));
    lowest_plain_ = std::max<unsigned char>(lowest_plain_, '\r') + 1;
    const auto is_in_numbers = [](unsigned char c) { return std::isalnum(c) != 0 || c == '+' || c == '-' || c == '.'; };
    numbers_are_plain_ = null_text_.empty() && !is_in_numbers(dialect_.delimiter.front()) &&
                         !is_in_numbers(dialect_.quote.value_or('"')) && !is_in_numbers(dialect_.escape.value_or('"'));
  }

  void Write(const Batch& batch, size_t row, std::string& out) {
    for (size_t i = 0; i < batch.columns.size(); ++i) {
      if (i > 0) dialect_.delimiter.size() == 1 ? out += dialect_.delimiter.front() : out += dialect_.delimiter;
      column_ = i;
      WriteField(batch.column(i), row, out);
    }
  }
  const Status& status() const { return status_; }

 private:
  void WriteField(const Column& column, size_t row, std::string& out) {
    const Type& type = column.type();
    if (column.IsNull(row)) {
      out += null_text_;
      return;
    }
    if (type.is_text()) return WriteText(column.at<std::string_view>(row), out);
    const bool is_word = type.is_numeric() || type.id() == TypeId::kBoolean;
    if (is_word && numbers_are_plain_) return WriteBare(column, row, out);
    text_.clear();
    WriteBare(column, row, text_);
    if (is_word && text_ != null_text_ && !HoldsMark(text_)) {
      out += text_;
    } else {
      WriteText(text_, out);
    }
  }

  // Of an ARRAY or a ROW, whose parts have no quotes or escapes of their own.
  void WritePart(const Column& column, size_t row, size_t index, size_t count, std::string& out) {
    if (index > 0) out += options_.element_delimiter;
    const size_t start = out.size();
    WriteBare(column, row, out);
    const std::string_view part = std::string_view(out).substr(start);
    if (part.find(options_.element_delimiter) != std::string_view::npos) {
      Refuse(fmt::format("the element {}, which holds the delimiter of elements", Quoted(part)),
             "set '{}.array-element-delimiter' to something else");
    } else if (column.IsNull(row) ? !options_.null_literal && (count == 1 || column.layout() == Layout::kString)
                                  : part == options_.null_literal) {
      Refuse("an element that could be NULL or not", kSetNullLiteral);
    } else if (count == 1 && part.empty()) {
      Refuse("a lone element that is empty", "use the format 'json' instead of '{}'");
    }
  }

  void WriteBare(const Column& column, size_t row, std::string& out) {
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
        for (uint32_t i = 0; i < range.size; ++i) WritePart(column.child(0), range.offset + i, i, range.size, out);
        return;
      }
      case TypeId::kRow:
        for (size_t i = 0; i < column.child_count(); ++i) WritePart(column.child(i), row, i, column.child_count(), out);
        return;
      default: WriteInteger(column.at<int64_t>(row), out);
    }
  }

  bool HoldsMark(std::string_view text) const {
    return std::ranges::any_of(
        text, [&](char c) { return c == dialect_.delimiter.front() || c == dialect_.quote || c == dialect_.escape; });
  }

  // Flink's rule, which quotes more than it must, and for what would pass for a NULL.
  bool WantsQuotes(std::string_view text) const {
    constexpr size_t kLongestPlain = 24;
    if (text == null_text_) return true;
    // A reader would take this for a byte order mark at the start of a file.
    if (text.size() > kLongestPlain || text.starts_with("\uFEFF")) return true;
    if (dialect_.comments && text.starts_with('#')) return true;
    return std::ranges::any_of(
        text, [&](char c) { return static_cast<unsigned char>(c) < lowest_plain_ || c == dialect_.escape; });
  }

  void WriteUnquoted(std::string_view text, std::string& out) {
    const size_t comment = dialect_.comments && column_ == 0 ? text.find_first_not_of(' ') : std::string_view::npos;
    for (size_t i = 0; i < text.size(); ++i) {
      const char c = text[i];
      if (c == dialect_.escape || c == '\n' || c == '\r' || (i == comment && c == '#') ||
          (c == dialect_.delimiter.front() && text.substr(i).starts_with(dialect_.delimiter))) {
        if (!dialect_.escape) {
          return Refuse(fmt::format("{}, which needs quotes or an escape", Quoted(text)),
                        "set '{0}.escape-character', or remove '{0}.disable-quote-character'");
        }
        out += *dialect_.escape;
      }
      out += c;
    }
  }

  void WriteText(std::string_view text, std::string& out) {
    if (!quotes_tell_ && text == options_.null_literal && !text.empty())
      Refuse(fmt::format("{}, the text of a NULL", Quoted(text)), kSetNullLiteral);
    if (!dialect_.quote) return WriteUnquoted(text, out);
    if (!WantsQuotes(text)) {
      out += text;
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

  // `cure` has a place for the format's name.
  [[gnu::cold]] void Refuse(const std::string& value, std::string_view cure) {
    status_.Update(InvalidArgument("column '{}' has {}, so the row could not be read back; {}",
                                   options_.row_type.fields()[column_].name, value,
                                   fmt::format(fmt::runtime(cure), options_.name)));
  }

  const CsvOptions& options_;
  const CsvDialect& dialect_;
  std::string null_text_;
  // Whether the reader will take that text in quotes for a value. See DecodeInput::own.
  bool quotes_tell_;
  // Text with a lower byte is quoted.
  unsigned lowest_plain_;
  // Whether no number can be taken for a NULL, or hold a character with a meaning.
  bool numbers_are_plain_;
  size_t column_ = 0;
  std::string text_;
  Status status_;
};

}  // namespace

std::unique_ptr<Encoder> MakeCsvEncoder(const CsvOptions& options) {
  return std::make_unique<LineEncoder<CsvWriter>>(CsvWriter(options, /*to_file=*/true));
}

std::unique_ptr<MessageEncoder> MakeCsvMessageEncoder(const CsvOptions& options) {
  return std::make_unique<RowMessageEncoder<CsvWriter>>(CsvWriter(options, /*to_file=*/false));
}

}  // namespace weir
