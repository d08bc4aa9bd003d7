// Looks at many bytes of text at once. It uses only instructions that every x86-64 or 64-bit Arm
// processor has. All of these read past the bytes that matter, so the text must be padded.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "common/base/bytes.h"
#include "common/base/utf8.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace weir {

// How many zero bytes follow the text that is scanned.
inline constexpr size_t kScanPadding = 64;

// Signed, so bytes outside ASCII compare below zero. A comparison sets each lane to 0 or -1.
using ByteLanes = signed char __attribute__((vector_size(16)));

inline ByteLanes LoadLanes(const char* text) { return Load<ByteLanes>(text); }
inline ByteLanes Repeated(char byte) { return ByteLanes{} + static_cast<signed char>(byte); }

// Bit i is set if lane i is negative.
inline uint32_t LaneBits(ByteLanes lanes) {
#if defined(__SSE2__)
  return _mm_movemask_epi8(std::bit_cast<__m128i>(lanes));
#elif defined(__aarch64__)
  const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  const uint8x16_t bits = vandq_u8(vcltzq_s8(std::bit_cast<int8x16_t>(lanes)), weights);
  return vaddv_u8(vget_low_u8(bits)) | (uint32_t{vaddv_u8(vget_high_u8(bits))} << 8);
#else
  uint32_t bits = 0;
  for (int i = 0; i < 16; ++i) bits |= (lanes[i] < 0 ? 1U : 0U) << i;
  return bits;
#endif
}

// The first byte whose lane `test` sets. REQUIRES: it sets those of zero bytes.
template <typename Test>
const char* FindByte(const char* text, Test test) {
  for (;; text += 32) {
    const uint32_t bits = LaneBits(test(LoadLanes(text))) | (LaneBits(test(LoadLanes(text + 16))) << 16);
    if (bits != 0) return text + std::countr_zero(bits);
  }
}

inline bool IsDecimalDigit(char c) { return static_cast<unsigned char>(c - '0') < 10; }

// How many of the eight bytes in `word` are digits, before the first that is not.
inline int LeadingDigits(uint64_t word) {
  // Digits become 0 to 9. Any other byte has a high bit set, at once or after 6 is added.
  const uint64_t values = word ^ 0x3030303030303030;
  return std::countr_zero((values | (values + 0x0606060606060606)) & 0xF0F0F0F0F0F0F0F0) / 8;
}

// Reads digits, and returns where they end. `value` is right for up to 19 of them.
inline const char* ScanDigits(const char* text, uint64_t& value) {
  const auto word = Load<uint64_t>(text);
  const int count = LeadingDigits(word);
  if (count == 0) return text;
  // Neighbours are joined into pairs, fours and eight, so the length costs no branch.
  value = (word << (64 - (8 * count))) & 0x0F0F0F0F0F0F0F0F;
  value = ((value * ((10 << 8) + 1)) >> 8) & 0x00FF00FF00FF00FF;
  value = ((value * ((100 << 16) + 1)) >> 16) & 0x0000FFFF0000FFFF;
  value = (value * ((uint64_t{10'000} << 32) + 1)) >> 32;
  for (text += count; IsDecimalDigit(*text); ++text) value = (value * 10) + (*text - '0');
  return text;
}

// IsValidUtf8, without a call for text that is all ASCII.
inline bool IsPaddedUtf8(std::string_view text) {
  for (size_t at = 0; at < text.size(); at += sizeof(ByteLanes)) {
    const uint32_t outside_ascii = LaneBits(LoadLanes(text.data() + at));
    if (outside_ascii == 0) continue;
    at += std::countr_zero(outside_ascii);
    return at >= text.size() || IsValidUtf8(text.substr(at));
  }
  return true;
}

}  // namespace weir
