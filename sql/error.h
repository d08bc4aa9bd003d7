// An error in a script is data: a problem, a place and a hint. RenderError draws it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir::sql {

// SQL text, and where it came from. Immutable, so any thread may use it.
struct SourceText {
  // `first_line` is the number that the text's first line has in the file.
  static std::shared_ptr<const SourceText> OfFile(std::string name, std::string_view text, uint32_t first_line = 1);
  // Of the statement of a C++ job at `place`, which messages name as it is.
  static std::shared_ptr<const SourceText> OfProgram(std::string place, std::string_view text);

  std::string name;
  std::string text;
  // As `text` may be shown: see masking.h.
  std::string masked;
  uint32_t first_line = 1;
  bool is_file = true;
};
using SourceTextPtr = std::shared_ptr<const SourceText>;

// Bytes of a source, which it keeps alive. So syntax is a value that needs nothing else: a definition can outlive its
// session or pass to another, and an error in it still shows the right line.
struct Span {
  // From here to the end of `last`, which lies in the same source.
  Span Through(const Span& last) const { return {begin, last.end, source}; }

  uint32_t begin = 0;
  uint32_t end = 0;
  // Null for what no text gave rise to.
  SourceTextPtr source;
};

struct Warning {
  Span span;
  std::string text;
};

[[nodiscard]] Status SqlError(const Span& span, std::string_view problem, std::string_view hint = {});
// "<feature> is not supported".
[[nodiscard]] Status NotSupported(const Span& span, std::string_view feature, std::string_view hint = {});

// Places an error that has no place yet. OK stays OK.
[[nodiscard]] Status At(const Span& span, Status status);
template <typename T>
StatusOr<T> At(const Span& span, StatusOr<T> result) {
  if (result.ok()) return result;
  return At(span, std::move(result).status());
}

// The same code, with a message that shows the place, the line, a caret and the hint, and no secret of the line.
// `name` stands in for the place of an error that has none.
Status RenderError(const Status& error, std::string_view name);
// On one line.
std::string RenderWarning(const Warning& warning);

}  // namespace weir::sql
