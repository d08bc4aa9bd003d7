#include <algorithm>

#include "common/base/scan.h"
#include "common/base/strings.h"
#include "formats/csv/csv_format.h"
#include "formats/csv/csv_layout.h"
#include "formats/text/padded_message_decoder.h"

namespace weir {
namespace {

// How text reaches one column, or one part of an ARRAY or a ROW.
struct CsvCell {
  CsvCell(ColumnFiller& filler, const TextStyle& style, const TimeZone& zone)
      : out(&filler), max_integer(MaxOfInteger(filler.type().id())), reader(filler, style, zone) {}

  ColumnFiller* out;
  int64_t max_integer;
  TextValueReader reader;
  // For each field of the table's ROW, null if it is not read. For an ARRAY, its element.
  std::vector<std::unique_ptr<CsvCell>> parts;
};

struct CsvColumn {
  CsvCell cell;
  // Its number in the table, and in the file.
  size_t index;
  size_t field = 0;
};

// The option that would settle what a value means, if there is one.
std::string CureForValue(std::string_view text, const Type& type, const CsvOptions& options) {
  const TextStyle& style = options.style;
  text = TrimSpace(text);
  if (MeansNoValue(text))
    return fmt::format("if this means no value, set '{}.null-literal' = '{}'", options.name, text);
  if (style.exact) return std::string(kCureForInference);
  const auto has_only = [&](std::string_view characters) {
    return text.find_first_not_of(characters) == std::string_view::npos;
  };
  if (type.is_numeric() && has_only("0123456789+-., '") && text.find_first_of(", '") != std::string_view::npos) {
    if (type.is_integer() || style.decimal_separator == ',') return "save numbers without separators of thousands";
    return fmt::format(
        "if the comma marks the decimals, set '{}.decimal-separator' = ','; save numbers without separators of "
        "thousands",
        options.name);
  }
  if (type.is_integer() && has_only("0123456789+-.") && text.find('.') != std::string_view::npos) {
    return "if the point marks decimals, declare the column as DECIMAL or DOUBLE; save numbers without separators of "
           "thousands";
  }
  if (type.is_numeric() && style.decimal_separator == ',' && text.find('.') != std::string_view::npos) {
    return fmt::format("'{}.decimal-separator' is ',', so a number cannot hold a point", options.name);
  }
  if (std::ranges::any_of(text, IsDecimalDigit)) {
    if (type.id() == TypeId::kDate) {
      return fmt::format("if this is a date, set '{}.date-format' to its pattern, such as 'dd/MM/yyyy'", options.name);
    }
    if (type.is_timestamp()) {
      return fmt::format("if this is a time, set '{}.timestamp-format' to its pattern, such as 'dd/MM/yyyy HH:mm:ss'",
                         options.name);
    }
  }
  return CureForBadRecord(options.name);
}

class CsvDecoder final : public Decoder {
 public:
  CsvDecoder(BatchFiller& out, const CsvOptions& options, const TimeZone& zone)
      : out_(out), options_(options), null_text_(options.null_literal.value_or("")), tokenizer_(options.dialect) {
    const std::span<const Field> read = out.root().type().fields();
    for (size_t i = 0; i < read.size(); ++i) {
      const size_t index = options.row_type.FindField(read[i].name).value();
      columns_.push_back({.cell = MakeCell(out.root().child(i), options.row_type.child(index), zone), .index = index});
    }
    // Flink reads an empty field as a value only in these cases.
    empty_fields_are_values_ =
        options.null_literal == "" || std::ranges::all_of(options.row_type.fields(), [](const Field& field) {
          return field.type.layout() == Layout::kString || field.type.id() == TypeId::kArray;
        });
  }

  void UseLayout(CsvLayout layout) {
    for (CsvColumn& column : columns_) column.field = layout.fields[column.index];
    // Where a query takes all inferred columns, it is to get all that the file has.
    if (options_.style.exact && !options_.ignore_errors && columns_.size() == layout.fields.size()) {
      for (uint32_t field = 0; field < layout.width; ++field) {
        if (std::ranges::count(layout.fields, field) == 0) spare_fields_.push_back(field);
      }
    }
    CsvDialect dialect = options_.dialect;
    dialect.delimiter = layout.delimiter;
    tokenizer_ = CsvTokenizer(std::move(dialect));
    layout_ = std::move(layout);
  }

  // Messages have no header, and no spreadsheet leaves blank rows among them.
  void ExpectMessages() {
    UseLayout(CsvLayout::InOrder(options_.dialect.delimiter, options_.row_type.fields().size()));
    empty_fields_are_values_ = true;
  }

