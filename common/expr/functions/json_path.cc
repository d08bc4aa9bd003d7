#include "common/expr/functions/json_path.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/base/strings.h"
#include "common/expr/functions/json_filter.h"

namespace weir {
namespace {

using JsonKind = JsonValue::Kind;

bool StartsWithQuote(std::string_view text) { return text.starts_with('\'') || text.starts_with('"'); }

}  // namespace

StatusOr<std::string> TakeQuotedInPath(std::string_view& text) {
  constexpr std::string_view kJsonEscapes = "bfnrtu";
  std::string json = "\"";
  size_t at = 1;
  for (; at < text.size() && text[at] != text[0]; ++at) {
    const bool escaped = text[at] == '\\' && at + 1 < text.size();
    const char c = text[escaped ? ++at : at];
    if (static_cast<unsigned char>(c) < ' ') {
      json += fmt::format("\\u{:04x}", static_cast<int>(c));
      continue;
    }
    if (c == '"' || c == '\\' || (escaped && kJsonEscapes.find(c) != std::string_view::npos)) json += '\\';
    json += c;
  }
  if (at == text.size()) return InvalidArgument("a quote is not closed");
  text = TrimSpace(text.substr(at + 1));
  JsonDocument document;
  const JsonValue* value = document.Parse(json + '"');
  if (value == nullptr) return InvalidArgument("an escape is malformed");
  return std::string(value->text);
}

bool JsonPath::Step::picks_several() const {
  return indexes.size() > 1 || (kind == Kind::kNames && names.size() > 1) || kind == Kind::kAll ||
         kind == Kind::kDescend || kind == Kind::kFilter;
}

StatusOr<JsonPath::Step> JsonPath::ParseIndexes(std::string_view text) {
  if (text == "*") return Step{Step::Kind::kAll};
  const bool is_slice = text.find(':') != std::string_view::npos;
  Step step{is_slice ? Step::Kind::kSlice : Step::Kind::kIndexes};
  for (const std::string_view part : SplitText(text, is_slice ? ':' : ',')) {
    const std::optional<int64_t> index = ToInteger(TrimSpace(part));
    if (!index && (!is_slice || !part.empty())) return InvalidArgument("{} is no index", Quoted(part));
    step.indexes.push_back(index.value_or(step.indexes.empty() ? 0 : INT32_MAX));
  }
  return step;
}

StatusOr<JsonPath::Step> JsonPath::TakeBracket(std::string_view& text) const {
  text = TrimSpace(text.substr(1));
  Step step;
  if (text.starts_with('?')) {
    text.remove_prefix(1);
    step.kind = Step::Kind::kFilter;
    step.follows_descent = !steps_.empty() && steps_.back().kind == Step::Kind::kDescend;
    WEIR_ASSIGN_OR_RETURN(step.filter, JsonFilter::Take(text, lax_));
  } else if (StartsWithQuote(text)) {
    WEIR_ASSIGN_OR_RETURN(step.names.emplace_back(), TakeQuotedInPath(text));
    while (text.starts_with(',') && StartsWithQuote(TrimSpace(text.substr(1)))) {
      text = TrimSpace(text.substr(1));
      WEIR_ASSIGN_OR_RETURN(step.names.emplace_back(), TakeQuotedInPath(text));
    }
  } else {
    const size_t end = std::min(text.find(']'), text.size());
    WEIR_ASSIGN_OR_RETURN(step, ParseIndexes(TrimSpace(text.substr(0, end))));
    text.remove_prefix(end);
  }
  if (!text.starts_with(']')) return InvalidArgument("a bracket is not closed");
  text.remove_prefix(1);
  // At the end of a path, several names give one object of those members.
  if (step.names.size() > 1 && text.empty()) {
    step.kind = Step::Kind::kMerge;
    std::ranges::sort(step.names);
    step.names.erase(std::ranges::unique(step.names).begin(), step.names.end());
  }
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
      WEIR_ASSIGN_OR_RETURN(Step step, path.TakeBracket(text));
      path.steps_.push_back(std::move(step));
      continue;
    }
    const std::string_view name = text.substr(0, text.find_first_of(".["));
    text.remove_prefix(name.size());
    const bool is_length = name == "length()" || name == "size()";
    if (name.ends_with(')') && !is_length)
      return Unsupported("the function {} in a JSON path is not supported", Quoted(name));
    if (name.empty()) return InvalidArgument("it ends with a dot");
    path.steps_.push_back(name == "*" ? Step{Step::Kind::kAll}
                          : is_length ? Step{Step::Kind::kLength}
                                      : Step{Step::Kind::kNames, {std::string(name)}});
  }
  path.first_several_ = std::ranges::find_if(path.steps_, &Step::picks_several) - path.steps_.begin();
  return path;
}

