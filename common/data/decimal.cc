#include "common/data/decimal.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <compare>
#include <cstdint>
#include <string>

#include "common/data/scalar_text.h"

namespace weir {
namespace {

// An unsigned integer that holds the product of two decimals.
struct Wide {
  UInt128 high = 0;
  UInt128 low = 0;

  friend auto operator<=>(const Wide& a, const Wide& b) = default;
};

Wide WideSum(Wide a, Wide b) {
  const UInt128 low = a.low + b.low;
  return {a.high + b.high + (low < a.low ? 1 : 0), low};
}

Wide WideDifference(Wide a, Wide b) { return {a.high - b.high - (a.low < b.low ? 1 : 0), a.low - b.low}; }

Wide WideProduct(UInt128 a, UInt128 b) {
  const UInt128 a_low = static_cast<uint64_t>(a);
  const UInt128 b_low = static_cast<uint64_t>(b);
  Wide product = {(a >> 64) * (b >> 64), a_low * b_low};
  for (const UInt128 cross : {a_low * (b >> 64), b_low * (a >> 64)}) {
    product = WideSum(product, {cross >> 64, cross << 64});
  }
  return product;
}

// Leaves the quotient in `value` and returns the remainder. REQUIRES: 0 < divisor < 2^127.
UInt128 DivideWide(Wide& value, UInt128 divisor) {
  if (value.high == 0) {
    const UInt128 dividend = value.low;
    value.low /= divisor;
    return dividend - (value.low * divisor);
  }
  UInt128 rest = value.high % divisor;
  value.high /= divisor;
  // Brings down as many bits at a time as fit beside the remainder.
  const int step = (divisor >> 64) == 0 ? 64 : __builtin_clzll(static_cast<uint64_t>(divisor >> 64));
  for (int left = 128; left > 0; left -= step) {
    const int bits = std::min(step, left);
    rest = (rest << bits) | (value.low >> (128 - bits));
    const UInt128 digit = rest / divisor;
    rest -= digit * divisor;
    value.low = (value.low << bits) | digit;
  }
  return rest;
}

Wide RoundedQuotient(Wide value, UInt128 divisor) {
  const UInt128 rest = DivideWide(value, divisor);
  return rest >= divisor - rest ? WideSum(value, {0, 1}) : value;
}

// value * 10^shift with a sign, if it fits the precision.
std::optional<Int128> Narrow(Wide value, bool negative, int shift, int precision) {
  if (value == Wide{}) return 0;
  if (shift < -3 * kMaxDecimalPrecision) return 0;
  for (; shift < -kMaxDecimalPrecision; shift += kMaxDecimalPrecision) DivideWide(value, kPowersOfTen.back());
  if (shift < 0) value = RoundedQuotient(value, kPowersOfTen[-shift]);
  shift = std::max(shift, 0);
  if (shift > precision || value >= Wide{0, static_cast<UInt128>(kPowersOfTen[precision - shift])}) return std::nullopt;
  const Int128 result = static_cast<Int128>(value.low) * kPowersOfTen[shift];
  return negative ? -result : result;
}

Wide MagnitudeAt(Decimal value, int scale) {
  return WideProduct(Magnitude(value.unscaled), kPowersOfTen[scale - value.scale]);
}

template <typename T>
Decimal ShortestOf(T value) {
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific).ptr;
  int64_t digits = 0;
  int count = 0;
  const char* at = text.data();
  for (; *at != 'e'; ++at) {
    if (*at == '-' || *at == '.') continue;
    digits = (digits * 10) + (*at - '0');
    ++count;
  }
  int exponent = 0;
  std::from_chars(at + (at[1] == '+' ? 2 : 1), end, exponent);
  return {value < 0 ? -digits : digits, count - 1 - exponent};
}

}  // namespace

std::optional<Int128> RescaleDecimal(Decimal value, int precision, int scale) {
  return Narrow({0, Magnitude(value.unscaled)}, value.unscaled < 0, scale - value.scale, precision);
}

std::optional<Int128> AddDecimals(Decimal a, Decimal b, int precision, int scale) {
  const int common = std::max(a.scale, b.scale);
  const Wide x = MagnitudeAt(a, common);
  const Wide y = MagnitudeAt(b, common);
  if ((a.unscaled < 0) == (b.unscaled < 0)) return Narrow(WideSum(x, y), a.unscaled < 0, scale - common, precision);
  if (x >= y) return Narrow(WideDifference(x, y), a.unscaled < 0, scale - common, precision);
  return Narrow(WideDifference(y, x), b.unscaled < 0, scale - common, precision);
}

std::optional<Int128> MultiplyDecimals(Decimal a, Decimal b, int precision, int scale) {
  return Narrow(WideProduct(Magnitude(a.unscaled), Magnitude(b.unscaled)), (a.unscaled < 0) != (b.unscaled < 0),
                scale - a.scale - b.scale, precision);
}

std::optional<Int128> DivideDecimals(Decimal a, Decimal b, int precision, int scale) {
  const bool negative = (a.unscaled < 0) != (b.unscaled < 0);
  const int shift = scale - a.scale + b.scale;
  if (shift < 0) return Narrow({0, Magnitude(a.unscaled) / Magnitude(b.unscaled)}, negative, shift, precision);
  const int first = std::min(shift, kMaxDecimalPrecision);
  Wide dividend = WideProduct(Magnitude(a.unscaled), kPowersOfTen[first]);
  if (shift > first) {
    // A dividend past 256 bits gives a quotient past 38 digits.
    const Wide upper = WideProduct(dividend.high, kPowersOfTen[shift - first]);
    dividend = WideProduct(dividend.low, kPowersOfTen[shift - first]);
    if (upper.high != 0 || __builtin_add_overflow(dividend.high, upper.low, &dividend.high)) return std::nullopt;
  }
  return Narrow(RoundedQuotient(dividend, Magnitude(b.unscaled)), negative, 0, precision);
}

std::optional<Int128> DecimalRemainder(Decimal a, Decimal b, int precision, int scale) {
  const int common = std::max(a.scale, b.scale);
  Wide x = MagnitudeAt(a, common);
  const Wide y = MagnitudeAt(b, common);
  // Only one of the two was scaled up, so the smaller is below 10^38.
  const Wide rest = x < y ? x : Wide{0, DivideWide(x, y.low)};
  return Narrow(rest, a.unscaled < 0, scale - common, precision);
}

int CompareDecimals(Decimal a, Decimal b) {
  if ((a.unscaled < 0) != (b.unscaled < 0)) return a.unscaled < 0 ? -1 : 1;
  const int common = std::max(a.scale, b.scale);
  const auto order = MagnitudeAt(a, common) <=> MagnitudeAt(b, common);
  if (std::is_eq(order)) return 0;
  return std::is_lt(order) == (a.unscaled < 0) ? 1 : -1;
}

double DecimalToDouble(Decimal value) {
  // One operation on two exact doubles rounds correctly.
  if (Magnitude(value.unscaled) < (UInt128{1} << 53) && value.scale >= 0 && value.scale <= 18) {
    return static_cast<double>(static_cast<int64_t>(value.unscaled)) / static_cast<double>(PowerOfTen(value.scale));
  }
  thread_local std::string text;
  text.clear();
  WriteDecimal(value.unscaled, 0, text);
  text += 'e';
  WriteDecimal(-value.scale, 0, text);
  double result = 0;
  fast_float::from_chars(text.data(), text.data() + text.size(), result);
  return result;
}

Decimal ShortestDecimal(double value) { return ShortestOf(value); }
Decimal ShortestDecimal(float value) { return ShortestOf(value); }

}  // namespace weir
