#include "formats/csv/csv_layout.h"

#include <algorithm>
#include <numeric>

#include "common/base/bytes.h"
#include "common/base/strings.h"

namespace weir {
namespace {

constexpr size_t kSampledRecords = 20;
// Enough for the sample, unless rows are very long.
constexpr ptrdiff_t kSampledBytes = 32 << 10;
constexpr uint32_t kNoField = UINT32_MAX;
// A stored layout begins with its delimiter, or else with an empty one and this version, if it holds a header.
constexpr uint8_t kHeaderLayoutVersion = 1;

// "Num Employees" and "num_employees" are the same.
std::string PlainName(std::string_view name) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  std::string plain;
  for (const char c : name) {
    if (std::string_view(" _-.\t\r\n").find(c) == std::string_view::npos) plain += c;
    if (plain.ends_with(kNoBreakSpace)) plain.resize(plain.size() - kNoBreakSpace.size());
  }
  return ToLower(plain);
}

class LayoutDetector {
 public:
  explicit LayoutDetector(const CsvOptions& options) : options_(options), columns_(options.row_type.fields()) {}

  StatusOr<std::optional<CsvLayout>> Detect(DecodeInput& input) {
    std::vector<CsvSample> samples;
    DecodeInput rest = input;
    for (const std::string& delimiter : CsvDelimiters(rest, options_)) {
      samples.push_back(SampleCsv(rest, options_.dialect, delimiter));
    }
    if (samples.front().needs_input) return std::nullopt;
    input.next = rest.next;

    Header best;
    if (options_.header.value_or(!input.own)) {
      for (const CsvSample& sample : samples) FindHeader(sample, best);
    }
    if (best.record != nullptr && best.named == columns_.size()) return UseHeader(best, input);
    const CsvSample& sample = MostRegular(samples);
    if (options_.header == true && !sample.records.empty()) {
      if (best.record == nullptr) best = Match(sample, sample.records.front());
      if (!NamesInOrder(best)) return RefuseHeader(best, input);
      input.next = best.record->end;
      return CsvLayout::InOrder(best.layout.delimiter, columns_.size());
    }
    // With ignore-parse-errors, Flink's users rely on a header becoming a row of NULLs.
    if (best.named * 2 >= columns_.size() && best.named > 1 && !options_.ignore_errors && !IsFlinkRow(*best.record)) {
      return RefuseHeader(best, input);
    }
    return CsvLayout::InOrder(sample.delimiter, columns_.size());
  }

  // For a file whose header an earlier reader has passed.
  StatusOr<CsvLayout> Resume(const std::string& delimiter, std::vector<std::string> names) const {
    const SampledRecord record = {.fields = std::move(names)};
    Header header = Match(CsvSample{.delimiter = delimiter}, record);
    DecodeInput nowhere;
    if (header.named < columns_.size()) {
      if (!NamesInOrder(header)) return RefuseHeader(header, nowhere);
      // Columns were renamed where they stood.
      header.layout = CsvLayout::InOrder(delimiter, columns_.size());
    }
    WEIR_ASSIGN_OR_RETURN(std::optional<CsvLayout> layout, UseHeader(header, nowhere));
    return *std::move(layout);
  }

 private:
  struct Header {
    const SampledRecord* record = nullptr;
    CsvLayout layout;
    // How many columns it names.
    size_t named = 0;
  };

  void FindHeader(const CsvSample& sample, Header& best) const {
    for (const SampledRecord& record : sample.records) {
      Header header = Match(sample, record);
      if (header.named > best.named) best = std::move(header);
      // A title in the first cell of a spreadsheet is padded to the full width.
      if (IsFlinkRow(record) && (record.FilledFields() > 1 || columns_.size() == 1)) return;
    }
  }

