#include "common/expr/functions/printf.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "common/base/utf8.h"
#include "common/data/decimal.h"
#include "common/data/scalar_text.h"

namespace weir {
namespace {

// %[index$][flags][width][.precision]conversion
struct Specifier {
  bool Has(char flag) const { return flags.find(flag) != std::string_view::npos; }

  std::optional<int> index;
  std::string_view flags;
  int width = 0;
  std::optional<int> precision;
  char conversion = 0;
};

std::optional<int> TakeSmallNumber(std::string_view& text) {
  constexpr int kLargest = 1'000'000;
  std::optional<int> value;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1))
    value = std::min((value.value_or(0) * 10) + (text[0] - '0'), kLargest);
  return value;
}

bool TakePrefix(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

Specifier TakeSpecifier(std::string_view& text) {
  Specifier specifier;
  std::string_view ahead = text;
  if (const std::optional<int> index = TakeSmallNumber(ahead); index && TakePrefix(ahead, '$')) {
    specifier.index = index;
    text = ahead;
  }
  specifier.flags = text.substr(0, text.find_first_not_of("-+ 0,(#"));
  text.remove_prefix(specifier.flags.size());
  specifier.width = TakeSmallNumber(text).value_or(0);
  if (TakePrefix(text, '.')) specifier.precision = TakeSmallNumber(text);
  if (!text.empty()) specifier.conversion = TakeCharacter(text)[0];
  return specifier;
}

std::string_view SignOf(bool negative, const Specifier& specifier) {
  if (negative) return specifier.Has('(') ? "(" : "-";
  if (specifier.Has('+')) return "+";
  return specifier.Has(' ') ? " " : "";
}

// Adds the sign, the groups of thousands and any zeros to the digits of a number.
std::string Signed(bool negative, std::string digits, const Specifier& specifier) {
  if (specifier.Has(',')) {
    const auto whole_digits = static_cast<int64_t>(std::min(digits.find('.'), digits.size()));
    for (int64_t at = whole_digits - 3; at > 0; at -= 3) digits.insert(at, ",");
  }
  std::string text(SignOf(negative, specifier));
  if (text == "(") digits += ')';
  const int64_t missing = specifier.width - std::ssize(text) - std::ssize(digits);
  if (specifier.Has('0') && missing > 0) text.append(missing, '0');
  return text + digits;
}

// Java rounds the shortest decimal that stands for a double, half up.
std::optional<std::string> FormatFraction(Cell value, const Specifier& specifier) {
  const Type& type = value.column->type();
  if (type.id() != TypeId::kDecimal && !type.is_floating()) return std::nullopt;
  std::string text;
  if (type.is_floating() && !std::isfinite(value.as<double>())) {
    WriteDouble(value.as<double>(), text);
    return text;
  }
  const Decimal number =
      type.is_floating() ? ShortestDecimal(value.as<double>()) : Decimal{value.as<Int128>(), type.scale()};
  const int precision = specifier.precision.value_or(6);
  const double size = std::abs(DecimalToDouble(number));
  const std::optional<Int128> rounded = RescaleDecimal(number, kMaxDecimalPrecision, precision);
  if ((specifier.conversion | 0x20) == 'e') {
    text = fmt::format("{:.{}e}", size, precision);
  } else if (rounded && precision <= kMaxDecimalPrecision) {
    WriteDecimal(static_cast<Int128>(Magnitude(*rounded)), precision, text);
  } else {
    text = fmt::format("{:.{}f}", size, precision);
  }
  return Signed(number.unscaled < 0, std::move(text), specifier);
}

std::optional<std::string> FormatInteger(Cell value, const Specifier& specifier) {
  const Type& type = value.column->type();
  if (!type.is_integer()) return std::nullopt;
  const auto number = value.as<int64_t>();
  const int bits = 8 << (static_cast<int>(type.id()) - static_cast<int>(TypeId::kTinyInt));
  const uint64_t pattern = static_cast<uint64_t>(number) & (UINT64_MAX >> (64 - bits));
  std::string text;
  switch (specifier.conversion | 0x20) {
    case 'd': return Signed(number < 0, std::to_string(static_cast<uint64_t>(Magnitude(number))), specifier);
    case 'x': return Signed(false, fmt::format("{:x}", pattern), specifier);
    case 'o': return Signed(false, fmt::format("{:o}", pattern), specifier);
    default: AppendCodePoint(std::min<uint64_t>(pattern, kReplacementCharacter), text); return text;
  }
}

std::optional<std::string> FormatValue(const Call& call, Cell value, const Specifier& specifier) {
  const char conversion = static_cast<char>(specifier.conversion | 0x20);
  const bool is_boolean = value.column->type().id() == TypeId::kBoolean;
  if (conversion == 'b' || (conversion == 's' && is_boolean && !value.is_null()))
    return !value.is_null() && (!is_boolean || value.as<bool>()) ? "true" : "false";
  if (std::string_view("sfedxoc").find(conversion) == std::string_view::npos) return std::nullopt;
  if (value.is_null()) return std::string("null").substr(0, specifier.precision.value_or(INT32_MAX));
  if (conversion != 's')
    return conversion == 'f' || conversion == 'e' ? FormatFraction(value, specifier) : FormatInteger(value, specifier);
  std::string text;
  WriteValue(*value.column, value.row, call.zone(), text);
  return std::string(FirstCharacters(text, specifier.precision.value_or(INT32_MAX)));
}

}  // namespace

bool AppendFormatted(const Call& call, std::string_view format, std::string& out) {
  size_t next = 1;
  while (out.size() <= kMaxMadeBytes) {
    const size_t percent = format.find('%');
    out += format.substr(0, percent);
    if (percent == std::string_view::npos) break;
    format.remove_prefix(percent + 1);
    const Specifier specifier = TakeSpecifier(format);
    std::optional<std::string> text = specifier.conversion == '%' ? "%" : "\n";
    if (specifier.conversion != '%' && specifier.conversion != 'n') {
      const size_t index = specifier.index ? *specifier.index : next++;
      text = index >= 1 && index < call.argument_count() ? FormatValue(call, call.argument(index), specifier)
                                                         : std::nullopt;
    }
    if (!text) return false;
    const size_t padding = std::max<int64_t>(0, specifier.width - CountCharacters(*text));
    if (!specifier.Has('-')) out.append(padding, ' ');
    specifier.conversion >= 'A' && specifier.conversion <= 'Z' ? AppendUpperCase(*text, out)
                                                               : static_cast<void>(out += *text);
    if (specifier.Has('-')) out.append(padding, ' ');
  }
  return true;
}

}  // namespace weir
