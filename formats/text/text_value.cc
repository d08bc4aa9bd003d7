#include "formats/text/text_value.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "common/base/scan.h"
#include "common/base/strings.h"
#include "common/data/calendar.h"

namespace weir {
namespace {

// The nanoseconds in the last digit of a fraction with this many digits.
constexpr std::array<int32_t, 10> kNanosPerDigit = {1'000'000'000, 100'000'000, 10'000'000, 1'000'000, 100'000,
                                                    10'000,        1000,        100,        10,        1};

class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  bool Take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::optional<int64_t> Days() {
    const bool before_year_zero = Take('-');
    if (!before_year_zero) Take('+');
    const int year = Number(4, 5);
    const char separator = rest_.starts_with('/') ? '/' : '-';
    const int month = Take(separator) ? Number(1, 2) : -1;
    const int day = Take(separator) ? Number(1, 2) : -1;
    const CivilDate date = {.year = before_year_zero ? -year : year, .month = month, .day = day};
    if (year < 0 || month < 1 || month > 12 || day < 1 || day > DaysInMonth(date.year, month)) return std::nullopt;
    return DaysFromCivil(date);
  }

  std::optional<Timestamp> TimeOfDay() {
    const int hour = Number(1, 2);
    const int minute = Take(':') ? Number(2, 2) : -1;
    int second = 0;
    int nanos = 0;
    if (Take(':')) {
      second = Number(2, 2);
      if (Take('.') || Take(',')) {
        const size_t before = rest_.size();
        nanos = Number(1, 9);
        nanos = nanos < 0 ? nanos : nanos * kNanosPerDigit[before - rest_.size()];
      }
    }
    if (std::min({hour, minute, second, nanos}) < 0 || hour > 23 || minute > 59 || second > 59) return std::nullopt;
    return Timestamp{.seconds = (hour * 3600) + (minute * 60) + second, .nanos = nanos};
  }

  // All that is left, as seconds ahead of UTC.
  std::optional<int> Offset() {
    Take(' ');
    if (rest_ == "Z" || rest_ == "z" || rest_ == "UTC") return 0;
    const bool behind = Take('-');
    if (!behind && !Take('+')) return std::nullopt;
    const int hours = Number(2, 2);
    const int minutes = Take(':') || !done() ? Number(2, 2) : 0;
    if (hours < 0 || hours > 18 || minutes < 0 || minutes > 59 || !done()) return std::nullopt;
    return ((hours * 3600) + (minutes * 60)) * (behind ? -1 : 1);
  }

 private:
  // Negative if there are too few digits.
  int Number(size_t min_digits, size_t max_digits) {
    int value = 0;
    size_t count = 0;
    for (; count < std::min(max_digits, rest_.size()) && IsDecimalDigit(rest_[count]); ++count) {
      value = (value * 10) + (rest_[count] - '0');
    }
    rest_.remove_prefix(count);
    return count < min_digits ? -1 : value;
  }

  std::string_view rest_;
};

}  // namespace

TimeReader ReadTimePatternOption(const std::string& key, TableOptions& options) {
  const std::optional<std::string> text = options.Text(key);
  if (!text) return nullptr;
  StatusOr<TimePattern> pattern = TimePattern::Compile(*text, TimePattern::Dialect::kModern);
  if (pattern.ok()) return [compiled = *std::move(pattern)](std::string_view time) { return compiled.Read(time); };
  options.Fail(Annotate(pattern.status(), fmt::format("the option '{}'", key)));
  return nullptr;
}

std::optional<WrittenTime> ReadYearFirstTime(std::string_view text) {
  TimeScanner scanner(text);
  const std::optional<int64_t> days = scanner.Days();
  if (!days) return std::nullopt;
  WrittenTime time = {.wall_clock = {.seconds = *days * kSecondsPerDay}};
  if (scanner.done()) return time;
  if (!scanner.Take(' ') && !scanner.Take('T') && !scanner.Take('t')) return std::nullopt;
  const std::optional<Timestamp> of_day = scanner.TimeOfDay();
  if (!of_day) return std::nullopt;
  time.wall_clock.seconds += of_day->seconds;
  time.wall_clock.nanos = of_day->nanos;
  if (scanner.done()) return time;
  time.offset = scanner.Offset();
  return time.offset ? std::optional(time) : std::nullopt;
}

TextValueReader::TextValueReader(ColumnFiller& out, TextStyle style, const TimeZone& zone)
    : out_(&out), style_(std::move(style)), zone_(zone) {}

bool TextValueReader::Read(std::string_view text, size_t row) {
  const Type& type = out_->type();
  if (type.is_text()) {
    out_->SetCopy(row, text);
    return true;
  }
  text = TrimSpace(text);
  switch (type.id()) {
    case TypeId::kNull: return true;
    case TypeId::kBoolean: {
      const std::optional<bool> value = ParseBoolean(text);
      if (value) out_->Set(row, *value);
      return value.has_value() || text.empty();
    }
    case TypeId::kFloat:
    case TypeId::kDouble:
    case TypeId::kDecimal: return ReadNumber(text, row);
    case TypeId::kBinary:
    case TypeId::kVarbinary:
      if (!ReadBase64(text, scratch_)) return false;
      out_->SetCopy(row, scratch_);
      return true;
    case TypeId::kDate: {
      const std::optional<WrittenTime> time = style_.read_date ? style_.read_date(text) : ReadYearFirstTime(text);
      if (!time) return false;
      // Spreadsheets add midnight to a date. Any other time would be lost, unless a pattern allows it.
      const bool midnight = time->wall_clock.seconds % kSecondsPerDay == 0 && time->wall_clock.nanos == 0;
      if (!midnight && !style_.read_date) return false;
      out_->Set(row, FloorDiv(time->wall_clock.seconds, kSecondsPerDay));
      return true;
    }
    case TypeId::kTime: {
      TimeScanner scanner(text);
      const std::optional<Timestamp> time = scanner.TimeOfDay();
      if (!time || !scanner.done()) return false;
      const int32_t nanos = time->nanos - (time->nanos % kNanosPerDigit[type.precision()]);
      if (style_.exact && nanos != time->nanos) return false;
      out_->Set<int64_t>(row, (time->seconds * 1000) + (nanos / 1'000'000));
      return true;
    }
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz: return ReadTimestamp(text, row);
    default: {
      if (type.layout() != Layout::kInt64) return false;
      const std::optional<int64_t> value = ToInteger(text);
      const int64_t max = MaxOfInteger(type.id());
      if (!value || *value > max || *value < ~max) return false;
      if (style_.exact && HasLeadingZero(text)) return false;
      out_->Set(row, *value);
      return true;
    }
  }
}

bool TextValueReader::ReadNumber(std::string_view text, size_t row) {
  if (style_.decimal_separator != '.') {
    // A point would then group thousands, or be a mistake.
    if (text.find('.') != std::string_view::npos) return false;
    scratch_ = text;
    std::ranges::replace(scratch_, style_.decimal_separator, '.');
    text = scratch_;
  }
  const Type& type = out_->type();
  if (type.id() != TypeId::kDecimal) return ReadFloating(text, row);
  Int128 unscaled = 0;
  if (ParseDecimal(text, type.precision(), type.scale(), unscaled) != DecimalParse::kOk) return false;
  out_->Set(row, unscaled);
  return true;
}

bool TextValueReader::ReadFloating(std::string_view text, size_t row) {
  std::optional<double> value =
      out_->type().id() == TypeId::kFloat ? std::optional<double>(ParseFloat(text)) : ParseDouble(text);
  if (!value || std::isinf(*value)) [[unlikely]]
    value = ReadNonFinite(text);
  if (style_.exact && (OutgrowsDouble(text) || HasLeadingZero(text))) return false;
  if (value) out_->Set(row, style_.unsigned_zero ? *value + 0.0 : *value);
  return value.has_value();
}

bool TextValueReader::ReadTimestamp(std::string_view text, size_t row) {
  const std::optional<WrittenTime> time = style_.read_timestamp ? style_.read_timestamp(text) : ReadYearFirstTime(text);
  if (!time) return false;
  const Type& type = out_->type();
  const bool is_instant = type.id() == TypeId::kTimestampLtz;
  int64_t seconds = time->wall_clock.seconds;
  if (time->offset) {
    seconds -= *time->offset;
  } else if (is_instant) {
    seconds = zone_.ToInstant(seconds, 1);
  }
  const int32_t nanos = time->wall_clock.nanos - (time->wall_clock.nanos % kNanosPerDigit[type.precision()]);
  if (style_.exact && (nanos != time->wall_clock.nanos || time->offset.has_value() != is_instant)) return false;
  if (type.layout() == Layout::kInt128) {
    out_->Set(row, (Int128{seconds} * 1'000'000'000) + nanos);
    return true;
  }
  out_->Set<int64_t>(row, (seconds * 1'000'000) + (nanos / 1000));
  if (text.size() == kRecentTimestampSize && text[16] == ':' && text[19] == '.' && type.precision() >= 3 &&
      !is_instant && !time->offset && !style_.read_timestamp) {
    has_minute_ = true;
    std::memcpy(minute_text_, text.data(), sizeof(minute_text_));
    minute_micros_ = FloorDiv(seconds, 60) * 60'000'000;
  }
  return true;
}

std::string DescribeBadValue(std::string_view text, const Type& type, const TextStyle& style) {
  std::string number(TrimSpace(text));
  const bool has_point = number.find('.') != std::string::npos;
  if (!type.is_integer()) std::ranges::replace(number, style.decimal_separator, '.');
  const bool too_large = type.is_numeric() && (!has_point || style.decimal_separator == '.') && ParseDouble(number) &&
                         number.find_first_not_of(type.is_integer() ? "-0123456789" : "-0123456789.eE+") == number.npos;
  std::string_view problem = too_large ? "is out of the range of" : "is not a valid";
  if (style.exact) problem = "does not fit the inferred type";
  return fmt::format("{} {} {}", Quoted(text), problem, type.WithNullable(true).ToString());
}

bool MeansNoValue(std::string_view text) {
  static constexpr auto kMarks =
      std::to_array<std::string_view>({"null", "n/a", "na", "#n/a", "\\n", "none", "nan", "nil", "unknown", "missing"});
  text = TrimSpace(text);
  return text.find_first_not_of("-?") == std::string_view::npos ||
         std::ranges::any_of(kMarks, [&](std::string_view mark) { return EqualsIgnoreCase(text, mark); });
}

std::optional<double> ReadNonFinite(std::string_view text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (EqualsIgnoreCase(text, "nan")) return std::numeric_limits<double>::quiet_NaN();
  if (!EqualsIgnoreCase(text, "inf") && !EqualsIgnoreCase(text, "infinity")) return std::nullopt;
  return negative ? -HUGE_VAL : HUGE_VAL;
}

bool HasLeadingZero(std::string_view number) {
  if (number.starts_with('-')) number.remove_prefix(1);
  return number.size() > 1 && number[0] == '0' && IsDecimalDigit(number[1]);
}

bool OutgrowsDouble(std::string_view number) {
  constexpr size_t kSureDigits = std::numeric_limits<double>::digits10;
  if (number.starts_with('-')) number.remove_prefix(1);
  const std::string_view whole = number.substr(0, number.find_first_not_of("0123456789"));
  if (whole.size() <= kSureDigits || number.find_first_of("eE") != std::string_view::npos) return false;
  const bool has_fraction = number.find_first_of("123456789", whole.size()) != std::string_view::npos;
  return has_fraction || fmt::format("{:.0f}", ParseDouble(whole).value_or(0)) != whole;
}

}  // namespace weir
