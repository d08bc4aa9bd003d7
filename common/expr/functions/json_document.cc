#include "common/expr/functions/json_document.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "common/base/strings.h"
#include "common/data/scalar_text.h"

namespace weir {

using JsonKind = JsonValue::Kind;

namespace {

struct BigDecimal {
  explicit BigDecimal(std::string_view number) {
    const size_t mark = std::min(number.find_first_of("eE"), number.size());
    const size_t point = std::min(number.find('.'), mark);
    const int64_t written = mark < number.size() ? ToInteger(number.substr(mark + 1)).value_or(0) : 0;
    const int64_t exponent = std::clamp<int64_t>(written, -INT32_MAX, INT32_MAX);
    scale = (point < mark ? static_cast<int64_t>(mark - point) - 1 : 0) - exponent;
    digits = number.substr(0, mark);
    std::erase_if(digits, [](char c) { return c == '-' || c == '.'; });
    digits.erase(0, std::min(digits.find_first_not_of('0'), digits.size() - 1));
    sign = number.starts_with('-') ? -1 : 1;
    if (digits == "0") sign = 0;
  }

  // The power of ten that the first digit stands for.
  int64_t magnitude() const { return std::ssize(digits) - 1 - scale; }

  int sign;
  std::string digits;
  int64_t scale;
};

}  // namespace

void WriteAsBigDecimal(std::string_view number, std::string& out) {
  BigDecimal value(number);
  const int64_t magnitude = value.magnitude();
  auto& [sign, digits, scale] = value;
  if (sign < 0) out += '-';
  if (scale < 0 || magnitude < -6) {
    out += fmt::format("{}{}{}E{:+}", digits[0], digits.size() > 1 ? "." : "", digits.substr(1), magnitude);
    return;
  }
  if (magnitude < 0) digits.insert(0, -magnitude, '0');
  out += scale > 0 ? digits.insert(digits.size() - scale, ".") : digits;
}

std::strong_ordering CompareJsonNumbers(std::string_view a, std::string_view b) {
  const BigDecimal x(a);
  const BigDecimal y(b);
  if (x.sign != y.sign || x.sign == 0) return x.sign <=> y.sign;
  const auto size = [](const BigDecimal& value) {
    return std::pair(value.magnitude(),
                     std::string_view(value.digits).substr(0, value.digits.find_last_not_of('0') + 1));
  };
  return x.sign > 0 ? size(x) <=> size(y) : size(y) <=> size(x);
}

void JsonValue::WriteBare(std::string& out) const {
  if (kind != Kind::kString) return Write(out);
  out += text;
}

void JsonValue::Write(std::string& out) const {
  if (kind == Kind::kString) return WriteJsonString(text, out);
  if (kind == Kind::kNumber) return WriteAsBigDecimal(text, out);
  if (is_scalar()) {
    out += text;
    return;
  }
  out += kind == Kind::kArray ? '[' : '{';
  for (const JsonValue& child : children) {
    if (&child != children.data()) out += ',';
    if (kind == Kind::kObject) {
      WriteJsonString(child.key, out);
      out += ':';
    }
    child.Write(out);
  }
  out += kind == Kind::kArray ? ']' : '}';
}

const JsonValue* JsonDocument::Parse(std::string_view text) {
  padded_.assign(text).append(kScanPadding, '\0');
  if (strings_.allocated_bytes() > 0) strings_ = {};
  open_.clear();
  closed_.clear();
  // Each child follows a bracket or a comma, so the views of them stay valid.
  closed_.reserve(std::ranges::count_if(text, [](char c) { return c == ',' || c == '[' || c == '{'; }));
  root_ = {};
  const char* end = ParseValue(JsonScanner::SkipSpace(padded_.data()), 0, root_);
  return end != nullptr && JsonScanner::SkipSpace(end) == padded_.data() + text.size() ? &root_ : nullptr;
}

const char* JsonDocument::ParseValue(const char* p, int depth, JsonValue& value) {
  if (*p == '"') {
    value.kind = JsonKind::kString;
    p = scanner_.String(p, value.text);
    value.text = Lasting(value.text);
    return p;
  }
  if (*p != '[' && *p != '{') {
    value.kind = JsonKind::kNumber;
    if (*p == 'n') value.kind = JsonKind::kNull;
    if (*p == 't' || *p == 'f') value.kind = JsonKind::kBoolean;
    const char* end = scanner_.SkipValue(p);
    if (end != nullptr) value.text = {p, end};
    return end;
  }
  if (depth >= kMaxJsonDepth) return nullptr;
  value.kind = *p == '[' ? JsonKind::kArray : JsonKind::kObject;
  const size_t first = open_.size();
  p = scanner_.ForEach(p, [&](const char* at) {
    JsonValue child;
    if (value.kind == JsonKind::kObject) at = scanner_.Key(at, child.key);
    child.key = Lasting(child.key);
    if (at != nullptr) at = ParseValue(at, depth + 1, child);
    open_.push_back(child);
    return at;
  });
  if (p == nullptr) return nullptr;
  const size_t start = closed_.size();
  std::vector<uint32_t> order(open_.size() - first);
  std::iota(order.begin(), order.end(), first);
  if (value.kind == JsonKind::kObject)
    std::ranges::sort(order, {}, [&](uint32_t i) { return std::pair(open_[i].key, i); });
  for (const uint32_t i : order) {
    if (value.kind == JsonKind::kObject && closed_.size() > start && closed_.back().key == open_[i].key)
      closed_.pop_back();
    closed_.push_back(open_[i]);
  }
  open_.resize(first);
  value.children = std::span(closed_).subspan(start);
  return p;
}

}  // namespace weir
