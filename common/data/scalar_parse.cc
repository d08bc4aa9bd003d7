// The parsers of scalar_text.h.
#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "common/base/strings.h"
#include "common/data/calendar.h"
#include "common/data/decimal.h"
#include "common/data/scalar_text.h"

namespace weir {
namespace {

bool IsDigit(char c) { return static_cast<unsigned char>(c - '0') <= 9; }

// As Java's String.trim.
std::string_view TrimControl(std::string_view text) {
  while (!text.empty() && static_cast<unsigned char>(text.front()) <= ' ') text.remove_prefix(1);
  while (!text.empty() && static_cast<unsigned char>(text.back()) <= ' ') text.remove_suffix(1);
  return text;
}

bool Skip(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

// True for a minus.
bool SkipSign(std::string_view& text) { return !Skip(text, '+') && Skip(text, '-'); }

// Takes from one to `most` digits, or gives -1.
int TakeNumber(std::string_view& text, size_t most) {
  int value = 0;
  size_t count = 0;
  for (; count < most && count < text.size() && IsDigit(text[count]); ++count) value = (value * 10) + text[count] - '0';
  text.remove_prefix(count);
  return count == 0 ? -1 : value;
}

// In nanoseconds. Takes a point and up to nine digits, if they are there.
int32_t TakeFraction(std::string_view& text) {
  if (!Skip(text, '.')) return 0;
  const size_t before = text.size();
  const int digits = std::max(TakeNumber(text, 9), 0);
  return static_cast<int32_t>(digits * PowerOfTen(9 - static_cast<int>(before - text.size())));
}

// Reads the three numbers of "12:34:56" or "24-02-29" at once.
bool ReadThreePairs(const char* text, char separator, std::array<int, 3>& pairs) {
  uint64_t word = 0;
  std::memcpy(&word, text, sizeof(word));
  word ^= 0x3030003030003030 | (0x0000010000010000 * static_cast<uint64_t>(separator));
  // Now digits are below 10 and separators zero, so these addends carry no byte into its top bit.
  if (((word | (word + 0x76767F76767F7676)) & 0x8080808080808080) != 0) return false;
  word = (word * 10) + (word >> 8);
  pairs = {static_cast<int>(word & 0xFF), static_cast<int>((word >> 24) & 0xFF), static_cast<int>((word >> 48) & 0xFF)};
  return true;
}

// Takes a year, a month and a day, without checking their ranges.
bool TakeDate(std::string_view& text, CivilDate& date) {
  std::array<int, 3> pairs{};
  if (text.size() >= 10 && IsDigit(text[0]) && IsDigit(text[1]) && ReadThreePairs(text.data() + 2, '-', pairs))
      [[likely]] {
    date = {((text[0] - '0') * 1000) + ((text[1] - '0') * 100) + pairs[0], pairs[1], pairs[2]};
    text.remove_prefix(10);
    return true;
  }
  date.year = TakeNumber(text, 4);
  if (date.year < 0 || !Skip(text, '-')) return false;
  date.month = TakeNumber(text, 2);
  if (!Skip(text, '-')) return false;
  date.day = TakeNumber(text, 2);
  return true;
}

// Takes hours, minutes and seconds, and gives the second of the day, or -1.
int TakeClock(std::string_view& text, bool partial) {
  std::array<int, 3> parts{};
  if (text.size() >= 8 && ReadThreePairs(text.data(), ':', parts)) [[likely]] {
    text.remove_prefix(8);
  } else {
    for (size_t i = 0; i < parts.size(); ++i) {
      if (i > 0 && partial && text.empty()) break;
      if (i > 0 && !Skip(text, ':')) return -1;
      parts[i] = TakeNumber(text, 2);
      if (parts[i] < 0) return -1;
    }
  }
  if (parts[0] > 23 || parts[1] > 59 || parts[2] > 59) return -1;
  return (parts[0] * 3600) + (parts[1] * 60) + parts[2];
}

template <typename T>
std::optional<T> ParseFloating(std::string_view text) {
  text = TrimControl(text);
  const T sign = SkipSign(text) ? -1 : 1;
  if (text.empty()) return std::nullopt;
  if (!IsDigit(text[0]) && text[0] != '.') [[unlikely]] {
    if (text == "NaN") return std::numeric_limits<T>::quiet_NaN();
    if (text == "Infinity") return sign * std::numeric_limits<T>::infinity();
    return std::nullopt;
  }
  T value = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = fast_float::from_chars(text.data(), end, value);
  if (error == std::errc::invalid_argument) return std::nullopt;
  const bool java_suffix = rest + 1 == end && std::string_view("dDfF").find(*rest) != std::string_view::npos;
  if (rest != end && !java_suffix) return std::nullopt;
  return sign * value;
}

// Any unsigned decimal text: many digits, or an exponent.
DecimalParse ParseLongDecimal(std::string_view text, int precision, int scale, Int128& unscaled, Rounding rounding) {
  const std::string_view mantissa = text.substr(0, text.find_first_of("eE"));
  int64_t exponent = 0;
  if (mantissa.size() < text.size()) {
    text.remove_prefix(mantissa.size() + 1);
    const int sign = SkipSign(text) ? -1 : 1;
    exponent = TakeNumber(text, 9);
    if (exponent < 0 || !text.empty()) return DecimalParse::kMalformed;
    exponent *= sign;
  }
  const size_t point = std::min(mantissa.find('.'), mantissa.size());
  const auto digits = static_cast<size_t>(std::ranges::count_if(mantissa, IsDigit));
  if (digits == 0 || digits + (point < mantissa.size() ? 1 : 0) != mantissa.size()) return DecimalParse::kMalformed;

  int64_t wanted = static_cast<int64_t>(point) + exponent + scale;
  unscaled = 0;
  for (const char c : mantissa) {
    if (c == '.') continue;
    if (wanted <= 0 && rounding == Rounding::kToOdd) {
      unscaled |= c != '0' ? 1 : 0;
      continue;
    }
    if (wanted <= 0) {
      if (wanted == 0 && c >= '5') ++unscaled;
      break;
    }
    if (unscaled >= kPowersOfTen[kMaxDecimalPrecision - 1]) return DecimalParse::kOverflow;
    unscaled = (unscaled * 10) + (c - '0');
    --wanted;
  }
  if (unscaled == 0) return DecimalParse::kOk;
  wanted = std::max<int64_t>(wanted, 0);
  if (wanted > precision || unscaled >= kPowersOfTen[precision - wanted]) return DecimalParse::kOverflow;
  unscaled *= kPowersOfTen[wanted];
  return DecimalParse::kOk;
}

// Up to 18 digits with a point that need no rounding. False for any other text.
bool ParseShortDecimal(std::string_view text, int scale, Int128& unscaled) {
  if (text.empty() || text.size() > 18 || text == ".") return false;
  uint64_t digits = 0;
  size_t point = text.size();
  for (size_t i = 0; i < text.size(); ++i) {
    if (IsDigit(text[i])) [[likely]] {
      digits = (digits * 10) + (text[i] - '0');
    } else if (text[i] == '.' && point == text.size()) {
      point = i;
    } else {
      return false;
    }
  }
  const int shift = scale - static_cast<int>(point == text.size() ? 0 : text.size() - point - 1);
  if (shift < 0 || shift > 18) return false;
  unscaled = static_cast<Int128>(UInt128{digits} * static_cast<uint64_t>(PowerOfTen(shift)));
  return true;
}

}  // namespace

std::optional<bool> ParseBoolean(std::string_view text) {
  for (const std::string_view word : {"true", "t", "yes", "y", "1"}) {
    if (EqualsIgnoreCase(text, word)) return true;
  }
  for (const std::string_view word : {"false", "f", "no", "n", "0"}) {
    if (EqualsIgnoreCase(text, word)) return false;
  }
  return std::nullopt;
}

std::optional<double> ParseDouble(std::string_view text) { return ParseFloating<double>(text); }
std::optional<float> ParseFloat(std::string_view text) { return ParseFloating<float>(text); }

DecimalParse ParseDecimal(std::string_view text, int precision, int scale, Int128& unscaled, Rounding rounding) {
  text = TrimControl(text);
  const bool negative = SkipSign(text);
  if (ParseShortDecimal(text, scale, unscaled)) [[likely]] {
    if (unscaled >= kPowersOfTen[precision]) return DecimalParse::kOverflow;
  } else if (const DecimalParse outcome = ParseLongDecimal(text, precision, scale, unscaled, rounding);
             outcome != DecimalParse::kOk) {
    return outcome;
  }
  if (negative) unscaled = -unscaled;
  return DecimalParse::kOk;
}

std::optional<int64_t> ParseDate(std::string_view text) {
  text = TrimControl(text);
  CivilDate date;
  if (std::string_view whole = text; TakeDate(whole, date)) [[likely]] {
    // The time of a timestamp is ignored.
    if (!whole.empty() && whole[0] != ' ') return std::nullopt;
  } else {
    date = {.year = TakeNumber(text, 4)};
    if (Skip(text, '-')) date.month = TakeNumber(text, 2);
    if (date.year < 0 || !text.empty()) return std::nullopt;
  }
  if (date.month < 1 || date.month > 12 || date.day < 1 || date.day > DaysInMonth(date.year, date.month)) {
    return std::nullopt;
  }
  return DaysFromCivil(date);
}

std::optional<int64_t> ParseTime(std::string_view text) {
  text = TrimControl(text);
  const int64_t seconds = TakeClock(text, /*partial=*/true);
  const int32_t nanos = TakeFraction(text);
  if (seconds < 0 || !text.empty()) return std::nullopt;
  return (seconds * 1000) + (nanos / 1'000'000);
}

std::optional<Timestamp> ParseTimestamp(std::string_view text) {
  CivilDate date;
  if (text.size() < 8 || !IsDigit(text[3]) || text[4] != '-' || !TakeDate(text, date)) return std::nullopt;
  if (date.month < 1 || date.month > 12 || date.day < 1 || date.day > 31) return std::nullopt;
  // As in Java, 30 February is the last day of February.
  if (date.day > 28) date.day = std::min(date.day, DaysInMonth(date.year, date.month));
  Timestamp result = {.seconds = DaysFromCivil(date) * kSecondsPerDay};
  if (Skip(text, ' ')) {
    const int seconds = TakeClock(text, /*partial=*/false);
    if (seconds < 0) return std::nullopt;
    result.seconds += seconds;
    result.nanos = TakeFraction(text);
  }
  if (!text.empty()) return std::nullopt;
  return result;
}

}  // namespace weir
