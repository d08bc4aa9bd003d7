#include "formats/csv/csv_format.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/data/json_scanner.h"
#include "formats/csv/csv_inference.h"
#include "formats/csv/csv_layout.h"
#include "formats/csv/record_start.h"
#include "formats/text/charset_option.h"

namespace weir {
namespace {

bool FitsCsvField(const Type& type) {
  if (type.id() == TypeId::kMap || type.id() == TypeId::kMultiset) return false;
  return std::ranges::none_of(type.fields(), [](const Field& field) { return field.type.is_nested(); });
}

// One character, or one escape such as \t or \u0001.
std::optional<std::string> ReadDelimiter(const std::string& key, TableOptions& options) {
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

class CsvFormat final : public StreamFormat {
 public:
  explicit CsvFormat(CsvOptions options) : options_(std::move(options)) {}

  std::optional<std::string> charset() const override { return options_.charset; }
  StatusOr<std::unique_ptr<Decoder>> MakeDecoder(BatchFiller& out, const TimeZone& zone,
                                                 std::string_view state) const override {
    return MakeCsvDecoder(out, options_, zone, state);
  }
  StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const override {
    WEIR_RETURN_IF_ERROR(CheckWritable());
    return MakeCsvEncoder(options_);
  }
  StatusOr<std::unique_ptr<MessageDecoder>> MakeMessageDecoder(BatchFiller& out, const TimeZone& zone) const override {
    return MakeCsvMessageDecoder(out, options_, zone);
  }
  StatusOr<std::unique_ptr<MessageEncoder>> MakeMessageEncoder() const override {
    WEIR_RETURN_IF_ERROR(CheckWritable());
    return MakeCsvMessageEncoder(options_);
  }

  [[nodiscard]] StatusOr<std::optional<uint64_t>> FindRecordStart(const ReadRange& read, uint64_t from,
                                                                  std::string_view state) const override {
    // Each of these can make a quote or a line break mean something else.
    if (options_.ignore_errors || options_.dialect.escape || options_.dialect.comments) return std::nullopt;
    WEIR_ASSIGN_OR_RETURN(const CsvLayout layout, CsvLayout::Deserialize(state, options_));
    CsvDialect dialect = options_.dialect;
    dialect.delimiter = layout.delimiter;
    return FindCsvRecordStart(read, from, dialect);
  }

  [[nodiscard]] StatusOr<Type> InferRowType(std::span<const DecodeInput> samples) const override {
    return InferCsvRowType(samples, options_);
  }

 private:
  Status CheckWritable() const {
    WEIR_RETURN_IF_ERROR(RequireUtf8ForWriting(options_.name + ".encoding", options_.charset));
    for (const auto& [key, is_set] : {std::pair("header", options_.header.value_or(false)),
                                      std::pair("decimal-separator", options_.style.decimal_separator != '.'),
                                      std::pair("date-format", options_.style.read_date != nullptr),
                                      std::pair("timestamp-format", options_.style.read_timestamp != nullptr)}) {
      if (is_set) return Unsupported("the option '{}.{}' is not supported for writing; remove it", options_.name, key);
    }
    return OkStatus();
  }

  CsvOptions options_;
};

std::shared_ptr<const Format> MakeCsvFormat(const FormatSpec& spec, TableOptions& options) {
  const std::string& name = spec.name;
  for (const Field& field : spec.row_type.fields()) {
    if (FitsCsvField(field.type)) continue;
    options.Fail(Unsupported("the format 'csv' cannot hold the column '{}' of type {}; use 'json'", field.name,
                             field.type.ToString()));
  }
  CsvOptions csv = {.name = name, .row_type = spec.row_type};
  if (std::optional<std::string> delimiter = ReadDelimiter(name + ".field-delimiter", options)) {
    csv.dialect.delimiter = *std::move(delimiter);
    csv.delimiter_is_set = true;
  }
  csv.dialect.quote = ReadAsciiCharacter(name + ".quote-character", options);
  if (options.Switch(name + ".disable-quote-character")) {
    if (options.Has(name + ".quote-character"))
      options.Reject(name + ".quote-character",
                     fmt::format("cannot be combined with '{}.disable-quote-character'", name));
    csv.dialect.quote.reset();
  }
  csv.dialect.escape = ReadAsciiCharacter(name + ".escape-character", options);
  // A doubled quote needs no help.
  if (csv.dialect.escape == csv.dialect.quote) csv.dialect.escape.reset();
  if (csv.dialect.delimiter.front() == csv.dialect.quote || csv.dialect.delimiter.front() == csv.dialect.escape) {
    options.Reject(name + ".field-delimiter", "must differ from the quote and escape characters");
  }
  csv.dialect.comments = options.Switch(name + ".allow-comments");
  csv.ignore_errors = IgnoresParseErrors(name, options);
  csv.null_literal = options.Text(name + ".null-literal");
  csv.element_delimiter = options.Text(name + ".array-element-delimiter").value();
  if (csv.element_delimiter.empty()) options.Reject(name + ".array-element-delimiter", "must not be empty");
  csv.scientific_decimals = options.Switch(name + ".write-bigdecimal-in-scientific-notation");

  if (options.Has(name + ".header")) csv.header = options.Switch(name + ".header");
  if (spec.use.messages && csv.header == true)
    options.Reject(name + ".header", "does not suit messages, which have none");
  csv.charset = ReadCharsetOption(name + ".encoding", options);
  csv.style.read_date = ReadTimePatternOption(name + ".date-format", options);
  csv.style.read_timestamp = ReadTimePatternOption(name + ".timestamp-format", options);
  csv.style.decimal_separator = options.Choice(name + ".decimal-separator").front();
  csv.style.exact = spec.inferred;
  return std::make_shared<CsvFormat>(std::move(csv));
}

}  // namespace

FormatFactory CsvFactory() {
  using namespace declare;
  return {
      "csv",
      MakeCsvFormat,
      {
          Text("field-delimiter",
               "One character, or an escape such as `\\t`. Without it, a comma is written, and a file that is read "
               "[tells its own](files.md#what-needs-no-option)."),
          Text("quote-character", "What encloses a field.").Default("\""),
          Switch("disable-quote-character", "Whether quotes are plain text.").Default("false"),
          Text("escape-character", "What makes the next character plain."),
          Switch("allow-comments", "Whether lines that begin with `#` are skipped.").Default("false"),
          kIgnoreParseErrorsOption,
          Text("array-element-delimiter", "What stands between the elements of an `ARRAY` or a `ROW`.").Default(";"),
          Text("null-literal", "The text of NULL."),
          Switch("write-bigdecimal-in-scientific-notation", "Whether a `DECIMAL` may be written as `1E+5`.")
              .Default("true"),
          Switch("header",
                 "Beyond Flink's, for reading: whether files begin with a header. Without it, each file tells."),
          Text("encoding", "Beyond Flink's, for reading: the character set, if it is not UTF-8 or UTF-16."),
          Choice("decimal-separator", ".|,", "Beyond Flink's, for reading: what stands before a fraction.")
              .Default("."),
          Text("date-format", "Beyond Flink's, for reading: a Java pattern for dates."),
          Text("timestamp-format", "Beyond Flink's, for reading: a Java pattern for timestamps."),
      }};
}

}  // namespace weir
