#include "formats/csv/record_start.h"

#include "common/base/scan.h"

namespace weir {
namespace {

constexpr size_t kWindowBytes = 1 << 20;

// The offset of the next quote, unless it is further than a record can reach.
StatusOr<std::optional<uint64_t>> FindQuote(const ReadRange& read, uint64_t from, char quote) {
  for (uint64_t offset = from; offset <= from + kMaxRecordBytes + kWindowBytes; offset += kWindowBytes) {
    WEIR_ASSIGN_OR_RETURN(const std::string window, read(offset, kWindowBytes));
    if (const size_t at = window.find(quote); at != std::string::npos) return offset + at;
    if (window.size() < kWindowBytes) break;
  }
  return std::nullopt;
}

// `text` is a quote, and then lines. Reads them both as the rest of a quoted field and as records, until
// one reading is malformed or the two agree.
std::optional<size_t> SettleQuoting(std::string text, bool last, const CsvDialect& dialect) {
  const size_t size = text.size();
  text.append(kScanPadding, '\0');
  CsvTokenizer tokenizer(dialect);
  DecodeInput quoted = {text.data(), text.data() + size, last};
  DecodeInput plain = quoted;
  ++plain.next;
  while (quoted.next != plain.next) {
    DecodeInput& behind = quoted.next < plain.next ? quoted : plain;
    const DecodeInput& ahead = quoted.next < plain.next ? plain : quoted;
    const CsvTokenizer::Result result = tokenizer.Next(behind);
    if (result == CsvTokenizer::Result::kIncomplete) return std::nullopt;
    behind.next = result == CsvTokenizer::Result::kMalformed ? ahead.next : tokenizer.position();
  }
  return plain.next - text.data() - 1;
}

}  // namespace

StatusOr<std::optional<uint64_t>> FindCsvRecordStart(const ReadRange& read, uint64_t from, const CsvDialect& dialect) {
  std::optional<uint64_t> quote;
  if (dialect.quote) {
    WEIR_ASSIGN_OR_RETURN(quote, FindQuote(read, from, *dialect.quote));
  }
  // Only a quote can tell whether the lines before it are inside a field.
  if (quote && *quote > from + (kWindowBytes / 2)) from = *quote - (kWindowBytes / 2);
  WEIR_ASSIGN_OR_RETURN(const std::string window, read(from, kWindowBytes));
  const size_t line = window.find('\n') + 1;
  if (line == 0) return std::nullopt;
  if (!quote) return from + line;
  const std::optional<size_t> start =
      SettleQuoting(*dialect.quote + window.substr(line), window.size() < kWindowBytes, dialect);
  return start ? std::optional(from + line + *start) : std::nullopt;
}

}  // namespace weir
