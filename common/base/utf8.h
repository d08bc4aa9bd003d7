// UTF-8 text. Every function is safe on broken text, in which a character is any byte and the continuation bytes after
// it. Views that are returned point into the argument.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/bytes.h"

namespace weir {

bool IsValidUtf8(std::string_view bytes);
// The longest start of `bytes` that is valid.
std::string_view ValidUtf8Prefix(std::string_view bytes);
// With `replacement` for each byte that is no part of a valid character.
std::string RepairUtf8(std::string_view bytes, std::string_view replacement = "\uFFFD");

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

// Decodes and removes the first character, or a broken byte as kReplacementCharacter. REQUIRES: there is one.
char32_t TakeCodePoint(std::string_view& text);
void AppendCodePoint(char32_t code_point, std::string& out);
// As Java changes case, so that the length may change too.
void AppendUpperCase(std::string_view text, std::string& out);
void AppendLowerCase(std::string_view text, std::string& out);

inline bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

inline bool IsAscii(std::string_view text) {
  constexpr uint64_t kHighBits = 0x8080808080808080;
  uint64_t bits = 0;
  size_t at = 0;
  for (; at + 8 <= text.size(); at += 8) bits |= Load<uint64_t>(text.data() + at);
  for (; at < text.size(); ++at) bits |= static_cast<uint8_t>(text[at]);
  return (bits & kHighBits) == 0;
}

inline int64_t CountCharacters(std::string_view text) {
  if (IsAscii(text)) return static_cast<int64_t>(text.size());
  int64_t count = 1;
  for (const char c : text.substr(1)) count += StartsCharacter(c) ? 1 : 0;
  return count;
}

// REQUIRES: `text` is not empty.
inline std::string_view FirstCharacter(std::string_view text) {
  size_t size = 1;
  while (size < text.size() && !StartsCharacter(text[size])) ++size;
  return text.substr(0, size);
}

// REQUIRES: `text` is not empty.
inline std::string_view LastCharacter(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && !StartsCharacter(text[start])) --start;
  return text.substr(start);
}

// Removes the first character, and gives it. REQUIRES: there is one.
inline std::string_view TakeCharacter(std::string_view& text) {
  const std::string_view character = FirstCharacter(text);
  text.remove_prefix(character.size());
  return character;
}

// The first `count` characters, or all that there are.
inline std::string_view FirstCharacters(std::string_view text, int64_t count) {
  if (count >= static_cast<int64_t>(text.size())) return text;
  std::string_view rest = text;
  for (; count > 0 && !rest.empty(); --count) TakeCharacter(rest);
  return text.substr(0, text.size() - rest.size());
}

inline std::string_view DropCharacters(std::string_view text, int64_t count) {
  return text.substr(FirstCharacters(text, count).size());
}

}  // namespace weir
