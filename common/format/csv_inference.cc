#include <algorithm>
#include <map>

#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/format/csv_layout.h"
#include "common/format/inference.h"
#include "common/format/type_guess.h"

namespace weir {
namespace {

// Where a file's table begins, by one delimiter.
struct Shape {
  std::string delimiter;
  // The first record of the usual width, and how many of the sampled ones have that width.
  std::vector<std::string> first;
  size_t agreeing = 0;
  // The record of that width after it.
  std::vector<std::string> second;
};

Shape ShapeOf(const CsvSample& sample) {
  std::map<size_t, size_t> widths;
  for (const SampledRecord& record : sample.records) ++widths[record.fields.size()];
  Shape shape = {sample.delimiter};
  size_t usual = 0;
  for (const auto& [width, count] : widths) {
    if (count >= shape.agreeing) std::tie(usual, shape.agreeing) = std::pair(width, count);
  }
  // A spreadsheet pads its titles to the full width.
  for (const size_t least_filled : {std::min<size_t>(usual, 2), size_t{1}}) {
    for (const SampledRecord& record : sample.records) {
      if (record.fields.size() != usual || !shape.second.empty()) continue;
      if (!shape.first.empty() || record.FilledFields() >= least_filled)
        (shape.first.empty() ? shape.first : shape.second) = record.fields;
    }
    if (!shape.first.empty()) break;
  }
  return shape;
}

Shape LikeliestShape(DecodeInput input, const CsvOptions& options) {
  Shape best;
  const auto merit = [](const Shape& shape) {
    return std::tuple(shape.first.size() > 1, shape.agreeing, shape.first.size());
  };
  for (const std::string& delimiter : CsvDelimiters(input, options)) {
    Shape shape = ShapeOf(SampleCsv(input, options.dialect, delimiter));
    if (best.delimiter.empty() || merit(shape) > merit(best)) best = std::move(shape);
  }
  return best;
}

bool LooksLikeHeader(const std::vector<std::string>& fields, const TextStyle& style) {
  return std::ranges::all_of(fields, [&](const std::string& field) {
    TypeGuess guess;
    guess.Add(field, style);
    return guess.type().is_text();
  });
}

StatusOr<std::vector<Field>> TextColumns(const Shape& shape, const CsvOptions& options) {
  const bool has_header = options.header.value_or(LooksLikeHeader(shape.first, options.style));
  std::vector<Field> columns;
  for (size_t i = 0; i < shape.first.size(); ++i) {
    const std::string name = has_header ? std::string(TrimSpace(shape.first[i])) : fmt::format("f{}", i);
    if (!IsValidUtf8(name)) {
      return InvalidArgument("the header is not UTF-8; set 'csv.encoding' to the file's, such as 'Windows-1252'");
    }
    if (std::ranges::count(columns, name, &Field::name) > 0) {
      return InvalidArgument(
          "the header has two columns named {}; rename one, or set 'csv.header' = 'false' if it is a row",
          Quoted(name));
    }
    // Data frames leave their first column, the row numbers, without a name.
    if (name.empty() && i > 0 && !shape.second.empty() && !TrimSpace(shape.second[i]).empty()) {
      return InvalidArgument(
          "the header has no name for column {}, which holds {}; name it, remove any row above the header, or "
          "declare the columns",
          i + 1, Quoted(shape.second[i]));
    }
    if (!name.empty()) columns.push_back({name, Type::String()});
  }
  if (columns.empty()) return InvalidArgument("no row tells the columns; declare them");
  return columns;
}

// Finds the columns in each file just as its reader will.
Status GuessTypes(DecodeInput input, const CsvOptions& options, std::vector<TypeGuess>& guesses) {
  const StatusOr<std::optional<CsvLayout>> layout = DetectCsvLayout(input, options);
  if (!layout.ok())
    return InvalidArgument("the files do not agree: {}", SplitText(Message(layout.status()), '\n').front());
  if (!*layout) return OkStatus();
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
  if (shape.first.size() > kMostColumns)
    return InvalidArgument("it has more than {} columns; declare those that are needed", kMostColumns);
  WEIR_ASSIGN_OR_RETURN(std::vector<Field> columns, TextColumns(shape, options));
  as_text.row_type = Type::Row(columns);
  std::vector<TypeGuess> guesses(columns.size());
  for (const DecodeInput& sample : samples) WEIR_RETURN_IF_ERROR(GuessTypes(sample, as_text, guesses));
  // Beside 1,5 the point of 15.000 may group thousands.
  const bool points_in_doubt = shape.delimiter != "," && std::ranges::any_of(guesses, &TypeGuess::has_decimal_commas);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!points_in_doubt || guesses[i].type() != Type::Double()) columns[i].type = guesses[i].type();
  }
  return Type::Row(std::move(columns));
}

}  // namespace weir
