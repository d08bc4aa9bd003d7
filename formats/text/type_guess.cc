#include "formats/text/type_guess.h"

#include <algorithm>
#include <cmath>

#include "common/base/scan.h"
#include "common/base/strings.h"
#include "common/data/scalar_text.h"

namespace weir {
namespace {

// As 1,5 and 1.520,25 have. The comma of 1,250 may group thousands.
bool HasDecimalComma(std::string_view text, const TextStyle& style) {
  constexpr size_t kThousandsSuffix = 4;
  const size_t comma = text.find(',');
  if (style.decimal_separator == ',' || comma == std::string_view::npos || comma + 1 == text.size()) return false;
  const std::string_view whole = text.substr(0, comma);
  return whole.find_first_not_of("-0123456789.") == std::string_view::npos &&
         std::ranges::all_of(text.substr(comma + 1), IsDecimalDigit) &&
         (text.size() - comma != kThousandsSuffix || whole.find('.') != std::string_view::npos);
}

}  // namespace

TypeGuess::Kind TypeGuess::NumberKind(std::string_view text, char decimal_separator) {
  if (text.starts_with('-')) text.remove_prefix(1);
  if (text.empty() || HasLeadingZero(text)) return Kind::kText;
  if (std::ranges::all_of(text, IsDecimalDigit)) return ToInteger(text) ? Kind::kInteger : Kind::kText;
  if (decimal_separator != '.' && text.find('.') != std::string_view::npos) return Kind::kText;
  std::string plain(text);
  std::ranges::replace(plain, decimal_separator, '.');
  const bool is_number =
      (IsDecimalDigit(plain[0]) || plain[0] == '.') && plain.find_first_not_of("0123456789.eE+-") == std::string::npos;
  return is_number && std::isfinite(ParseDouble(plain).value_or(NAN)) ? Kind::kNumber : Kind::kText;
}

TypeGuess::Kind TypeGuess::TimeKind(std::string_view text, const TextStyle& style) {
  const bool has_clock = text.find(':') != std::string_view::npos;
  if (!has_clock && (style.read_date ? style.read_date(text) : ReadYearFirstTime(text))) return Kind::kDate;
  const std::optional<WrittenTime> time = style.read_timestamp ? style.read_timestamp(text) : ReadYearFirstTime(text);
  if (!time)
    return (text.size() == 8 || text.size() == 12) && text[2] == ':' && text[5] == ':' && ParseTime(text) ? Kind::kTime
                                                                                                          : Kind::kText;
  if (time->wall_clock.nanos % 1'000'000 != 0)
    precision_ = std::max(precision_, time->wall_clock.nanos % 1000 == 0 ? 6 : 9);
  return time->offset ? Kind::kInstant : Kind::kTimestamp;
}

void TypeGuess::Meet(Kind kind) {
  if (kind_ == Kind::kUnknown || kind == kind_) {
    kind_ = kind;
    return;
  }
  const std::pair<Kind, Kind> both = std::minmax(kind, kind_);
  const bool widens =
      both == std::pair(Kind::kInteger, Kind::kNumber) || both == std::pair(Kind::kDate, Kind::kTimestamp);
  kind_ = widens ? both.second : Kind::kText;
}

void TypeGuess::Add(std::string_view text, const TextStyle& style) {
  text = TrimSpace(text);
  has_decimal_commas_ = has_decimal_commas_ || HasDecimalComma(text, style);
  if (text.empty() || kind_ == Kind::kText) return;
  if (EqualsIgnoreCase(text, "true") || EqualsIgnoreCase(text, "false")) return Meet(Kind::kBoolean);
  // Alone, they are more likely words.
  if (ReadNonFinite(text)) {
    has_non_finite_ = true;
    return;
  }
  const Kind number = NumberKind(text, style.decimal_separator);
  outgrows_double_ |= number != Kind::kText && OutgrowsDouble(text);
  Meet(number != Kind::kText ? number : TimeKind(text, style));
}

void TypeGuess::AddBare(std::string_view text) { ReadNonFinite(text) ? Meet(Kind::kNumber) : Add(text); }

void TypeGuess::AddQuoted(std::string_view text) {
  // As Weir and Flink write them.
  if (text == "NaN" || text == "Infinity" || text == "-Infinity") return Add(text);
  if (kind_ != Kind::kText) Meet(TimeKind(text, {}));
}

Type TypeGuess::type() const {
  const bool is_number = kind_ == Kind::kInteger || kind_ == Kind::kNumber;
  const Kind with_non_finite = is_number ? Kind::kNumber : Kind::kText;
  switch (has_non_finite_ ? with_non_finite : kind_) {
    case Kind::kBoolean: return Type::Boolean();
    case Kind::kInteger: return Type::BigInt();
    case Kind::kNumber: return outgrows_double_ ? Type::String() : Type::Double();
    case Kind::kDate: return Type::Date();
    case Kind::kTimestamp: return Type::Timestamp(precision_);
    case Kind::kInstant: return Type::TimestampLtz(precision_);
    case Kind::kTime: return Type::Time(3);
    default: return Type::String();
  }
}

}  // namespace weir
