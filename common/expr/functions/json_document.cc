#include "common/expr/functions/json_document.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "common/base/strings.h"
#include "common/data/scalar_text.h"

namespace weir {

using JsonKind = JsonValue::Kind;

void WriteAsBigDecimal(std::string_view number, std::string& out) {
  const size_t mark = std::min(number.find_first_of("eE"), number.size());
  const size_t point = std::min(number.find('.'), mark);
  const int64_t exponent =
      mark < number.size() ? std::clamp<int64_t>(ToInteger(number.substr(mark + 1)).value_or(0), -INT32_MAX, INT32_MAX)
                           : 0;
  const int64_t scale = (point < mark ? static_cast<int64_t>(mark - point) - 1 : 0) - exponent;
  std::string digits(number.substr(0, mark));
  std::erase_if(digits, [](char c) { return c == '-' || c == '.'; });
  digits.erase(0, std::min(digits.find_first_not_of('0'), digits.size() - 1));
  if (number.starts_with('-') && digits != "0") out += '-';
  const int64_t magnitude = std::ssize(digits) - 1 - scale;
  if (scale < 0 || magnitude < -6) {
    out += fmt::format("{}{}{}E{:+}", digits[0], digits.size() > 1 ? "." : "", digits.substr(1), magnitude);
    return;
  }
  if (magnitude < 0) digits.insert(0, -magnitude, '0');
  out += scale > 0 ? digits.insert(digits.size() - scale, ".") : digits;
}

void JsonValue::WriteBare(std::string& out) const {
  kind == Kind::kString ? static_cast<void>(out += text) : Write(out);
}

void JsonValue::Write(std::string& out) const {
  if (kind == Kind::kString) return WriteJsonString(text, out);
  if (kind == Kind::kNumber) return WriteAsBigDecimal(text, out);
  out += is_scalar() ? text : kind == Kind::kArray ? "[" : "{";
  for (const JsonValue& child : children) {
    if (&child != children.data()) out += ',';
    if (kind == Kind::kObject) {
      WriteJsonString(child.key, out);
      out += ':';
    }
    child.Write(out);
  }
  if (!is_scalar()) out += kind == Kind::kArray ? ']' : '}';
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
    value.kind = *p == 'n' ? JsonKind::kNull : *p == 't' || *p == 'f' ? JsonKind::kBoolean : JsonKind::kNumber;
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

StatusOr<JsonPath::Step> JsonPath::ParseBracket(std::string_view& text) {
  text = TrimSpace(text.substr(1));
  if (text.starts_with('?'))
    return Unsupported("a filter in a JSON path is not supported; UNNEST the array and use WHERE");
  Step step;
  if (text.starts_with('\'') || text.starts_with('"')) {
    size_t at = 1;
    for (; at < text.size() && text[at] != text[0]; ++at)
      step.name += text[text[at] == '\\' && at + 1 < text.size() ? ++at : at];
    text = TrimSpace(text.substr(std::min(at + 1, text.size())));
  } else {
    const std::string_view inside = TrimSpace(text.substr(0, text.find(']')));
    text.remove_prefix(std::min(text.find(']'), text.size()));
    step.kind = inside == "*"                                ? Step::Kind::kAll
                : inside.find(':') != std::string_view::npos ? Step::Kind::kSlice
                                                             : Step::Kind::kIndexes;
    for (const std::string_view part : SplitText(inside, step.kind == Step::Kind::kSlice ? ':' : ',')) {
      const std::optional<int64_t> index = ToInteger(TrimSpace(part));
      if (!index && step.kind != Step::Kind::kAll && (step.kind != Step::Kind::kSlice || !part.empty()))
        return InvalidArgument("{} is no index", Quoted(part));
      step.indexes.push_back(index.value_or(step.indexes.empty() ? 0 : INT32_MAX));
    }
  }
  if (!text.starts_with(']')) return InvalidArgument("a bracket is not closed");
  text.remove_prefix(1);
  return step;
}

StatusOr<JsonPath> JsonPath::Compile(std::string_view text) {
  JsonPath path;
  text = TrimSpace(text);
  path.lax_ = EqualsIgnoreCase(text.substr(0, 4), "lax ");
  if (path.lax_ || EqualsIgnoreCase(text.substr(0, 7), "strict ")) text = TrimSpace(text.substr(text.find(' ')));
  if (text.starts_with('$')) text.remove_prefix(1);
  while (!text.empty()) {
    if (text.starts_with("..")) path.steps_.push_back({Step::Kind::kDescend});
    text.remove_prefix(std::min(text.find_first_not_of('.'), text.size()));
    if (text.starts_with('[')) {
      WEIR_ASSIGN_OR_RETURN(path.steps_.emplace_back(), ParseBracket(text));
      continue;
    }
    const std::string_view name = text.substr(0, text.find_first_of(".["));
    text.remove_prefix(name.size());
    if (name.ends_with(')') && name != "length()")
      return Unsupported("the function {} in a JSON path is not supported", Quoted(name));
    if (name.empty()) return InvalidArgument("it ends with a dot");
    path.steps_.push_back({name == "*"          ? Step::Kind::kAll
                           : name == "length()" ? Step::Kind::kLength
                                                : Step::Kind::kName,
                           std::string(name)});
  }
  return path;
}

bool JsonPath::Apply(const Step& step, const JsonValue& value) {
  const std::span<const JsonValue> children = value.children;
  const auto position = [&](int64_t index) { return index < 0 ? std::ssize(children) + index : index; };
  switch (step.kind) {
    case Step::Kind::kName: {
      if (value.kind != JsonKind::kObject) return false;
      const auto found = std::ranges::lower_bound(children, step.name, {}, &JsonValue::key);
      if (found == children.end() || found->key != step.name) return false;
      next_.push_back(*found);
      return true;
    }
    case Step::Kind::kAll: next_.insert(next_.end(), children.begin(), children.end()); return !value.is_scalar();
    case Step::Kind::kDescend:
      next_.push_back(value);
      for (const JsonValue& child : children) Apply(step, child);
      return true;
    case Step::Kind::kLength:
      if (!value.is_scalar())
        next_.push_back({.kind = JsonKind::kNumber, .text = lengths_.emplace_back(std::to_string(children.size()))});
      return !value.is_scalar();
    default: break;
  }
  if (value.kind != JsonKind::kArray) return false;
  if (step.kind == Step::Kind::kSlice) {
    for (int64_t i = std::max<int64_t>(position(step.indexes[0]), 0);
         i < std::min(position(step.indexes[1]), std::ssize(children)); ++i)
      next_.push_back(children[i]);
    return true;
  }
  for (const int64_t index : step.indexes) {
    if (position(index) >= 0 && position(index) < std::ssize(children)) next_.push_back(children[position(index)]);
  }
  return true;
}

const JsonValue* JsonPath::Find(const JsonValue& root) {
  constexpr size_t kMostValues = size_t{1} << 22;
  current_.assign(1, root);
  lengths_.clear();
  bool several = false;
  for (const Step& step : steps_) {
    next_.clear();
    for (const JsonValue& value : current_) {
      if ((!Apply(step, value) && !several) || next_.size() > kMostValues) return nullptr;
    }
    current_.swap(next_);
    several = several || step.indexes.size() > 1 || step.kind == Step::Kind::kAll || step.kind == Step::Kind::kDescend;
  }
  list_ = {.kind = JsonKind::kArray, .children = current_};
  return several ? &list_ : current_.empty() ? nullptr : current_.data();
}

}  // namespace weir
