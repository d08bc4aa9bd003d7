#include "formats/csv/csv_tokenizer.h"

#include "common/base/scan.h"

namespace weir {
namespace {

// Bounds the memory that a line of nothing but delimiters can take.
constexpr size_t kMaxCsvFields = 100'000;

bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }

}  // namespace

const char* CsvTokenizer::NextLine(const char* p, const DecodeInput& input) {
  while (p != input.end && !IsLineBreak(*p)) ++p;
  if (*p == '\n') return p + 1;
  if (p != input.end) ++p;
  if (p == input.end) return input.last ? p : nullptr;
  return *p == '\n' ? p + 1 : p;
}

CsvTokenizer::Result CsvTokenizer::Next(const DecodeInput& input) {
  const char* p = input.next;
  if (dialect_.comments) {
    const char* first = p;
    while (*first == ' ') ++first;
    if (*first == '#') {
      position_ = NextLine(first, input);
      return position_ == nullptr ? Result::kIncomplete : Result::kComment;
    }
  }
  const char delimiter = dialect_.delimiter.front();
  const size_t delimiter_size = dialect_.delimiter.size();
  const int quote = dialect_.quote ? *dialect_.quote : 256;
  const ByteLanes delimiters = Repeated(delimiter);
  const ByteLanes escapes = Repeated(dialect_.escape.value_or('\0'));
  const auto is_special = [&](ByteLanes bytes) {
    return (bytes == delimiters) | (bytes == '\n') | (bytes == '\r') | (bytes == escapes) | (bytes == 0);
  };
  for (size_t count = 0;; p += delimiter_size) {
    if (count == fields_.size()) [[unlikely]] {
      if (count >= kMaxCsvFields) return Malformed(p, "the row has more than 100000 fields");
      fields_.resize(std::min((count * 2) + 16, kMaxCsvFields));
    }
    CsvField& field = fields_[count++];
    const char* const start = p;
    if (*p != quote) [[likely]] {
      p = FindByte(p, is_special);
      field = {.text = {start, p}};
      if (*p == delimiter && delimiter_size == 1 && p != input.end) [[likely]]
        continue;
      if (*p != '\n') p = RestOfPlainField(p, input.end, field);
    } else {
      p = QuotedField(p, input.end, field);
      if (p == nullptr) return input.last ? Malformed(start, "a quote is never closed") : Result::kIncomplete;
    }
    if (p == input.end || IsLineBreak(*p)) {
      count_ = count;
      position_ = NextLine(p, input);
      return position_ == nullptr ? Result::kIncomplete : Result::kRecord;
    }
    if (IsDelimiter(p)) continue;
    if (!input.last && static_cast<size_t>(input.end - p) < delimiter_size) return Result::kIncomplete;
    return Malformed(start, "text follows the quote that closes this field; a quote inside a field is written twice");
  }
}

bool CsvTokenizer::IsDelimiter(const char* p) const {
  return *p == dialect_.delimiter.front() &&
         (dialect_.delimiter.size() == 1 || std::string_view(p, dialect_.delimiter.size()) == dialect_.delimiter);
}

const char* CsvTokenizer::RestOfPlainField(const char* p, const char* end, CsvField& field) const {
  for (; p != end && !IsLineBreak(*p) && !IsDelimiter(p); ++p) {
    if (*p != dialect_.escape || p + 1 == end) continue;
    field.escaped = true;
    ++p;
  }
  field.text = {field.text.data(), p};
  return p;
}

const char* CsvTokenizer::QuotedField(const char* p, const char* end, CsvField& field) const {
  const char quote = *dialect_.quote;
  const ByteLanes quotes = Repeated(quote);
  const ByteLanes escapes = Repeated(dialect_.escape.value_or('\0'));
  const char* const start = ++p;
  field = {.quoted = true};
  while (true) {
    p = FindByte(p, [&](ByteLanes bytes) { return (bytes == quotes) | (bytes == escapes) | (bytes == 0); });
    if (p >= end) return nullptr;
    if (*p == quote && p[1] != quote) break;
    field.escaped |= *p != '\0';
    p += *p == '\0' ? 1 : 2;
  }
  field.text = {start, p++};
  while ((*p == ' ' || *p == '\t') && !IsDelimiter(p)) ++p;
  return p;
}

std::string_view CsvTokenizer::Unescape(const CsvField& field) {
  unescaped_.clear();
  for (size_t i = 0; i < field.text.size(); ++i) {
    char c = field.text[i];
    if (field.quoted && c == dialect_.quote) {
      ++i;
    } else if (c == dialect_.escape && i + 1 < field.text.size()) {
      c = field.text[++i];
      if (const size_t index = std::string_view("nrt0").find(c); index != std::string_view::npos) c = "\n\r\t"[index];
    }
    unescaped_ += c;
  }
  // It is scanned as the input is.
  const size_t size = unescaped_.size();
  unescaped_.append(kScanPadding, '\0');
  return {unescaped_.data(), size};
}

CsvTokenizer::Result CsvTokenizer::Malformed(const char* at, std::string_view problem) {
  position_ = at;
  problem_ = problem;
  return Result::kMalformed;
}

}  // namespace weir
