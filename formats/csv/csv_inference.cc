#include "formats/csv/csv_inference.h"

#include <algorithm>
#include <map>

#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "formats/csv/csv_header_guess.h"
#include "formats/csv/csv_layout.h"
#include "formats/text/type_guess.h"

namespace weir {
namespace {

// The start of a file, by one delimiter.
struct Shape {
  CsvSample sample;
  // The usual number of fields, and how many of the records have it.
  size_t width = 0;
  size_t agreeing = 0;
};

Shape LikeliestShape(DecodeInput input, const CsvOptions& options) {
  Shape best;
  const auto merit = [](const Shape& shape) { return std::tuple(shape.width > 1, shape.agreeing, shape.width); };
  for (const std::string& delimiter : CsvDelimiters(input, options)) {
    Shape shape = {SampleCsv(input, options.dialect, delimiter)};
    std::map<size_t, size_t> widths;
    for (const SampledRecord& record : shape.sample.records) ++widths[record.fields.size()];
    for (const auto& [width, count] : widths) {
      if (count >= shape.agreeing) std::tie(shape.width, shape.agreeing) = std::pair(width, count);
    }
    if (best.sample.delimiter.empty() || merit(shape) > merit(best)) best = std::move(shape);
  }
  return best;
}

std::string Shown(const SampledRecord& record) {
  const std::string_view text(record.start, record.end);
  return Quoted(text.substr(0, text.find_last_not_of("\r\n") + 1));
}

// A spreadsheet may pad it to the full width.
bool MayBeTitle(const SampledRecord& record, const CsvOptions& options) {
  TypeGuess guess;
  for (const std::string& field : record.fields) guess.Add(field, options.style);
  return record.FilledFields() == 1 && !guess.type().is_numeric();
}

// The records from the header on, or none if there is no header. Lines above it are passed over only where they
// cannot be rows.
StatusOr<std::span<const SampledRecord>> FindHeader(const Shape& shape, const CsvOptions& options) {
  const std::span<const SampledRecord> records = shape.sample.records;
  const auto is_title = [&](const SampledRecord& record) { return shape.width > 1 && MayBeTitle(record, options); };
  const std::span<const SampledRecord> below(std::ranges::find_if_not(records, is_title), records.end());
  const bool has_titles = below.size() < records.size() && !below.empty() && below[0].fields.size() == shape.width;
  const bool starts_evenly = records[0].fields.size() == shape.width;
  if (has_titles) {
    const HeaderGuess guess = GuessHeader(below, options);
    if (guess == HeaderGuess::kEvident) return below;
    if (options.header == true && (guess == HeaderGuess::kLikely || !starts_evenly)) return below;
  }
  if (!starts_evenly) {
    return InvalidArgument(
        "the line {} has {} field{}, but most have {}; {}declare the columns, or make the rows alike",
        Shown(records[0]), records[0].fields.size(), records[0].fields.size() == 1 ? "" : "s", shape.width,
        has_titles ? "set 'csv.header' = 'true' if it is a title above a header, " : "");
  }
  const HeaderGuess guess = options.header == true ? HeaderGuess::kEvident : GuessHeader(records, options);
  if (guess == HeaderGuess::kInDoubt) {
    return InvalidArgument("the line {} may be a header or a row; set 'csv.header' to 'true' or 'false'",
                           Shown(records[0]));
  }
  return guess == HeaderGuess::kRow ? std::span<const SampledRecord>() : records;
}

// `records` begin with the header.
StatusOr<std::vector<Field>> NamedColumns(std::span<const SampledRecord> records) {
  const std::vector<std::string>& header = records.front().fields;
  std::vector<Field> columns;
  for (size_t i = 0; i < header.size(); ++i) {
    std::string name(TrimSpace(header[i]));
    if (name.empty()) {
      const auto filled = std::ranges::find_if(records, [&](const SampledRecord& record) {
        return i < record.fields.size() && !TrimSpace(record.fields[i]).empty();
      });
      if (filled == records.end()) continue;
      // Data frames leave their first column, the labels of the rows, without a name.
      if (i > 0) {
        return InvalidArgument(
            "the header has no name for column {}, which holds {}; name it, remove any row above the header, or "
            "declare the columns",
            i + 1, Quoted(filled->fields[i]));
      }
      name = UnnamedCsvColumn(i);
    }
    if (!IsValidUtf8(name)) {
      return InvalidArgument("the header is not UTF-8; set 'csv.encoding' to the file's, such as 'Windows-1252'");
    }
    if (std::ranges::count(columns, name, &Field::name) > 0) {
      return InvalidArgument(
          "the header has two columns named {}; rename one, or set 'csv.header' = 'false' if it is a row",
          Quoted(name));
    }
    columns.push_back({name, Type::String()});
  }
  return columns;
}

StatusOr<std::vector<Field>> TextColumns(const Shape& shape, const CsvOptions& options, bool is_own) {
  if (shape.width == 0) return InvalidArgument("no row tells the columns; declare them");
  if (options.header.value_or(!is_own)) {
    WEIR_ASSIGN_OR_RETURN(const std::span<const SampledRecord> records, FindHeader(shape, options));
    if (!records.empty()) return NamedColumns(records);
  }
  std::vector<Field> columns;
  columns.reserve(shape.width);
  for (size_t i = 0; i < shape.width; ++i) columns.push_back({UnnamedCsvColumn(i), Type::String()});
  return columns;
}

// Finds the columns in each file just as its reader will.
Status GuessTypes(DecodeInput input, const CsvOptions& options, std::vector<TypeGuess>& guesses) {
  const StatusOr<std::optional<CsvLayout>> layout = DetectCsvLayout(input, options);
  if (!layout.ok())
    return InvalidArgument("the files do not agree: {}", SplitText(Message(layout.status()), '\n').front());
  if (!*layout) return OkStatus();
  if ((*layout)->header.empty() && !options.header && !input.own) {
    const CsvSample start = SampleCsv(input, options.dialect, (*layout)->delimiter);
    if (!start.records.empty() && GuessHeader(start.records, options) == HeaderGuess::kEvident) {
      return InvalidArgument("the files do not agree: one has the header {}; read them as two tables",
                             Shown(start.records[0]));
    }
  }
  CsvDialect dialect = options.dialect;
  dialect.delimiter = (*layout)->delimiter;
  CsvTokenizer tokenizer(dialect);
  for (; input.next != input.end; input.next = tokenizer.position()) {
    const CsvTokenizer::Result result = tokenizer.Next(input);
    if (result == CsvTokenizer::Result::kIncomplete || result == CsvTokenizer::Result::kMalformed) break;
    if (result == CsvTokenizer::Result::kComment || tokenizer.fields().size() < (*layout)->width) continue;
    for (size_t column = 0; column < guesses.size(); ++column) {
      const std::string_view text = tokenizer.Text(tokenizer.fields()[(*layout)->fields[column]]);
      if (text != options.null_literal) guesses[column].Add(text, options.style);
    }
  }
  return OkStatus();
}

}  // namespace

StatusOr<Type> InferCsvRowType(std::span<const DecodeInput> samples, const CsvOptions& options) {
  constexpr size_t kMostColumns = 4096;
  CsvOptions as_text = options;
  as_text.row_type = Type::Row({});
  const Shape shape = LikeliestShape(samples.front(), as_text);
  if (shape.width > kMostColumns)
    return InvalidArgument("it has more than {} columns; declare those that are needed", kMostColumns);
  WEIR_ASSIGN_OR_RETURN(std::vector<Field> columns, TextColumns(shape, options, samples.front().own));
  as_text.row_type = Type::Row(columns);
  std::vector<TypeGuess> guesses(columns.size());
  for (const DecodeInput& sample : samples) WEIR_RETURN_IF_ERROR(GuessTypes(sample, as_text, guesses));
  // Beside 1,5 the point of 15.000 may group thousands.
  const bool points_in_doubt =
      shape.sample.delimiter != "," && std::ranges::any_of(guesses, &TypeGuess::has_decimal_commas);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!points_in_doubt || guesses[i].type() != Type::Double()) columns[i].type = guesses[i].type();
  }
  return Type::Row(std::move(columns));
}

}  // namespace weir