  Status Decode(DecodeInput& input, size_t max_rows) override {
    if (!layout_) {
      WEIR_ASSIGN_OR_RETURN(std::optional<CsvLayout> layout, DetectCsvLayout(input, options_));
      if (!layout) return OkStatus();
      UseLayout(*std::move(layout));
      at_first_row_ = true;
    }
    while (out_.HasRoom(max_rows) && input.next != input.end) {
      const CsvTokenizer::Result result = tokenizer_.Next(input);
      if (result == CsvTokenizer::Result::kIncomplete) break;
      const char* next = tokenizer_.position();
      if (result == CsvTokenizer::Result::kRecord) [[likely]] {
        const char* const start = input.next;
        const size_t size = out_.size();
        if (Status added = AddRecord(input); !added.ok()) [[unlikely]] {
          if (input.rejected == nullptr) return added;
          out_.Truncate(size);
          input.rejected->push_back({{start, next}, input.next, std::move(added)});
          ++input.bad_rows;
        }
      } else if (result == CsvTokenizer::Result::kMalformed) {
        Status error = InvalidArgument("{}\n{}", tokenizer_.problem(), CureForBadRecord(options_.name));
        if (!options_.ignore_errors && input.rejected == nullptr) {
          input.next = next;
          return error;
        }
        next = CsvTokenizer::NextLine(next, input);
        if (next == nullptr) break;
        if (input.rejected != nullptr)
          input.rejected->push_back({{input.next, next}, tokenizer_.position(), std::move(error)});
        ++input.bad_rows;
      }
      input.next = next;
    }
    return OkStatus();
  }

  std::string state() const override { return layout_ ? layout_->Serialize() : ""; }

 private:
  CsvCell MakeCell(ColumnFiller& out, const Type& declared, const TimeZone& zone) const {
    CsvCell cell(out, options_.style, zone);
    for (const Field& part : declared.fields()) {
      const std::optional<size_t> read = declared.id() == TypeId::kRow ? out.type().FindField(part.name) : 0;

      cell.parts.push_back(read ? std::make_unique<CsvCell>(out.child(*read), options_.style, zone) : nullptr);
    }
    return cell;
  }

  Status AddRecord(DecodeInput& input) {
    const std::span<const CsvField> fields = tokenizer_.fields();
    const size_t width = layout_->width;
    if (fields[0].text.empty() || fields.size() != width) [[unlikely]] {
      // Programs write "" for a lone field that is empty.
      const bool may_be_row = empty_fields_are_values_ || input.own || (width == 1 && fields[0].quoted);
      if (AreBlank(fields) && !(may_be_row && fields.size() == width)) return OkStatus();
      if (fields.size() < width || !AreBlank(fields.subspan(width))) {
        if (!options_.ignore_errors) return ComplainOfWidth(fields.size());
        ++input.bad_rows;
        if (fields.size() > width) return OkStatus();
        ++input.bad_fields;
      }
    }
    for (const uint32_t field : spare_fields_) {
      if (!TrimSpace(fields[field].text).empty()) return ComplainOfSpareField(field, input);
    }
    // Weir puts a value in quotes if it has the text of a NULL.
    const bool quotes_tell = input.own && options_.dialect.quote;
    const size_t row = out_.AddRow();
    for (CsvColumn& column : columns_) {
      if (column.field >= fields.size()) continue;
      const CsvField& field = fields[column.field];
      const std::string_view text = tokenizer_.Text(field);
      if (quotes_tell ? !field.quoted && text == null_text_ : text == options_.null_literal) continue;
      if (SetCell(column.cell, text, !field.escaped, row)) [[likely]]
        continue;
      column.cell.out->Clear(row);
      if (!options_.ignore_errors) return ComplainOfValue(column, field, input);
      ++input.bad_rows;
      ++input.bad_fields;
    }
    at_first_row_ = false;
    if (out_.HasKey(row)) [[likely]]
      return OkStatus();
    if (!options_.ignore_errors) return out_.NullKeyError(row);
    out_.Truncate(row);
    ++input.bad_rows;
    return OkStatus();
  }

  static bool AreBlank(std::span<const CsvField> fields) {
    return std::ranges::all_of(fields, [](const CsvField& field) { return TrimSpace(field.text).empty(); });
  }

  // `text` is padded, and `lasts` as long as the batch or only for this call.
  bool SetCell(CsvCell& cell, std::string_view text, bool lasts, size_t row) {
    const Type& type = cell.out->type();
    if (type.is_text()) {
      if (!IsPaddedUtf8(text)) return false;
      cell.out->Set(row, lasts ? text : cell.out->Keep(text));
      return true;
    }
    if (type.is_integer()) {
      uint64_t value = 0;
      if (text.size() - 1 < 18 && ScanDigits(text.data(), value) == text.data() + text.size() &&
          value <= static_cast<uint64_t>(cell.max_integer) && !(options_.style.exact && HasLeadingZero(text))) {
        cell.out->Set(row, static_cast<int64_t>(value));
        return true;
      }
    } else if (text.size() == TextValueReader::kRecentTimestampSize &&
               cell.reader.ReadRecentTimestamp(text.data(), row)) {
      return true;
    }
    if (type.is_nested()) return SetParts(cell, text, lasts, row);
    return cell.reader.Read(text, row) || TrimSpace(text).empty();
  }

