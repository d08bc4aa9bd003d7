// Scalar values as files spell them, for every text format and for partition directories.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/bytes.h"
#include "common/base/time_zone.h"
#include "common/data/scalar_text.h"
#include "common/data/time_pattern.h"
#include "common/format/batch_filler.h"
#include "common/format/table_options.h"

namespace weir {

using TimeReader = std::function<std::optional<WrittenTime>(std::string_view)>;

// Year first, with dashes or slashes; then perhaps a space or a T and a time; then perhaps a zone.
std::optional<WrittenTime> ReadYearFirstTime(std::string_view text);

// The reader for an option that holds a Java pattern. Empty if the option is not set.
TimeReader ReadTimePatternOption(const std::string& key, TableOptions& options);

// What options can say about spelling.
struct TextStyle {
  char decimal_separator = '.';
  // If set, these replace ReadYearFirstTime.
  TimeReader read_date;
  TimeReader read_timestamp;
  // Whether -0.0 is read as 0.0.
  bool unsigned_zero = false;
  // Whether a value is bad if its column would lose a digit of it. Nobody chose the precision of an inferred column.
  bool exact = false;
};

// The way out of an error in a table whose columns were inferred.
inline constexpr std::string_view kCureForInference =
    "the columns were inferred from a sample of the data; declare them, or set 'dead-letter.path' to put such rows "
    "aside";

// The greatest value of an integer type. The least is its complement.
inline int64_t MaxOfInteger(TypeId id) {
  switch (id) {
    case TypeId::kTinyInt: return INT8_MAX;
    case TypeId::kSmallInt: return INT16_MAX;
    case TypeId::kInt: return INT32_MAX;
    default: return INT64_MAX;
  }
}

// Reads values of one scalar type into a column.
class TextValueReader {
 public:
  // `zone` is that of a TIMESTAMP_LTZ which names none.
  TextValueReader(ColumnFiller& out, TextStyle style, const TimeZone& zone);

  // False if `text` is not a value of the type. It copies strings, and ignores spaces around other
  // values. An empty BOOLEAN is NULL. Digits past the type's precision are rounded off a number, and cut off a time.
  bool Read(std::string_view text, size_t row);
  [[nodiscard]] const TextStyle& style() const { return style_; }

  // The same for "2024-02-29 13:45:30.123" in the minute of the last timestamp, as most are in a
  // stream. False for all else. REQUIRES: kRecentTimestampSize bytes can be read.
  static constexpr size_t kRecentTimestampSize = 23;
  bool ReadRecentTimestamp(const char* text, size_t row) {
    if (!has_minute_ || std::memcmp(text, minute_text_, sizeof(minute_text_)) != 0) return false;
    // The last eight bytes, of which the first is known to match.
    const uint64_t rest = (Load<uint64_t>(text + 15) >> 8) ^ 0x003030302E30303A;  // ":00.000"
    if (((rest | (rest + 0x000606060F060A0F)) & 0x00F0F0F0F0F0F0F0) != 0) return false;
    const auto digit = [rest](int i) { return static_cast<int64_t>((rest >> (8 * i)) & 0xF); };
    const int64_t millis = (digit(1) * 10'000) + (digit(2) * 1000) + (digit(4) * 100) + (digit(5) * 10) + digit(6);
    out_->Set(row, minute_micros_ + (millis * 1000));
    return true;
  }

 private:
  bool ReadNumber(std::string_view text, size_t row);
  bool ReadFloating(std::string_view text, size_t row);
  bool ReadTimestamp(std::string_view text, size_t row);

  ColumnFiller* out_;
  bool has_minute_ = false;
  char minute_text_[16] = {};
  int64_t minute_micros_ = 0;
  TextStyle style_;
  TimeZone zone_;
  std::string scratch_;
};

// "'x' is not a valid INT", or that it is out of range.
std::string DescribeBadValue(std::string_view text, const Type& type, const TextStyle& style = {});

// Whether it is a usual mark for a missing value, such as n/a.
bool MeansNoValue(std::string_view text);
// NaN or an infinity, as Java, Python, R or C spells it.
std::optional<double> ReadNonFinite(std::string_view text);
// As 007 has, which is more likely a code than a number.
bool HasLeadingZero(std::string_view number);
// Whether a number is so long before its point that a DOUBLE would lose digits of it.
bool OutgrowsDouble(std::string_view number);

}  // namespace weir
