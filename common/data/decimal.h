// Arithmetic on unscaled decimals. Rounding is half up, and a result past its precision is nothing.
#pragma once

#include <array>
#include <optional>

#include "common/data/type.h"

namespace weir {

inline constexpr auto kPowersOfTen = [] {
  std::array<Int128, kMaxDecimalPrecision + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

// REQUIRES: 0 <= exponent <= 18.
constexpr int64_t PowerOfTen(int exponent) { return static_cast<int64_t>(kPowersOfTen[exponent]); }

constexpr UInt128 Magnitude(Int128 value) { return value < 0 ? -static_cast<UInt128>(value) : value; }

struct Decimal {
  Int128 unscaled = 0;
  int scale = 0;
};

// Each of these gives the unscaled value at `scale`, if it has at most `precision` digits.
// RescaleDecimal takes any scales, negative ones too; the others take those of DECIMAL types.
std::optional<Int128> RescaleDecimal(Decimal value, int precision, int scale);
std::optional<Int128> AddDecimals(Decimal a, Decimal b, int precision, int scale);
std::optional<Int128> MultiplyDecimals(Decimal a, Decimal b, int precision, int scale);
// REQUIRES, for these two: b is not zero.
std::optional<Int128> DivideDecimals(Decimal a, Decimal b, int precision, int scale);
std::optional<Int128> DecimalRemainder(Decimal a, Decimal b, int precision, int scale);

// Negative, zero or positive.
int CompareDecimals(Decimal a, Decimal b);

double DecimalToDouble(Decimal value);
// The shortest decimal that reads back as `value`. Its scale may be anything. REQUIRES: it is finite.
Decimal ShortestDecimal(double value);
Decimal ShortestDecimal(float value);

}  // namespace weir
