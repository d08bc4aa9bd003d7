#include "common/data/time_pattern.h"

#include <algorithm>
#include <array>
#include <span>

#include "common/base/strings.h"
#include "common/data/calendar.h"
#include "common/data/decimal.h"

namespace weir {
namespace {

constexpr std::array<std::string_view, 12> kMonthNames = {"January",   "February", "March",    "April",
                                                          "May",       "June",     "July",     "August",
                                                          "September", "October",  "November", "December"};
constexpr std::array<std::string_view, 7> kDayNames = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                       "Friday", "Saturday", "Sunday"};
constexpr std::array<std::string_view, 4> kQuarterNames = {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"};

bool IsOneOf(char letter, std::string_view letters) { return letters.find(letter) != std::string_view::npos; }
bool IsDecimalDigit(char c) { return c >= '0' && c <= '9'; }

int64_t ResolutionOf(char letter) {
  if (IsOneOf(letter, "SAnN")) return 0;
  if (IsOneOf(letter, "sZXxz")) return 1;
  if (letter == 'm') return 60;
  return IsOneOf(letter, "HhkKa") ? 3600 : kSecondsPerDay;
}

void WritePadded(int64_t value, int width, std::string& out) {
  if (value < 0) out += '-';
  const std::string digits = std::to_string(std::abs(value));
  out.append(std::max<int64_t>(0, width - std::ssize(digits)), '0') += digits;
}

void WriteOffset(int64_t seconds, int count, std::string& out) {
  out += seconds < 0 ? '-' : '+';
  const int64_t minutes = std::abs(seconds) / 60;
  WritePadded(minutes / 60, 2, out);
  if (count >= 3) out += ':';
  if (count >= 2 || minutes % 60 != 0) WritePadded(minutes % 60, 2, out);
}

// Weeks begin on Sunday, and the first is the one that holds the first day.
int64_t WeeksSince(int64_t first_day, int64_t day) { return ((day - first_day + (IsoWeekday(first_day) % 7)) / 7) + 1; }

}  // namespace

StatusOr<TimePattern> TimePattern::Compile(std::string_view pattern, Dialect dialect) {
  TimePattern compiled;
  compiled.legacy_ = dialect == Dialect::kLegacy;
  compiled.resolution_ = kSecondsPerDay;
  std::vector<Token>& tokens = compiled.tokens_;
  bool quoted = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if (c == '\'' && !pattern.substr(i).starts_with("''")) {
      quoted = !quoted;
    } else if (!quoted && ((c | 0x20) >= 'a' && (c | 0x20) <= 'z')) {
      if (!IsOneOf(c, "GuyYQqMLwWdDFEecaHhkKmsSAnNZXxz"))
        return InvalidArgument(
            "the time pattern {} has the letter '{}', which is not supported; put text in single quotes",
            Quoted(pattern), c);
      if (i == 0 || pattern[i - 1] != c) tokens.push_back({c});
      ++tokens.back().count;
      compiled.resolution_ = std::min(compiled.resolution_, ResolutionOf(c));
    } else if (!quoted && !compiled.legacy_ && (c == '[' || c == ']')) {
      tokens.push_back({c});
    } else {
      if (tokens.empty() || tokens.back().letter != 0) tokens.emplace_back();
      tokens.back().text += c;
      i += c == '\'' ? 1 : 0;
    }
  }
  if (quoted) return InvalidArgument("the time pattern {} has a quote that is not closed", Quoted(pattern));
  return compiled;
}

void TimePattern::Write(Timestamp wall_clock, const TimeZone& zone, std::string& out) const {
  for (const Token& token : tokens_) {
    out += token.text;
    if (token.count > 0) WriteField(token, wall_clock, zone, out);
  }
}

