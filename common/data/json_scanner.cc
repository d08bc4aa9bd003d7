#include "common/data/json_scanner.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>

#include "common/base/status.h"
#include "common/base/strings.h"
#include "common/data/scalar_text.h"

namespace weir {
namespace {

// The UTF-16 unit of a "\uXXXX".
std::optional<int32_t> EscapedUnit(const char* p) {
  uint32_t unit = 0;
  if (p[0] != '\\' || p[1] != 'u' || std::from_chars(p + 2, p + 6, unit, 16).ptr != p + 6) return std::nullopt;
  return unit;
}

const char* SkipDigits(const char* p) {
  for (int count = 8; count == 8; p += count) count = LeadingDigits(Load<uint64_t>(p));
  return p;
}

// A number with a fraction or an exponent, unless it has more digits or range than a double.
std::optional<double> AsDoubleWithoutLoss(std::string_view token) {
  if (!IsDecimalDigit(token.back()) || token.find_first_of(".eE") == std::string_view::npos) return std::nullopt;
  std::string_view digits = token.substr(0, token.find_first_of("eE"));
  digits.remove_prefix(std::min(digits.size(), digits.find_first_not_of("-0.")));
  digits = digits.substr(0, digits.find_last_not_of("0.") + 1);
  if (std::ranges::count_if(digits, IsDecimalDigit) > std::numeric_limits<double>::max_digits10) return std::nullopt;
  const std::optional<double> value = ParseDouble(token);
  return value && (digits.empty() || std::isnormal(*value)) ? value : std::nullopt;
}

// The first quote, backslash or control character.
const char* SkipUnescapedText(const char* p) {
  return FindByte(p, [](ByteLanes bytes) { return (bytes == '"') | (bytes == '\\') | ((bytes >= 0) & (bytes < ' ')); });
}

}  // namespace

const char* JsonScanner::RestOfString(const char* start, const char* p, std::string_view& text) {
  unescaped_.clear();
  const char* uncopied = start;
  while (*p != '"') {
    if (*p == '\\') {
      unescaped_.append(uncopied, p);
      uncopied = p = Escape(p);
      if (p == nullptr) return nullptr;
    } else if (static_cast<signed char>(*p) >= 0) {
      if (*p == '\0' || (*p == '\n' && syntax_ != JsonSyntax::kMessage))
        return Fail(start - 1, p, "a string has no closing quote");
      if (syntax_ == JsonSyntax::kStrict) return Fail(p, p, "a string holds a control character that is not escaped");
      ++p;
    }
    p = SkipPlainText(p);
    if (static_cast<signed char>(*p) >= 0) continue;
    const std::string_view run(p, SkipUnescapedText(p));
    if (!IsValidUtf8(run)) {
      p += ValidUtf8Prefix(run).size();
      return Fail(p, p, "the text is not UTF-8, which JSON must be");
    }
    p += run.size();
  }
  text = uncopied == start ? std::string_view(start, p) : unescaped_.append(uncopied, p);
  return p + 1;
}

const char* JsonScanner::Escape(const char* p) {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  if (const size_t index = kLetters.find(p[1]); index != std::string_view::npos) {
    unescaped_ += kMeanings[index];
    return p + 2;
  }
  const std::optional<int32_t> unit = EscapedUnit(p);
  if (!unit) return Fail(p, p, "a backslash in a string starts no valid escape");
  int32_t code = *unit;
  p += 6;
  if (code >= 0xD800 && code <= 0xDFFF) {
    const std::optional<int32_t> low = EscapedUnit(p);
    if (code < 0xDC00 && low && *low >= 0xDC00 && *low <= 0xDFFF) {
      code = 0x10000 + ((code - 0xD800) << 10) + (*low - 0xDC00);
      p += 6;
    } else {
      code = '?';  // What Java makes of half a pair.
    }
  }
  AppendCodePoint(code, unescaped_);
  return p;
}

const char* JsonScanner::Number(const char* p) {
  const char* digits = p + (*p == '-' ? 1 : 0);
  if (!IsDecimalDigit(*digits)) return NonFinite(p);
  p = SkipDigits(digits);
  if (*digits == '0' && p - digits > 1) return Fail(digits, p, "a number has a leading zero");
  if (*p == '.') {
    if (!IsDecimalDigit(*++p)) return Expected(p, "a digit");
    p = SkipDigits(p);
  }
  if (*p == 'e' || *p == 'E') {
    p += p[1] == '+' || p[1] == '-' ? 2 : 1;
    if (!IsDecimalDigit(*p)) return Expected(p, "a digit");
    p = SkipDigits(p);
  }
  return p;
}

const char* JsonScanner::NonFinite(const char* p) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (syntax_ != JsonSyntax::kStrict && std::string_view(p, word.size()) == word) return p + word.size();
  }
  return Expected(p, "a value");
}

