// Tells well-formed UTF-8 from other bytes, and repairs those.
#pragma once

#include <string>
#include <string_view>

namespace weir {

inline bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }

// The length of the UTF-8 character that starts with a byte outside ASCII, or 0 if it is malformed.
// REQUIRES: the text ends with a zero byte, or has four bytes.
inline int Utf8Length(const char* text) {
  const auto byte = [text](int i) { return static_cast<unsigned char>(text[i]); };
  const auto continues = [&](int i) { return (byte(i) & 0xC0) == 0x80; };
  const unsigned lead = byte(0);
  if (lead < 0xC2 || lead > 0xF4 || !continues(1)) return 0;
  if (lead < 0xE0) return 2;
  if (!continues(2) || (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xED && byte(1) > 0x9F)) return 0;
  if (lead < 0xF0) return 3;
  return !continues(3) || (lead == 0xF0 && byte(1) < 0x90) || (lead == 0xF4 && byte(1) > 0x8F) ? 0 : 4;
}

bool IsValidUtf8(std::string_view bytes);

// As in Java, each stray byte becomes the replacement character, unless another is given.
std::string RepairUtf8(std::string_view bytes, std::string_view replacement = "\uFFFD");

}  // namespace weir
