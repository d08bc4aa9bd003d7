#include "common/format/stored_text.h"

#include <charconv>

#include "common/data/scalar_text.h"

namespace weir {
namespace {

void DropFractionZeros(size_t start, std::string& out) {
  if (out.find('.', start) == std::string::npos) return;
  while (out.back() == '0') out.pop_back();
  if (out.back() == '.') out.pop_back();
}

}  // namespace

void WriteStoredTime(const Column& column, size_t row, char separator, std::string& out) {
  const size_t start = out.size();
  const Type& type = column.type();
  if (type.id() == TypeId::kDate) {
    WriteDate(column.at<int64_t>(row), out);
  } else if (type.id() == TypeId::kTime) {
    WriteTime(column.at<int64_t>(row), type.precision(), out);
  } else {
    WriteTimestamp(TimestampAt(column, row), type.precision(), out);
    if (separator != ' ') out[out.find(' ', start)] = separator;
  }
  if (type.precision() > 0) DropFractionZeros(start, out);
  if (type.id() == TypeId::kTimestampLtz) out += 'Z';
}

void WriteStoredDecimal(Int128 unscaled, int scale, bool scientific, std::string& out) {
  const size_t start = out.size();
  if (!scientific || unscaled == 0) {
    WriteDecimal(unscaled, scale, out);
    DropFractionZeros(start, out);
    return;
  }
  WriteDecimal(unscaled, 0, out);
  for (; out.back() == '0'; --scale) out.pop_back();
  const size_t first_digit = start + (unscaled < 0 ? 1 : 0);
  const auto digits = static_cast<int>(out.size() - first_digit);
  const int exponent = digits - 1 - scale;
  // The choice of Java's BigDecimal.toString.
  if (scale < 0 || exponent < -6) {
    if (digits > 1) out.insert(first_digit + 1, 1, '.');
    out += exponent < 0 ? "E" : "E+";
    WriteInteger(exponent, out);
  } else if (scale > 0) {
    if (exponent < 0) out.insert(first_digit, -exponent, '0');
    out.insert(out.size() - scale, 1, '.');
  }
}

void WriteInteger(int64_t value, std::string& out) {
  char digits[20];
  out.append(digits, std::to_chars(digits, digits + sizeof(digits), value).ptr - digits);
}

}  // namespace weir