  bool SetParts(CsvCell& cell, std::string_view text, bool lasts, size_t row) {
    ColumnFiller& out = *cell.out;
    const bool is_array = out.type().id() == TypeId::kArray;
    const uint32_t first = out.element_count();
    if (!is_array && text.empty()) return true;
    out.SetPresent(row);
    uint32_t count = 0;
    for (size_t start = 0; !text.empty() && start <= text.size(); ++count) {
      const std::string_view part = text.substr(start, text.find(options_.element_delimiter, start) - start);
      start += part.size() + options_.element_delimiter.size();
      if (!is_array && (count >= cell.parts.size() || !cell.parts[count])) continue;
      const size_t part_row = is_array ? out.AddElement() : row;
      const bool is_good =
          part == options_.null_literal || SetCell(*cell.parts[is_array ? 0 : count], part, lasts, part_row);
      if (!is_good && !options_.ignore_errors) return false;
    }
    if (is_array) out.Set(row, Range{.offset = first, .size = count});
    return is_array || count == cell.parts.size() || options_.ignore_errors;
  }

  [[gnu::cold]] Status ComplainOfWidth(size_t count) const {
    return InvalidArgument(
        "the row has {} field{}, but {} are expected between the delimiters {}\n{}{}", count, count == 1 ? "" : "s",
        layout_->width, Quoted(layout_->delimiter),
        at_first_row_ && count == 1 ? "set 'csv.field-delimiter' if the file uses another; otherwise " : "",
        CureForBadRecord(options_.name));
  }

  [[gnu::cold]] Status ComplainOfSpareField(uint32_t field, DecodeInput& input) const {
    input.next = tokenizer_.fields()[field].text.data();
    const std::string_view name = field < layout_->header.size() ? TrimSpace(layout_->header[field]) : "";
    return InvalidArgument("the field {} is not among the inferred columns\n{}",
                           name.empty() ? std::to_string(field + 1) : Quoted(name), kCureForInference);
  }

  [[gnu::cold]] Status ComplainOfValue(const CsvColumn& column, const CsvField& field, DecodeInput& input) {
    const Field& declared = options_.row_type.fields()[column.index];
    const std::string_view text = tokenizer_.Text(field);
    input.next = field.text.data();
    if (!IsPaddedUtf8(text)) {
      return InvalidArgument(
          "column '{}': the text is not UTF-8\nset '{}.encoding' to the file's, such as 'Windows-1252' or 'Shift_JIS'",
          declared.name, options_.name);
    }
    const bool may_be_header = at_first_row_ && !options_.header && std::ranges::none_of(text, IsDecimalDigit);
    return InvalidArgument("column '{}': {}\n{}{}", declared.name,
                           DescribeBadValue(text, declared.type, options_.style),
                           may_be_header ? "if this line is a header, set 'csv.header' = 'true'; otherwise " : "",
                           CureForValue(text, declared.type, options_));
  }

  BatchFiller& out_;
  const CsvOptions& options_;
  std::string null_text_;
  CsvTokenizer tokenizer_;
  std::vector<CsvColumn> columns_;
  // Those that must be blank.
  std::vector<uint32_t> spare_fields_;
  // Otherwise a row of only empty fields is a spreadsheet's blank row.
  bool empty_fields_are_values_;
  std::optional<CsvLayout> layout_;
  bool at_first_row_ = false;
};

class CsvMessageDecoder final : public PaddedMessageDecoder {
 public:
  CsvMessageDecoder(BatchFiller& out, const CsvOptions& options, const TimeZone& zone)
      : PaddedMessageDecoder(out, options.ignore_errors, options.charset), lines_(out, options, zone) {
    lines_.ExpectMessages();
  }

 private:
  Status DecodePadded(std::string_view message) override {
    // An empty message is an empty line, which is how a single NULL is written.
    static constexpr char kEmptyLine[1 + kScanPadding] = "\n";
    if (message.empty()) message = kEmptyLine;
    DecodeInput input = {.next = message.data(), .end = message.data() + message.size(), .last = true};
    Status status = lines_.Decode(input, SIZE_MAX);
    CountBadRows(input.bad_rows, input.bad_fields);
    return status;
  }

  CsvDecoder lines_;
};

}  // namespace

StatusOr<std::unique_ptr<Decoder>> MakeCsvDecoder(BatchFiller& out, const CsvOptions& options, const TimeZone& zone,
                                                  std::string_view state) {
  auto decoder = std::make_unique<CsvDecoder>(out, options, zone);
  if (!state.empty()) {
    WEIR_ASSIGN_OR_RETURN(CsvLayout layout, CsvLayout::Deserialize(state, options));
    decoder->UseLayout(std::move(layout));
  }
  return decoder;
}

std::unique_ptr<MessageDecoder> MakeCsvMessageDecoder(BatchFiller& out, const CsvOptions& options,
                                                      const TimeZone& zone) {
  return std::make_unique<CsvMessageDecoder>(out, options, zone);
}

}  // namespace weir
