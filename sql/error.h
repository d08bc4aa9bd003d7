// An error in a script is data: a place, a problem and a hint. One renderer draws it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir::sql {

// Byte offsets into the script.
struct Span {
  uint32_t begin = 0;
  uint32_t end = 0;
};

struct Warning {
  Span span;
  std::string text;
};

[[nodiscard]] Status SqlError(Span span, std::string_view problem, std::string_view hint = {});
// "<feature> is not supported".
[[nodiscard]] Status NotSupported(Span span, std::string_view feature, std::string_view hint = {});

// Places an error that has no place yet. OK stays OK.
[[nodiscard]] Status At(Span span, Status status);
template <typename T>
StatusOr<T> At(Span span, StatusOr<T> result) {
  if (result.ok()) return result;
  return At(span, std::move(result).status());
}

// Turns places into text for people. It borrows the script and its name.
class ErrorRenderer {
 public:
  ErrorRenderer(std::string_view script, std::string_view file_name) : script_(script), file_name_(file_name) {}

  // What lies from the offset `begin` on came from `place` in a C++ job. Offsets rise.
  void AddSection(uint32_t begin, std::string place) { sections_[begin] = {std::move(place)}; }
  // Likewise for a file with lines of its own. `script` is the whole text, which has grown by it.
  void AddFile(std::string_view script, uint32_t begin, std::string name) {
    script_ = script;
    sections_[begin] = {std::move(name), /*is_file=*/true};
  }

  // The same code, with a message that shows the place, the line, a caret and the hint.
  Status Render(const Status& error) const;
  // On one line.
  std::string Render(const Warning& warning) const;

 private:
  struct Section {
    std::string place;
    bool is_file = false;
  };
  struct Position {
    size_t line;
    size_t line_begin;
    // As a message begins.
    std::string text;
  };
  Position Locate(Span span) const;

  std::string_view script_;
  std::string_view file_name_;
  std::map<uint32_t, Section> sections_;
};

}  // namespace weir::sql