void TimePattern::WriteField(const Token& token, Timestamp time, const TimeZone& zone, std::string& out) const {
  const int64_t day = FloorDiv(time.seconds, kSecondsPerDay);
  const int64_t second = FloorMod(time.seconds, kSecondsPerDay);
  const int64_t hour = second / 3600;
  const CivilDate date = CivilFromDays(day);
  const int count = token.count;
  const auto number = [&](int64_t value) { WritePadded(value, count, out); };
  const auto year = [&](int64_t value) { number(count == 2 ? FloorMod(value, 100) : value); };
  const auto name = [&](std::string_view full) {
    out += count <= 3 ? full.substr(0, 3) : count == 5 && !legacy_ ? full.substr(0, 1) : full;
  };
  const int64_t week_year = CivilFromDays(day + 6 - (IsoWeekday(day) % 7)).year;
  switch (token.letter) {
    case 'G': out += date.year > 0 ? "AD" : "BC"; return;
    case 'u': return legacy_ ? number(IsoWeekday(day)) : year(date.year);
    case 'y': return year(date.year > 0 ? date.year : 1 - date.year);
    case 'Y': return year(week_year);
    case 'Q':
    case 'q':
      if (count == 4) return static_cast<void>(out += kQuarterNames[(date.month - 1) / 3]);
      if (count == 3) out += 'Q';
      return WritePadded((date.month + 2) / 3, count == 2 ? 2 : 1, out);
    case 'M':
    case 'L': return count <= 2 ? number(date.month) : name(kMonthNames[date.month - 1]);
    case 'w': return number(week_year > date.year ? 1 : WeeksSince(DaysFromCivil({date.year}), day));
    case 'W': return number(WeeksSince(day - date.day + 1, day));
    case 'F': return number((date.day + 6) / 7);
    case 'd': return number(date.day);
    case 'D': return number(day - DaysFromCivil({date.year}) + 1);
    case 'E':
    case 'e':
    case 'c':
      return token.letter != 'E' && count <= 2 ? number((IsoWeekday(day) % 7) + 1)
                                               : name(kDayNames[IsoWeekday(day) - 1]);
    case 'a': out += hour < 12 ? "AM" : "PM"; return;
    case 'H': return number(hour);
    case 'k': return number(((hour + 23) % 24) + 1);
    case 'K': return number(hour % 12);
    case 'h': return number(((hour + 11) % 12) + 1);
    case 'm': return number(second / 60 % 60);
    case 's': return number(second % 60);
    case 'S': return number(time.nanos / PowerOfTen(legacy_ ? 6 : std::max(0, 9 - count)));
    case 'A': return number((second * 1000) + (time.nanos / 1'000'000));
    case 'n': return number(time.nanos);
    case 'N': return number((second * 1'000'000'000) + time.nanos);
    default: break;
  }
  const int64_t offset = zone.OffsetAtWallClock(time.seconds);
  if (token.letter == 'z')
    return static_cast<void>(out += zone.rules().At(absl::FromUnixSeconds(time.seconds - offset)).zone_abbr);
  if (token.letter == 'X' && offset == 0) return static_cast<void>(out += 'Z');
  WriteOffset(offset, token.letter == 'Z' && count < 5 ? 2 : count, out);
}

// The fields read so far, and the text that is left.
class TimePattern::Reading {
 public:
  Reading(std::string_view text, bool lenient) : rest_(text), lenient_(lenient) {}

  // `packed` says that digits of another field follow at once.
  bool Read(const Token& token, bool packed) {
    token_ = &token;
    packed_ = packed;
    int64_t unused = 0;
    switch (token.letter) {
      case 0: return Skip(token.text);
      case 'u':
      case 'y':
      case 'Y': return lenient_ && token.letter == 'u' ? ReadNumber(unused, 1, 7) : ReadYear();
      case 'M':
      case 'L': return token.count <= 2 ? ReadNumber(month_, 1, 12) : ReadName(kMonthNames, month_);
      case 'd': return ReadNumber(day_, 1, 31);
      case 'D': return ReadNumber(day_of_year_, 1, 366);
      case 'E': return ReadName(kDayNames, unused);
      case 'a': return ReadName(std::array<std::string_view, 2>{"AM", "PM"}, half_day_);
      case 'H': return ReadNumber(hour_, 0, 23);
      case 'k': return ReadNumber(hour_, 1, 24) && (hour_ %= 24) >= 0;
      case 'h': return ReadNumber(hour_, 1, 12);
      case 'K': return ReadNumber(hour_, 0, 11);
      case 'm': return ReadNumber(minute_, 0, 59);
      case 's': return ReadNumber(second_, 0, 59);
      case 'S': return ReadFraction();
      case 'n': return ReadNumber(nanos_, 0, 999'999'999);
      case 'Z':
      case 'X':
      case 'x': return ReadOffset();
      case 'z': return ReadZoneAbbreviation() || ReadOffset();
      case 'G': return Skip("AD");
      default: return ReadNumber(unused, 0, INT32_MAX);
    }
  }

  std::optional<WrittenTime> Finish() const {
    if (!lenient_ && !rest_.empty()) return std::nullopt;
    // Out of range, the older dialect rolls over, and the newer one stops at the month's end.
    const int64_t months = (year_ * 12) + month_ - 1;
    const CivilDate first{FloorDiv(months, 12), static_cast<int>(FloorMod(months, 12)) + 1};
    const int64_t day = lenient_ ? day_ : std::min<int64_t>(day_, DaysInMonth(first.year, first.month));
    const int64_t days = day_of_year_ != 0 ? DaysFromCivil({year_}) + day_of_year_ - 1 : DaysFromCivil(first) + day - 1;
    const int64_t hour = half_day_ == 0 ? hour_ : (hour_ % 12) + ((half_day_ - 1) * 12);
    const int64_t seconds =
        (days * kSecondsPerDay) + (hour * 3600) + (minute_ * 60) + second_ + (nanos_ / 1'000'000'000);
    return WrittenTime{{seconds, static_cast<int32_t>(nanos_ % 1'000'000'000)}, offset_};
  }

 private:
  bool Skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  // Gives how many there were.
  int ReadDigits(int most, int64_t& value) {
    int count = 0;
    for (value = 0; count < std::min(most, 9) && !rest_.empty() && IsDecimalDigit(rest_[0]);
         ++count, rest_.remove_prefix(1))
      value = (value * 10) + (rest_[0] - '0');
    return count;
  }

  bool ReadNumber(int64_t& value, int64_t least, int64_t most) {
    const int digits = ReadDigits(packed_ ? token_->count : 9, value);
    return digits > 0 && (lenient_ || (digits >= token_->count && value >= least && value <= most));
  }

  bool ReadYear() {
    const size_t before = rest_.size();
    if (!ReadNumber(year_, 0, 9999) || year_ > 9999) return false;
    if (token_->count == 2 && before - rest_.size() == 2) year_ += lenient_ && year_ >= 50 ? 1900 : 2000;
    return true;
  }

  bool ReadFraction() {
    const int digits = ReadDigits(lenient_ && !packed_ ? 9 : token_->count, nanos_);
    nanos_ *= PowerOfTen(lenient_ ? 6 : 9 - digits);
    return digits > 0;
  }

  // `value` counts from 1.
  bool ReadName(std::span<const std::string_view> names, int64_t& value) {
    for (const size_t length : {std::string_view::npos, size_t{3}}) {
      for (size_t i = 0; i < names.size(); ++i) {
        const std::string_view name = names[i].substr(0, length);
        if (!EqualsIgnoreCase(rest_.substr(0, name.size()), name)) continue;
        rest_.remove_prefix(name.size());
        value = static_cast<int64_t>(i) + 1;
        return true;
      }
    }
    return false;
  }

  // Those that Java reads in English text.
  bool ReadZoneAbbreviation() {
    static constexpr auto kHours = std::to_array<std::pair<std::string_view, int>>(
        {{"HST", -10}, {"AKST", -9}, {"AKDT", -8}, {"PST", -8},  {"PDT", -7}, {"MST", -7}, {"MDT", -6},
         {"CST", -6},  {"CDT", -5},  {"EST", -5},  {"EDT", -4},  {"WET", 0},  {"WEST", 1}, {"CET", 1},
         {"CEST", 2},  {"EET", 2},   {"EEST", 3},  {"MSK", 3},   {"HKT", 8},  {"SGT", 8},  {"JST", 9},
         {"KST", 9},   {"AEST", 10}, {"AEDT", 11}, {"NZST", 12}, {"NZDT", 13}});
    for (const auto& [name, hours] : kHours) {
      if (!Skip(name)) continue;
      offset_ = hours * 3600;
      return true;
    }
    return false;
  }

  bool ReadOffset() {
    const bool named = Skip("Z") || Skip("UTC") || Skip("GMT");
    const bool is_negative = Skip("-");
    if (!is_negative && !Skip("+")) {
      if (named) offset_ = 0;
      return named;
    }
    int64_t hours = 0;
    int64_t minutes = 0;
    if (ReadDigits(2, hours) == 0) return false;
    Skip(":");
    ReadDigits(2, minutes);
    const int sign = is_negative ? -1 : 1;
    offset_ = sign * ((hours * 3600) + (minutes * 60));
    return hours <= 18 && minutes <= 59;
  }

  std::string_view rest_;
  bool lenient_;
  const Token* token_ = nullptr;
  bool packed_ = false;
  int64_t year_ = 1970;
  int64_t month_ = 1;
  int64_t day_ = 1;
  int64_t day_of_year_ = 0;
  // 1 for AM, 2 for PM.
  int64_t half_day_ = 0;
  int64_t hour_ = 0;
  int64_t minute_ = 0;
  int64_t second_ = 0;
  int64_t nanos_ = 0;
  std::optional<int> offset_;
};

std::optional<WrittenTime> TimePattern::Read(std::string_view text) const {
  Reading reading(text, legacy_);
  // What had been read at each open bracket.
  std::vector<Reading> before_optional;
  for (size_t i = 0; i < tokens_.size(); ++i) {
    if (tokens_[i].letter == '[') {
      before_optional.push_back(reading);
    } else if (tokens_[i].letter == ']') {
      if (!before_optional.empty()) before_optional.pop_back();
    } else if (!reading.Read(tokens_[i], i + 1 < tokens_.size() && IsOneOf(tokens_[i + 1].letter, "uyYMdDHhkKmsS"))) {
      if (before_optional.empty()) return std::nullopt;
      reading = before_optional.back();
      before_optional.pop_back();
      // Passes over the rest of the optional part.
      for (int depth = 1; depth > 0 && ++i < tokens_.size();) {
        if (tokens_[i].letter == '[') ++depth;
        if (tokens_[i].letter == ']') --depth;
      }
    }
  }
  return reading.Finish();
}

}  // namespace weir
