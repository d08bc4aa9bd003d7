// Single values to and from text, by the rules of Flink's CAST. Casts, formats and printed results
// all use these. Parsers take the whole text, and give nothing if it is not a value of the type.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/time_zone.h"
#include "common/data/column.h"

namespace weir {

std::optional<bool> ParseBoolean(std::string_view text);
// Also "NaN" and "Infinity".
std::optional<double> ParseDouble(std::string_view text);
std::optional<float> ParseFloat(std::string_view text);

enum class DecimalParse : uint8_t { kOk, kOverflow, kMalformed };
// kToOdd cuts, and makes the last digit odd if that has lost anything. So it keeps the order to numbers of less scale.
enum class Rounding : uint8_t { kHalfUp, kToOdd };
// Accepts an exponent, and rounds to `scale`.
DecimalParse ParseDecimal(std::string_view text, int precision, int scale, Int128& unscaled,
                          Rounding rounding = Rounding::kHalfUp);

// In days since 1970.
std::optional<int64_t> ParseDate(std::string_view text);
// In milliseconds of the day.
std::optional<int64_t> ParseTime(std::string_view text);

// A wall-clock time or an instant, exact at every precision.
struct Timestamp {
  int64_t seconds = 0;
  int32_t nanos = 0;  // From 0 to 999,999,999, also before 1970.
};
// "2024-02-29 13:45:30.123", and the shorter forms that CAST takes.
std::optional<Timestamp> ParseTimestamp(std::string_view text);
// These two know both layouts of a timestamp column. Appending cuts to the column's precision.
Timestamp TimestampAt(const Column& column, size_t row);
void AppendTimestamp(Column& column, Timestamp value);

// Each of these appends to `out`.
void WriteDouble(double value, std::string& out);  // As Java does: "1.0E7".
void WriteFloat(float value, std::string& out);
void WriteDecimal(Int128 unscaled, int scale, std::string& out);
void WriteDate(int64_t days, std::string& out);
void WriteTime(int64_t millis, int precision, std::string& out);
void WriteTimestamp(Timestamp value, int precision, std::string& out);

// Any value, as CAST(value AS STRING) gives it. A NULL gives "NULL".
void WriteValue(const Column& column, size_t row, const TimeZone& zone, std::string& out);

}  // namespace weir
