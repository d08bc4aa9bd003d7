#include "common/format/csv_format.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/format/charset.h"
#include "common/format/csv_layout.h"
#include "common/format/inference.h"
#include "common/format/json_scanner.h"
#include "common/format/record_start.h"

namespace weir {
namespace {

bool FitsCsvField(const Type& type) {
  if (type.id() == TypeId::kMap || type.id() == TypeId::kMultiset) return false;
  return std::ranges::none_of(type.fields(), [](const Field& field) { return field.type.is_nested(); });
}

// One character, or one escape such as \t or \u0001.
std::optional<std::string> ReadDelimiter(TableOptions& options) {
  const std::string key = "csv.field-delimiter";
  std::optional<std::string> delimiter = options.Text(key);
  if (!delimiter) return std::nullopt;
  if (delimiter->size() > 1 && delimiter->starts_with('\\')) {
    const std::string quoted = '"' + *delimiter + '"' + std::string(kScanPadding, '\0');
    JsonScanner scanner;
    if (std::string_view text; scanner.String(quoted.data(), text) != nullptr) delimiter = text;
  }

  if (std::ranges::count_if(*delimiter, StartsCharacter) == 1 && *delimiter != "\n" && *delimiter != "\r") {
    return delimiter;
  }
  options.Reject(key, "must be one character other than a line break, or an escape such as '\\t'");
  return std::nullopt;
}

std::optional<char> ReadAsciiCharacter(const std::string& key, TableOptions& options) {
  const std::optional<std::string> text = options.Text(key);
  if (!text) return std::nullopt;
  if (text->size() == 1 && text->find_first_of(std::string_view("\0\r\n", 3)) == std::string::npos)
    return text->front();
  options.Reject(key, "must be one ASCII character other than a line break");
  return std::nullopt;
}

class CsvFormat final : public Format {
 public:
  explicit CsvFormat(CsvOptions options) : options_(std::move(options)) {}

  std::optional<std::string> charset() const override { return options_.charset; }
  StatusOr<std::unique_ptr<Decoder>> MakeDecoder(BatchFiller& out, const TimeZone& zone,
                                                 std::string_view state) const override {
    return MakeCsvDecoder(out, options_, zone, state);
  }
  StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const override {
    WEIR_RETURN_IF_ERROR(RequireUtf8ForWriting("csv.encoding", options_.charset));
    for (const auto& [key, is_set] : {std::pair("csv.header", options_.header.value_or(false)),
                                      std::pair("csv.decimal-separator", options_.style.decimal_separator != '.'),
                                      std::pair("csv.date-format", options_.style.read_date != nullptr),
                                      std::pair("csv.timestamp-format", options_.style.read_timestamp != nullptr)}) {
      if (is_set) return Unsupported("the option '{}' is not supported for writing; remove it", key);
    }
    return MakeCsvEncoder(options_);
  }

  [[nodiscard]] StatusOr<std::optional<uint64_t>> FindRecordStart(const ReadRange& read, uint64_t from,
                                                                  std::string_view state) const override {
    // Each of these can make a quote or a line break mean something else.
    if (options_.ignore_errors || options_.dialect.escape || options_.dialect.comments) return std::nullopt;
    WEIR_ASSIGN_OR_RETURN(const CsvLayout layout, CsvLayout::Deserialize(state, options_.row_type.fields().size()));
    CsvDialect dialect = options_.dialect;
    dialect.delimiter = layout.delimiter;
    return FindCsvRecordStart(read, from, dialect);
  }

  [[nodiscard]] StatusOr<Type> InferRowType(std::span<const DecodeInput> samples) const override {
    return InferCsvRowType(samples, options_);
  }

 private:
  CsvOptions options_;
};

}  // namespace

std::shared_ptr<const Format> MakeCsvFormat(const Type& row_type, TableOptions& options) {
  for (const Field& field : row_type.fields()) {
    if (FitsCsvField(field.type)) continue;
    options.Fail(Unsupported("the format 'csv' cannot hold the column '{}' of type {}; use 'json'", field.name,
                             field.type.ToString()));
  }
  CsvOptions csv = {.row_type = row_type};
  if (std::optional<std::string> delimiter = ReadDelimiter(options)) {
    csv.dialect.delimiter = *std::move(delimiter);
    csv.delimiter_is_set = true;
  }
  const std::optional<char> quote = ReadAsciiCharacter("csv.quote-character", options);
  csv.dialect.quote = quote.value_or('"');
  if (options.Switch("csv.disable-quote-character", false)) {
    if (quote) options.Reject("csv.quote-character", "cannot be combined with 'csv.disable-quote-character'");
    csv.dialect.quote.reset();
  }
  csv.dialect.escape = ReadAsciiCharacter("csv.escape-character", options);
  // A doubled quote needs no help.
  if (csv.dialect.escape == csv.dialect.quote) csv.dialect.escape.reset();
  if (csv.dialect.delimiter.front() == csv.dialect.quote || csv.dialect.delimiter.front() == csv.dialect.escape) {
    options.Reject("csv.field-delimiter", "must differ from the quote and escape characters");
  }
  csv.dialect.comments = options.Switch("csv.allow-comments", false);
  csv.ignore_errors = IgnoresParseErrors("csv", options);
  csv.null_literal = options.Text("csv.null-literal");
  csv.element_delimiter = options.Text("csv.array-element-delimiter").value_or(";");
  if (csv.element_delimiter.empty()) options.Reject("csv.array-element-delimiter", "must not be empty");
  csv.scientific_decimals = options.Switch("csv.write-bigdecimal-in-scientific-notation", true);

  if (options.Text("csv.header")) csv.header = options.Switch("csv.header", false);
  csv.charset = ReadCharsetOption("csv.encoding", options);
  csv.style.read_date = ReadTimePatternOption("csv.date-format", options);
  csv.style.read_timestamp = ReadTimePatternOption("csv.timestamp-format", options);
  csv.style.decimal_separator = options.Choice("csv.decimal-separator", {".", ","}).front();
  return std::make_shared<CsvFormat>(std::move(csv));
}

}  // namespace weir
