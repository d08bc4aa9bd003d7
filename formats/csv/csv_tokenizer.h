// The syntax of CSV, with no knowledge of tables.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/format/stream_format.h"

namespace weir {

struct CsvDialect {
  // One character in UTF-8.
  std::string delimiter = ",";
  // It is special only at the start of a field.
  std::optional<char> quote = '"';
  std::optional<char> escape;
  // Whether a line that starts with # is a comment.
  bool comments = false;
};

struct CsvField {
  // Points into the input, and lacks the enclosing quotes.
  std::string_view text;
  bool quoted = false;
  // Whether `text` has doubled quotes or escapes, which CsvTokenizer::Text resolves.
  bool escaped = false;
};

// Cuts records into fields. Lines end in LF, CRLF or CR.
class CsvTokenizer {
 public:
  enum class Result : uint8_t {
    kRecord,
    kComment,
    kIncomplete,  // More input is needed. Never at the end of the stream.
    kMalformed,
  };

  explicit CsvTokenizer(CsvDialect dialect) : dialect_(std::move(dialect)) {}

  // Reads the record at `input.next`. REQUIRES: that is not the end.
  Result Next(const DecodeInput& input);

  std::span<const CsvField> fields() const { return {fields_.data(), count_}; }
  // The field's value. If it is escaped, this lasts only until the next call.
  std::string_view Text(const CsvField& field) { return field.escaped ? Unescape(field) : field.text; }
  // Where the next record starts. After kMalformed, the place of the problem.
  const char* position() const { return position_; }
  std::string_view problem() const { return problem_; }
  const CsvDialect& dialect() const { return dialect_; }

  // The start of the line after the one at `p`, or nullptr if more input is needed to tell.
  static const char* NextLine(const char* p, const DecodeInput& input);

 private:
  // These return the end of the field, or nullptr if a quote is not closed.
  const char* QuotedField(const char* p, const char* end, CsvField& field) const;
  const char* RestOfPlainField(const char* p, const char* end, CsvField& field) const;
  bool IsDelimiter(const char* p) const;
  std::string_view Unescape(const CsvField& field);
  Result Malformed(const char* at, std::string_view problem);

  CsvDialect dialect_;
  std::vector<CsvField> fields_;
  size_t count_ = 0;
  const char* position_ = nullptr;
  std::string_view problem_;
  std::string unescaped_;
};

}  // namespace weir