  Header Match(const CsvSample& sample, const SampledRecord& record) const {
    Header header = {.record = &record,
                     .layout = {.delimiter = sample.delimiter,
                                .width = static_cast<uint32_t>(record.fields.size()),
                                .fields = std::vector(columns_.size(), kNoField)}};
    std::vector<bool> taken(record.fields.size());
    // Exact names first, as two columns may differ only in case or punctuation.
    for (const bool exact : {true, false}) {
      std::vector<std::string> names;
      names.reserve(record.fields.size());
      for (const std::string& field : record.fields) names.push_back(exact ? field : PlainName(field));
      for (size_t column = 0; column < columns_.size(); ++column) {
        const std::string name = exact ? columns_[column].name : PlainName(columns_[column].name);
        for (size_t field = 0; field < names.size() && header.layout.fields[column] == kNoField; ++field) {
          if (taken[field] || name.empty() || names[field] != name) continue;
          taken[field] = true;
          header.layout.fields[column] = field;
          ++header.named;
        }
      }
    }
    if (header.named > 0) MatchUnnamed(record, header);
    return header;
  }

  void MatchUnnamed(const SampledRecord& record, Header& header) const {
    if (!TrimSpace(record.fields.front()).empty()) return;
    const std::optional<size_t> column = options_.row_type.FindField(UnnamedCsvColumn(0));
    if (!column || header.layout.fields[*column] != kNoField) return;
    header.layout.fields[*column] = 0;
    ++header.named;
  }

  // Whether the record can be read as a row of the table, in order.
  bool IsFlinkRow(const SampledRecord& record) const {
    if (record.fields.size() != columns_.size()) return false;
    BatchFiller scratch(options_.row_type);
    scratch.AddRow();
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::string& text = record.fields[i];
      if (columns_[i].type.is_nested() || TrimSpace(text).empty() || text == options_.null_literal) continue;
      if (!TextValueReader(scratch.root().child(i), options_.style, TimeZone()).Read(text, 0)) return false;
    }
    return true;
  }

  // The first delimiter if it fits any row, and otherwise one that fits all.
  const CsvSample& MostRegular(const std::vector<CsvSample>& samples) const {
    const auto fits = [&](const SampledRecord& record) { return record.fields.size() == columns_.size(); };
    const CsvSample& usual = samples.front();
    if (columns_.size() == 1) return usual;
    // Decimal commas can cut a row into the right number of wrong fields.
    const bool commas_mislead = options_.style.decimal_separator == ',';
    if (!commas_mislead && std::ranges::any_of(usual.records, [&](const auto& record) { return IsFlinkRow(record); })) {
      return usual;
    }
    for (const CsvSample& sample : std::span(samples).subspan(1)) {
      if (!sample.records.empty() && std::ranges::all_of(sample.records, fits)) return sample;
    }
    return usual;
  }

  bool NamesInOrder(const Header& header) const {
    for (size_t column = 0; column < columns_.size(); ++column) {
      if (header.layout.fields[column] != kNoField && header.layout.fields[column] != column) return false;
    }
    return header.layout.width == columns_.size();
  }

  StatusOr<std::optional<CsvLayout>> UseHeader(const Header& header, DecodeInput& input) const {
    const std::vector<std::string>& names = header.record->fields;
    for (size_t column = 0; column < columns_.size(); ++column) {
      const std::string& name = names[header.layout.fields[column]];
      if (TrimSpace(name).empty() || std::ranges::count(names, name) == 1) continue;
      input.next = header.record->start;
      return InvalidArgument("the header has two columns named {}\nrename the one that is not meant", Quoted(name));
    }
    input.next = header.record->end;
    CsvLayout layout = header.layout;
    layout.header = names;
    return layout;
  }

  Status RefuseHeader(const Header& header, DecodeInput& input) const {
    std::vector<std::string> missing;
    for (size_t column = 0; column < columns_.size(); ++column) {
      if (header.layout.fields[column] == kNoField) missing.push_back(Quoted(columns_[column].name));
    }
    input.next = header.record->start;
    return InvalidArgument("the header lacks the column{} {}\nname the table's columns as the header does{}",
                           missing.size() > 1 ? "s" : "", JoinText(missing, ", "),
                           NamesInOrder(header) ? ", or set 'csv.header' = 'true' to take them in order" : "");
  }

  const CsvOptions& options_;
  std::span<const Field> columns_;
};

}  // namespace

std::string UnnamedCsvColumn(size_t field) { return fmt::format("f{}", field); }

size_t SampledRecord::FilledFields() const {
  return std::ranges::count_if(fields, [](const std::string& field) { return !TrimSpace(field).empty(); });
}

