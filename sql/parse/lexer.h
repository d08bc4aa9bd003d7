// Cuts SQL text into tokens.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sql/error.h"

namespace weir::sql {

struct Token {
  enum class Kind : uint8_t { kWord, kQuotedName, kString, kBytes, kNumber, kSymbol, kEnd };

  Kind kind = Kind::kEnd;
  Span span;
  // A word in upper case, or the value without its quotes and escapes.
  std::string text;
  // For "(": the index of its ")", or of the last token if it has none.
  uint32_t closer = 0;
};

// The last token is kEnd. A hint's brackets are the symbols "/*+" and "*/". The key and value of an
// unquoted SET or RESET come as strings. An error has its place, but is not yet rendered.
StatusOr<std::vector<Token>> Tokenize(const SourceTextPtr& source);

// Whether the text ends inside a statement, a statement set, a string or a comment.
bool IsCutShort(std::string_view script);

}  // namespace weir::sql
