// The writers of scalar_text.h. Its parsers are in scalar_parse.cc.
#include "common/data/scalar_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "common/data/calendar.h"
#include "common/data/decimal.h"

namespace weir {
namespace {

// With zeros in front, up to `width` digits.
void WritePadded(uint64_t value, int width, std::string& out) {
  std::array<char, 20> text;
  const char* end = std::to_chars(text.begin(), text.end(), value).ptr;
  const auto size = static_cast<int>(end - text.data());
  if (width > size) out.append(width - size, '0');
  out.append(text.data(), size);
}

void PutPair(int64_t value, char* at) {
  at[0] = static_cast<char>('0' + (value / 10));
  at[1] = static_cast<char>('0' + (value % 10));
}

void WriteThreePairs(int64_t first, int64_t second, int64_t third, char separator, std::string& out) {
  std::array<char, 8> text;
  text[2] = text[5] = separator;
  PutPair(first, text.data());
  PutPair(second, &text[3]);
  PutPair(third, &text[6]);
  out.append(text.data(), text.size());
}

void WriteClock(int64_t second_of_day, int64_t nanos, int precision, std::string& out) {
  WriteThreePairs(second_of_day / 3600, second_of_day / 60 % 60, second_of_day % 60, ':', out);
  if (precision == 0) return;
  out += '.';
  WritePadded(nanos / PowerOfTen(9 - precision), precision, out);
}

template <typename T>
void WriteFloating(T value, std::string& out) {
  if (std::isnan(value)) {
    out += "NaN";
    return;
  }
  if (std::signbit(value)) out += '-';
  value = std::abs(value);
  if (std::isinf(value)) {
    out += "Infinity";
    return;
  }
  const bool plain = value == 0 || (value >= static_cast<T>(1e-3) && value < static_cast<T>(1e7));
  std::array<char, 40> buffer;
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string_view text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, format).ptr);
  const std::string_view mantissa = text.substr(0, text.find('e'));
  out += mantissa;
  if (mantissa.find('.') == std::string_view::npos) out += ".0";
  if (plain) return;
  out += text[mantissa.size() + 1] == '-' ? "E-" : "E";
  out += text.substr(text.find_first_not_of('0', mantissa.size() + 2));
}

void WriteInterval(int64_t value, TypeId id, std::string& out) {
  out += value < 0 ? '-' : '+';
  const auto size = static_cast<uint64_t>(Magnitude(value));
  if (id == TypeId::kIntervalMonths) {
    WritePadded(size / 12, 1, out);
    out += '-';
    WritePadded(size % 12, 2, out);
  } else {
    WritePadded(size / kMillisPerDay, 1, out);
    out += ' ';
    WriteTime(static_cast<int64_t>(size % kMillisPerDay), 3, out);
  }
}

void WriteList(const Column& column, size_t row, const TimeZone& zone, std::string& out) {
  const bool pairs = column.child_count() == 2;
  const auto range = column.at<Range>(row);
  out += pairs ? '{' : '[';
  for (uint32_t i = 0; i < range.size; ++i) {
    if (i > 0) out += ", ";
    WriteValue(column.child(0), range.offset + i, zone, out);
    if (!pairs) continue;
    out += '=';
    WriteValue(column.child(1), range.offset + i, zone, out);
  }
  out += pairs ? '}' : ']';
}

void WriteFields(const Column& column, size_t row, const TimeZone& zone, std::string& out) {
  out += '(';
  for (size_t i = 0; i < column.child_count(); ++i) {
    if (i > 0) out += ", ";
    WriteValue(column.child(i), row, zone, out);
  }
  out += ')';
}

}  // namespace

Timestamp TimestampAt(const Column& column, size_t row) {
  if (column.layout() == Layout::kInt64) {
    const auto micros = column.at<int64_t>(row);
    return {FloorDiv(micros, 1'000'000), static_cast<int32_t>(FloorMod(micros, 1'000'000) * 1000)};
  }
  const auto nanos = column.at<Int128>(row);
  return {static_cast<int64_t>(FloorDiv(nanos, 1'000'000'000)), static_cast<int32_t>(FloorMod(nanos, 1'000'000'000))};
}

