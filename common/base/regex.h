// Java's regular expressions, run by PCRE2.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/status.h"

namespace weir {

// For one thread at a time, as it holds its last match.
class Regex {
 public:
  // The error says what is wrong with the pattern.
  static StatusOr<Regex> Compile(std::string_view java_pattern);
  Regex(Regex&& other) noexcept;
  Regex& operator=(Regex&& other) noexcept;
  ~Regex();

  int group_count() const;
  // Whether there is a match at or after the byte `from`. An error if the search takes too many steps.
  // REQUIRES: a text is first searched from 0, and then only from the start of a character.
  StatusOr<bool> Find(std::string_view text, size_t from = 0);
  // Of the last match. It points into the text that was searched. Nothing if the group took no part.
  std::optional<std::string_view> Group(int index) const;

 private:
  struct Compiled;

  explicit Regex(std::unique_ptr<Compiled> compiled);

  std::unique_ptr<Compiled> compiled_;
};

// A pattern that matches exactly `text`.
std::string EscapeForRegex(std::string_view text);

}  // namespace weir
