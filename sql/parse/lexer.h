// Cuts SQL text into tokens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sql/error.h"
#include "sql/variables.h"

namespace weir::sql {

struct Token {
  enum class Kind : uint8_t { kWord, kQuotedName, kString, kBytes, kNumber, kSymbol, kEnd };

  Kind kind = Kind::kEnd;
  Span span;
  // A word in upper case, or the value without its quotes and escapes.
  std::string text;
  // For "(": the index of its ")", or of the last token if it has none.
  uint32_t closer = 0;
  // It is one reference to a variable, outside quotes: a number if the value is one, and else a string. It also serves
  // where only a string or a name can stand.
  bool is_variable = false;
  // Present if it holds the value of a variable. See Expansion.
  std::optional<std::string> as_option;
};

// The last token is kEnd. A hint's brackets are the symbols "/*+" and "*/". The key and value of an
// unquoted SET or RESET come as strings. An error has its place, but is not yet rendered.
// Without `variables`, references to them stay as they are.
StatusOr<std::vector<Token>> Tokenize(const SourceTextPtr& source, const Variables* variables = nullptr);

// Whether the text ends inside a statement, a statement set, a string or a comment.
bool IsCutShort(std::string_view script);

}  // namespace weir::sql