void AppendTimestamp(Column& column, Timestamp value) {
  const auto unit = static_cast<uint32_t>(PowerOfTen(9 - column.type().precision()));
  const uint32_t nanos = static_cast<uint32_t>(value.nanos) / unit * unit;
  if (column.layout() == Layout::kInt64) {
    column.Append(static_cast<int64_t>((static_cast<uint64_t>(value.seconds) * 1'000'000) + (nanos / 1000)));
  } else {
    column.Append((Int128{value.seconds} * 1'000'000'000) + nanos);
  }
}

void WriteDouble(double value, std::string& out) { WriteFloating(value, out); }
void WriteFloat(float value, std::string& out) { WriteFloating(value, out); }

void WriteDecimal(Int128 unscaled, int scale, std::string& out) {
  if (unscaled < 0) out += '-';
  const UInt128 digits = Magnitude(unscaled);
  if (digits <= UINT64_MAX) {
    WritePadded(static_cast<uint64_t>(digits), scale + 1, out);
  } else {
    const auto low_part = static_cast<UInt128>(kPowersOfTen[19]);
    WritePadded(static_cast<uint64_t>(digits / low_part), scale + 1 - 19, out);
    WritePadded(static_cast<uint64_t>(digits % low_part), 19, out);
  }
  if (scale > 0) out.insert(out.size() - scale, 1, '.');
}

void WriteDate(int64_t days, std::string& out) {
  const CivilDate date = CivilFromDays(days);
  if (date.year < 0) out += '-';
  const int64_t year = std::abs(date.year);
  WritePadded(year / 100, 2, out);
  WriteThreePairs(year % 100, date.month, date.day, '-', out);
}

void WriteTime(int64_t millis, int precision, std::string& out) {
  millis = FloorMod(millis, kMillisPerDay);
  WriteClock(millis / 1000, millis % 1000 * 1'000'000, precision, out);
}

void WriteTimestamp(Timestamp value, int precision, std::string& out) {
  WriteDate(FloorDiv(value.seconds, kSecondsPerDay), out);
  out += ' ';
  WriteClock(FloorMod(value.seconds, kSecondsPerDay), value.nanos, precision, out);
}

void WriteValue(const Column& column, size_t row, const TimeZone& zone, std::string& out) {
  const Type& type = column.type();
  switch (column.IsNull(row) ? TypeId::kNull : type.id()) {
    case TypeId::kNull: out += "NULL"; return;
    case TypeId::kBoolean: out += column.at<bool>(row) ? "TRUE" : "FALSE"; return;
    case TypeId::kTinyInt:
    case TypeId::kSmallInt:
    case TypeId::kInt:
    case TypeId::kBigInt: return WriteDecimal(column.at<int64_t>(row), 0, out);
    case TypeId::kFloat: return WriteFloat(static_cast<float>(column.at<double>(row)), out);
    case TypeId::kDouble: return WriteDouble(column.at<double>(row), out);
    case TypeId::kDecimal: return WriteDecimal(column.at<Int128>(row), type.scale(), out);
    case TypeId::kChar:
    case TypeId::kVarchar:
    case TypeId::kBinary:
    case TypeId::kVarbinary: out += column.at<std::string_view>(row); return;
    case TypeId::kDate: return WriteDate(column.at<int64_t>(row), out);
    case TypeId::kTime: return WriteTime(column.at<int64_t>(row), type.precision(), out);
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz: {
      Timestamp value = TimestampAt(column, row);
      if (type.id() == TypeId::kTimestampLtz) value.seconds += zone.OffsetAtInstant(value.seconds);
      return WriteTimestamp(value, type.precision(), out);
    }
    case TypeId::kIntervalMonths:
    case TypeId::kIntervalMillis: return WriteInterval(column.at<int64_t>(row), type.id(), out);
    case TypeId::kArray:
    case TypeId::kMap:
    case TypeId::kMultiset: return WriteList(column, row, zone, out);
    case TypeId::kRow: return WriteFields(column, row, zone, out);
  }
}

}  // namespace weir