const char* JsonScanner::Key(const char* p, std::string_view& name) {
  p = SkipSpace(p);
  if (*p != '"') return Expected(p, "a name in double quotes");
  p = String(p, name);
  if (p == nullptr) return nullptr;
  p = SkipSpace(p);
  return *p == ':' ? SkipSpace(p + 1) : Expected(p, "':'");
}

const char* JsonScanner::SkipValue(const char* p, int depth) {
  std::string_view ignored;
  p = SkipSpace(p);
  switch (*p) {
    case '"': return String(p, ignored);
    case 'n': return IsNull(p) ? p + 4 : Expected(p, "a value");
    case 't': return std::memcmp(p, "true", 4) == 0 ? p + 4 : Expected(p, "a value");
    case 'f': return std::memcmp(p, "false", 5) == 0 ? p + 5 : Expected(p, "a value");
    case '[':
    case '{': {
      if (depth == kMaxJsonDepth) return Fail(p, p, fmt::format("values nest more than {} deep", kMaxJsonDepth));
      const bool is_object = *p == '{';
      return ForEach(p, [&](const char* at) {
        if (is_object) at = Key(at, ignored);
        return at == nullptr ? nullptr : SkipValue(at, depth + 1);
      });
    }
    default: return Number(p);
  }
}

const char* JsonScanner::WriteCompact(const char* p, std::string& out) {
  std::string_view text;
  if (*p == '"') {
    p = String(p, text);
    WriteJsonString(text, out);
    return p;
  }
  if (*p != '[' && *p != '{') {
    text = {p, SkipValue(p)};
    if (const std::optional<double> value = AsDoubleWithoutLoss(text)) {
      WriteDouble(*value, out);
    } else {
      out += text;
    }
    return p + text.size();
  }
  const bool is_object = *p == '{';
  out += *p;
  const size_t start = out.size();
  p = ForEach(p, [&](const char* at) {
    if (out.size() > start) out += ',';
    if (is_object) {
      at = Key(at, text);
      WriteJsonString(text, out);
      out += ':';
    }
    return WriteCompact(at, out);
  });
  out += is_object ? '}' : ']';
  return p;
}

const char* JsonScanner::Expected(const char* at, std::string_view what) {
  constexpr size_t kShown = 12;
  std::string_view found = ValidUtf8Prefix({at, kShown});
  found = found.substr(0, found.find_first_of(std::string_view("\0\r\n", 3)));
  return Fail(at, at,
              fmt::format("this is not valid JSON: expected {}, but found {}", what,
                          found.empty() ? "no more text" : Quoted(found)));
}

const char* JsonScanner::Fail(const char* at, const char* reach, std::string problem, std::string cure) {
  fault_ = {.at = at, .reach = reach, .problem = std::move(problem), .cure = std::move(cure)};
  return nullptr;
}

const char* JsonScanner::Fail(const char* at, const char* reach, const Status& error) {
  const std::string_view message = Message(error);
  const size_t cure = message.rfind('\n');
  return Fail(at, reach, std::string(message.substr(0, cure)), std::string(message.substr(cure + 1)));
}

}  // namespace weir