bool JsonPath::PickNames(const Step& step, const JsonValue& value) {
  if (value.kind != JsonKind::kObject) return false;
  std::vector<JsonValue>& picked = step.kind == Step::Kind::kMerge ? merged_.emplace_back() : next_;
  for (const std::string& name : step.names) {
    const auto found = std::ranges::lower_bound(value.children, name, {}, &JsonValue::key);
    if (found != value.children.end() && found->key == name) picked.push_back(*found);
  }
  if (step.kind == Step::Kind::kMerge) next_.push_back({.kind = JsonKind::kObject, .children = picked});
  return step.names.size() > 1 || !next_.empty();
}

bool JsonPath::PickIndexes(const Step& step, const JsonValue& value) {
  if (value.kind != JsonKind::kArray) return false;
  const int64_t size = std::ssize(value.children);
  const auto position = [&](int64_t index) { return index < 0 ? size + index : index; };
  if (step.kind == Step::Kind::kSlice) {
    for (int64_t i = std::max<int64_t>(position(step.indexes[0]), 0); i < std::min(position(step.indexes[1]), size);
         ++i)
      next_.push_back(value.children[i]);
    return true;
  }
  for (const int64_t index : step.indexes) {
    if (position(index) >= 0 && position(index) < size) next_.push_back(value.children[position(index)]);
  }
  return true;
}

// Of an array it tries the elements, and of an object the whole.
bool JsonPath::PickAccepted(JsonFilter& filter, const JsonValue& value) {
  for (const JsonValue& candidate : value.kind == JsonKind::kObject ? std::span(&value, 1) : value.children) {
    const std::optional<bool> accepted = gave_up_ ? std::nullopt : filter.Accepts(candidate, *root_);
    gave_up_ = !accepted;
    if (accepted.value_or(false)) next_.push_back(candidate);
  }
  return !value.is_scalar();
}

bool JsonPath::Apply(const Step& step, const JsonValue& value) {
  switch (step.kind) {
    case Step::Kind::kNames:
    case Step::Kind::kMerge: return PickNames(step, value);
    case Step::Kind::kIndexes:
    case Step::Kind::kSlice: return PickIndexes(step, value);
    case Step::Kind::kFilter:
      // A descent comes to the elements of an array by itself.
      return (step.follows_descent && value.kind == JsonKind::kArray) || PickAccepted(*step.filter, value);
    case Step::Kind::kAll: next_.insert(next_.end(), value.children.begin(), value.children.end()); return true;
    case Step::Kind::kDescend:
      next_.push_back(value);
      for (const JsonValue& child : value.children) Apply(step, child);
      return true;
    case Step::Kind::kLength:
      if (value.is_scalar()) return false;
      next_.push_back(
          {.kind = JsonKind::kNumber, .text = lengths_.emplace_back(std::to_string(value.children.size()))});
  }
  return true;
}

const JsonValue* JsonPath::Find(const JsonValue& root) {
  constexpr size_t kMostValues = size_t{1} << 22;
  root_ = &root;
  gave_up_ = false;
  current_.assign(1, root);
  lengths_.clear();
  merged_.clear();
  for (size_t i = 0; i < steps_.size(); ++i) {
    next_.clear();
    const bool must_fit = i <= first_several_ && (!lax_ || steps_[i].kind == Step::Kind::kFilter);
    for (const JsonValue& value : current_) {
      if ((!Apply(steps_[i], value) && must_fit) || gave_up_ || next_.size() > kMostValues) return nullptr;
    }
    current_.swap(next_);
  }
  list_ = {.kind = JsonKind::kArray, .children = current_};
  if (picks_several()) return &list_;
  return current_.empty() ? nullptr : current_.data();
}

}  // namespace weir
