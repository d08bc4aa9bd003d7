// An option of a connector or a format, as data. Its checks, its default, what becomes of a path or a secret in it, and
// its line in docs/table-options.md all come from here:
//
//   declare::Duration("poll.interval", "How often to look for new rows.").Default("5 s")
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "common/base/secrets.h"

namespace weir {

// What an edit of the option does to the positions that a source has stored.
enum class VoidsPositions : uint8_t {
  kNever,
  kOnChange,
  kOnSetOrUnset,
  // The value is a list with ';' between its items, and they are void if no item stays.
  kOnWholeNewList,
};

// All its text must last as long as the program.
struct DeclaredOption {
  enum class Kind : uint8_t {
    kText,
    kPath,
    kSwitch,
    kInteger,
    kNumber,
    kDuration,
    kByteSize,
    kChoice,
    kOnlyTunesFlink,
    kRefused,
  };

  Kind kind = Kind::kText;
  // One `*` in it stands for any text. Of the keys that such a pattern matches, only those that are read are known.
  std::string_view key;
  // One sentence. Without one, the reference leaves the option out. For kRefused, what to do instead.
  std::string_view meaning;
  // With '|' between them. For kPath, the words that are no path.
  std::string_view choices;
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;
  // As a user would write it.
  std::string_view fallback;
  std::string_view unpinned;
  std::string_view former_key;
  bool required = false;
  Secrecy secrecy = Secrecy::kPlain;
  VoidsPositions voids_positions = VoidsPositions::kNever;

  // A copy with one member changed.
  template <typename Member>
  constexpr DeclaredOption With(Member DeclaredOption::* member, Member value) const {
    DeclaredOption changed = *this;
    changed.*member = value;
    return changed;
  }
  constexpr DeclaredOption Default(std::string_view value) const { return With(&DeclaredOption::fallback, value); }
  constexpr DeclaredOption Required() const { return With(&DeclaredOption::required, true); }
  // For a default that has changed. The planner writes the default into a sink's table, and a stored table that lacks
  // the option keeps `value`.
  constexpr DeclaredOption OnceDefaultedTo(std::string_view value) const {
    return With(&DeclaredOption::unpinned, value);
  }
  // Another key that counts if this one is not set.
  constexpr DeclaredOption Formerly(std::string_view old) const { return With(&DeclaredOption::former_key, old); }
  // Whoever uses either of these two passes the value to ResolveSecret.
  constexpr DeclaredOption TakesReferences() const { return With(&DeclaredOption::secrecy, Secrecy::kReferences); }
  constexpr DeclaredOption Secret() const { return With(&DeclaredOption::secrecy, Secrecy::kSecret); }
  // It says which rows the table has, so an edit starts the source afresh.
  constexpr DeclaredOption LocatesRows(VoidsPositions when = VoidsPositions::kOnChange) const {
    return With(&DeclaredOption::voids_positions, when);
  }

  constexpr bool is_pattern() const { return key.find('*') != std::string_view::npos; }
};

// The option with this very key, or else the first whose pattern matches it, or null.
const DeclaredOption* FindOption(std::span<const DeclaredOption> options, std::string_view key);

namespace declare {

using Kind = DeclaredOption::Kind;

constexpr DeclaredOption Text(std::string_view key, std::string_view meaning) { return {Kind::kText, key, meaning}; }
// The client makes it absolute, unless it is one of `words`.
constexpr DeclaredOption Path(std::string_view key, std::string_view meaning, std::string_view words = {}) {
  return {Kind::kPath, key, meaning, words};
}
constexpr DeclaredOption Switch(std::string_view key, std::string_view meaning) {
  return {Kind::kSwitch, key, meaning};
}
constexpr DeclaredOption Integer(std::string_view key, std::string_view meaning, int64_t min = INT64_MIN,
                                 int64_t max = INT64_MAX) {
  return {Kind::kInteger, key, meaning, {}, min, max};
}
constexpr DeclaredOption Number(std::string_view key, std::string_view meaning) {
  return {Kind::kNumber, key, meaning};
}
constexpr DeclaredOption Duration(std::string_view key, std::string_view meaning) {
  return {Kind::kDuration, key, meaning};
}
constexpr DeclaredOption ByteSize(std::string_view key, std::string_view meaning) {
  return {Kind::kByteSize, key, meaning};
}
// `choices` is such as "fail|resend|skip". Users may write them in any letter case.
constexpr DeclaredOption Choice(std::string_view key, std::string_view choices, std::string_view meaning) {
  return {Kind::kChoice, key, meaning, choices};
}
// Setting it gives a notice.
constexpr DeclaredOption OnlyTunesFlink(std::string_view key) { return {Kind::kOnlyTunesFlink, key}; }
// Setting it is an error that ends with `instead`.
constexpr DeclaredOption Refused(std::string_view key, std::string_view instead) {
  return {Kind::kRefused, key, instead};
}

}  // namespace declare
}  // namespace weir