CsvSample SampleCsv(DecodeInput input, CsvDialect dialect, const std::string& delimiter) {
  dialect.delimiter = delimiter;
  CsvTokenizer tokenizer(std::move(dialect));
  CsvSample sample = {.delimiter = delimiter};
  const char* const first = input.next;
  while (input.next != input.end && sample.records.size() < kSampledRecords &&
         (sample.records.empty() || input.next - first < kSampledBytes)) {
    const CsvTokenizer::Result result = tokenizer.Next(input);
    if (result == CsvTokenizer::Result::kMalformed) return sample;
    if (result == CsvTokenizer::Result::kIncomplete) break;
    SampledRecord record = {.start = input.next, .end = tokenizer.position()};
    input.next = record.end;
    if (result == CsvTokenizer::Result::kComment) continue;
    for (const CsvField& field : tokenizer.fields()) record.fields.emplace_back(tokenizer.Text(field));
    if (record.FilledFields() > 0) sample.records.push_back(std::move(record));
  }
  sample.needs_input = sample.records.empty() && !input.last;
  return sample;
}

std::vector<std::string> CsvDelimiters(DecodeInput& input, const CsvOptions& options) {
  const std::string_view text(input.next, input.end);
  const std::span<const Field> columns = options.row_type.fields();
  const bool has_hint = !input.own && text.starts_with("sep=") && text.find_first_of("\r\n", 5) == 5 &&
                        static_cast<signed char>(text[4]) > 0 && text[4] != options.dialect.quote;
  // Flink would read that line as a row of such a table.
  const bool is_row = has_hint && columns.size() == (text[4] == options.dialect.delimiter.front() ? 2 : 1) &&
                      std::ranges::all_of(columns, [](const Field& column) { return column.type.is_text(); });
  if (has_hint && !is_row) {
    if (const char* next = CsvTokenizer::NextLine(input.next, input)) input.next = next;
    if (!options.delimiter_is_set) return {std::string(1, text[4])};
  }
  if (options.delimiter_is_set) return {options.dialect.delimiter};
  return {",", ";", "\t", "|"};
}

CsvLayout CsvLayout::InOrder(std::string delimiter, size_t columns) {
  CsvLayout layout = {.delimiter = std::move(delimiter), .width = static_cast<uint32_t>(columns)};
  layout.fields.resize(columns);
  std::iota(layout.fields.begin(), layout.fields.end(), 0);
  return layout;
}

std::string CsvLayout::Serialize() const {
  std::string bytes;
  if (!header.empty()) {
    PutSized(bytes, "");
    PutFixed(bytes, kHeaderLayoutVersion);
    PutSized(bytes, delimiter);
    for (const std::string& name : header) PutSized(bytes, name);
    return bytes;
  }
  PutSized(bytes, delimiter);
  PutFixed(bytes, width);
  for (const uint32_t field : fields) PutFixed(bytes, field);
  return bytes;
}

StatusOr<CsvLayout> CsvLayout::Deserialize(std::string_view bytes, const CsvOptions& options) {
  ByteReader reader(bytes);
  CsvLayout layout = {.delimiter = std::string(reader.Sized())};
  if (layout.delimiter.empty()) {
    const auto version = reader.Fixed<uint8_t>();
    layout.delimiter = reader.Sized();
    while (!reader.rest().empty()) layout.header.emplace_back(reader.Sized());
    if (!reader.ok() || version != kHeaderLayoutVersion || layout.delimiter.empty() || layout.header.empty())
      return DataLoss("the stored position is not that of a CSV reader");
    return LayoutDetector(options).Resume(layout.delimiter, std::move(layout.header));
  }
  layout.width = reader.Fixed<uint32_t>();
  for (size_t i = 0; i < options.row_type.fields().size(); ++i) layout.fields.push_back(reader.Fixed<uint32_t>());
  if (!reader.ok() || !reader.rest().empty() ||
      std::ranges::any_of(layout.fields, [&](uint32_t field) { return field >= layout.width; })) {
    return DataLoss("the file is partly read, with fields taken in order, so the number of columns cannot change");
  }
  return layout;
}

StatusOr<std::optional<CsvLayout>> DetectCsvLayout(DecodeInput& input, const CsvOptions& options) {
  return LayoutDetector(options).Detect(input);
}

}  // namespace weir
