#include "common/expr/functions/json_filter.h"

#include <algorithm>
#include <array>
#include <compare>
#include <string>
#include <utility>
#include <vector>

#include "common/base/regex.h"
#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/expr/functions/json_path.h"

namespace weir {
namespace {

using JsonKind = JsonValue::Kind;
using FilterOr = StatusOr<std::unique_ptr<JsonFilter>>;

std::string BareText(const JsonValue& value) {
  std::string text;
  value.WriteBare(text);
  return text;
}

bool IsNumber(std::string_view text) {
  JsonDocument document;
  const JsonValue* value = document.Parse(text);
  return value != nullptr && value->kind == JsonKind::kNumber && value->text == text;
}

std::partial_ordering Compare(const JsonValue& a, const JsonValue& b) {
  if (a.kind == JsonKind::kNumber && b.kind == a.kind) return CompareJsonNumbers(a.text, b.text);
  return a.kind == JsonKind::kString && b.kind == a.kind ? a.text <=> b.text : std::partial_ordering::unordered;
}

bool IsIdentical(const JsonValue& a, const JsonValue& b) {
  if (a.kind != b.kind) return false;
  if (a.is_scalar()) return a.kind == JsonKind::kNumber ? std::is_eq(Compare(a, b)) : a.text == b.text;
  return std::ranges::equal(a.children, b.children,
                            [](const JsonValue& x, const JsonValue& y) { return x.key == y.key && IsIdentical(x, y); });
}

// Between a number and a string, the left one says how they are compared.
bool Equals(const JsonValue& a, const JsonValue& b) {
  if (a.kind == JsonKind::kNumber && b.kind == JsonKind::kString)
    return IsNumber(b.text) && std::is_eq(CompareJsonNumbers(a.text, b.text));
  return a.kind == JsonKind::kString && b.kind == JsonKind::kNumber ? a.text == BareText(b) : IsIdentical(a, b);
}

bool Contains(const JsonValue& a, const JsonValue& b) {
  if (a.kind == JsonKind::kString) return b.kind == a.kind && a.text.find(b.text) != std::string_view::npos;
  return a.kind == JsonKind::kArray &&
         std::ranges::any_of(a.children, [&](const JsonValue& child) { return Equals(child, b); });
}

std::optional<int64_t> SizeOf(const JsonValue& value) {
  if (value.kind == JsonKind::kString) return CountCharacters(value.text);
  return value.kind == JsonKind::kArray ? std::optional(std::ssize(value.children)) : std::nullopt;
}

bool HasSize(const JsonValue& a, const JsonValue& b) {
  return b.kind == JsonKind::kNumber && SizeOf(a) && SizeOf(a) == ToInteger(b.text);
}

bool IsEmpty(const JsonValue& a, const JsonValue& b) {
  return b.kind == JsonKind::kBoolean && SizeOf(a) && (SizeOf(a) == 0) == (b.text == "true");
}

struct Relation {
  std::string_view name;
  bool (*holds)(const JsonValue& a, const JsonValue& b);
  bool negated = false;
};

// A name comes before those that it begins with.
constexpr auto kRelations = std::to_array<Relation>({
    {"===", IsIdentical},
    {"!==", IsIdentical, true},
    {"==", Equals},
    {"!=", Equals, true},
    {"<=", [](const JsonValue& a, const JsonValue& b) { return std::is_lteq(Compare(a, b)); }},
    {">=", [](const JsonValue& a, const JsonValue& b) { return std::is_gteq(Compare(a, b)); }},
    {"<", [](const JsonValue& a, const JsonValue& b) { return std::is_lt(Compare(a, b)); }},
    {">", [](const JsonValue& a, const JsonValue& b) { return std::is_gt(Compare(a, b)); }},
    {"contains", Contains},
    {"size", HasSize},
    {"empty", IsEmpty},
});
// Flink parses these too, but fails on the lists that they take.
constexpr auto kListRelations = std::to_array<std::string_view>({"in", "nin", "subsetof", "anyof", "noneof", "all"});

// A path, a regular expression or a literal.
struct Operand {
  // Null if the path finds nothing. Lasts until the next call.
  const JsonValue* Find(const JsonValue& value, const JsonValue& root) {
    static const JsonValue null{.text = "null"};
    if (!path) {
      literal.text = text;
      return &literal;
    }
    const JsonValue* found = path->Find(from_root ? root : value);
    return found == nullptr && missing_is_null ? &null : found;
  }

  std::optional<JsonPath> path;
  bool from_root = false;
  bool missing_is_null = false;
  std::optional<Regex> regex;
  JsonValue literal;
  std::string text;
};

template <typename Test>
std::unique_ptr<JsonFilter> FilterOf(Test test) {
  struct Filter final : JsonFilter {
    explicit Filter(Test given) : test(std::move(given)) {}
    std::optional<bool> Accepts(const JsonValue& value, const JsonValue& root) override { return test(value, root); }
    Test test;
  };
  return std::make_unique<Filter>(std::move(test));
}

std::unique_ptr<JsonFilter> Matching(Operand subject, Regex regex) {
  return FilterOf(
      [subject = std::move(subject), regex = std::move(regex)](const JsonValue& value, const JsonValue& root) mutable {
        const JsonValue* found = subject.Find(value, root);
        const bool has_text = found != nullptr && found->is_scalar() && found->kind != JsonKind::kNull;
        const StatusOr<bool> matches = regex.Find(has_text ? BareText(*found) : "");
        return matches.ok() ? std::optional(*matches) : std::nullopt;
      });
}

std::unique_ptr<JsonFilter> Relating(Operand left, const Relation& relation, Operand right) {
  return FilterOf([left = std::move(left), right = std::move(right), &relation](const JsonValue& value,
                                                                                const JsonValue& root) mutable {
    const JsonValue* a = left.Find(value, root);
    const JsonValue* b = right.Find(value, root);
    return (a != nullptr && b != nullptr && relation.holds(*a, *b)) != relation.negated;
  });
}

class FilterParser {
 public:
  FilterParser(std::string_view& text, bool lax) : text_(text), lax_(lax) {}

  FilterOr Group() {
    constexpr int kDeepest = 128;
    if (!Accept("(")) return InvalidArgument("a filter is not in parentheses");
    if (++depth_ > kDeepest)
      return Unsupported("nesting more than {} parentheses in a JSON path is not supported", kDeepest);
    WEIR_ASSIGN_OR_RETURN(std::unique_ptr<JsonFilter> filter, Chain(/*any=*/true));
    --depth_;
    if (!Accept(")")) return InvalidArgument("a parenthesis is not closed");
    return filter;
  }

 private:
  bool Accept(std::string_view token) {
    text_ = TrimSpace(text_);
    if (!EqualsIgnoreCase(text_.substr(0, token.size()), token)) return false;
    text_ = TrimSpace(text_.substr(token.size()));
    return true;
  }

  // Parts joined by || if `any`, and otherwise by &&.
  FilterOr Chain(bool any) {
    std::vector<std::unique_ptr<JsonFilter>> parts;
    do {
      WEIR_ASSIGN_OR_RETURN(parts.emplace_back(), any ? Chain(false) : MaybeNegated());
    } while (Accept(any ? "||" : "&&"));
    if (parts.size() == 1) return std::move(parts[0]);
    return FilterOf([parts = std::move(parts), any](const JsonValue& value, const JsonValue& root) {
      for (const std::unique_ptr<JsonFilter>& part : parts) {
        if (const std::optional<bool> accepted = part->Accepts(value, root); accepted != !any) return accepted;
      }
      return std::optional(!any);
    });
  }

  FilterOr MaybeNegated() {
    bool negated = false;
    while (Accept("!")) negated = !negated;
    WEIR_ASSIGN_OR_RETURN(std::unique_ptr<JsonFilter> filter, text_.starts_with('(') ? Group() : Test());
    if (!negated) return filter;
    return FilterOf([filter = std::move(filter)](const JsonValue& value, const JsonValue& root) {
      const std::optional<bool> accepted = filter->Accepts(value, root);
      return accepted ? std::optional(!*accepted) : std::nullopt;
    });
  }

  FilterOr Test() {
    WEIR_ASSIGN_OR_RETURN(Operand left, TakeOperand());
    if (Accept("=~")) {
      WEIR_ASSIGN_OR_RETURN(Operand right, TakeOperand());
      if (left.regex) std::swap(left, right);
      if (left.regex || !right.regex) return InvalidArgument("=~ takes one regular expression");
      return Matching(std::move(left), *std::move(right.regex));
    }
    for (const Relation& relation : kRelations) {
      if (!Accept(relation.name)) continue;
      WEIR_ASSIGN_OR_RETURN(Operand right, TakeOperand());
      if (left.regex || right.regex) return InvalidArgument("a regular expression needs =~");
      return Relating(std::move(left), relation, std::move(right));
    }
    for (const std::string_view name : kListRelations) {
      if (Accept(name))
        return Unsupported("'{}' in a JSON path is not supported; join comparisons with || or &&", name);
    }
    if (!left.path) return InvalidArgument("a literal is no condition");
    return FilterOf([left = std::move(left)](const JsonValue& value, const JsonValue& root) mutable {
      left.missing_is_null = false;
      return left.Find(value, root) != nullptr;
    });
  }

  StatusOr<Operand> TakeOperand() {
    if (text_.starts_with('@') || text_.starts_with('$')) return TakePath();
    if (text_.starts_with('/')) return TakeRegex();
    if (text_.starts_with('[') || text_.starts_with('{'))
      return Unsupported("an array or an object written in a JSON path is not supported; compare its parts");
    Operand operand;
    if (text_.starts_with('\'') || text_.starts_with('"')) {
      operand.literal.kind = JsonKind::kString;
      WEIR_ASSIGN_OR_RETURN(operand.text, TakeQuotedInPath(text_));
      return operand;
    }
    operand.text = text_.substr(0, text_.find_first_of(kAfterOperand));
    text_.remove_prefix(operand.text.size());
    JsonDocument document;
    const JsonValue* value = document.Parse(operand.text);
    if (value == nullptr) return InvalidArgument("{} is no value", Quoted(operand.text));
    operand.literal.kind = value->kind;
    return operand;
  }

  StatusOr<Operand> TakePath() {
    const std::string_view start = text_;
    while (!text_.empty() && kAfterOperand.find(text_[0]) == std::string_view::npos) {
      if (text_.starts_with('[')) {
        WEIR_RETURN_IF_ERROR(SkipToClosingBracket());
      } else {
        text_.remove_prefix(text_.starts_with("()") ? 2 : 1);
      }
    }
    Operand operand{.from_root = start[0] == '$', .missing_is_null = lax_};
    WEIR_ASSIGN_OR_RETURN(operand.path,
                          JsonPath::Compile("$" + std::string(start.substr(1, text_.data() - start.data() - 1))));
    if (operand.path->picks_several()) return SeveralValues();
    return operand;
  }

  Status SkipToClosingBracket() {
    for (text_.remove_prefix(1); !text_.empty() && text_[0] != ']';) {
      // Also keeps one filter from nesting in another.
      if (text_[0] == '?') return SeveralValues();
      if (text_[0] == '\'' || text_[0] == '"') {
        WEIR_RETURN_IF_ERROR(TakeQuotedInPath(text_).status());
      } else {
        text_.remove_prefix(1);
      }
    }
    return OkStatus();
  }

  static Status SeveralValues() {
    return Unsupported(
        "a path that picks several values is not supported inside the filter of a JSON path; UNNEST the array and use "
        "WHERE");
  }

  // /pattern/flags, which must match the whole text.
  StatusOr<Operand> TakeRegex() {
    size_t end = 1;
    while (end < text_.size() && text_[end] != '/') end += text_[end] == '\\' ? 2 : 1;
    if (end >= text_.size()) return InvalidArgument("a regular expression is not closed");
    const std::string_view pattern = text_.substr(1, end - 1);
    text_.remove_prefix(end + 1);
    const std::string_view flags = text_.substr(0, text_.find_first_of(kAfterOperand));
    text_.remove_prefix(flags.size());
    if (flags.find_first_not_of("ims") != std::string_view::npos)
      return Unsupported("the flags {} in a JSON path are not supported; there are i, m and s", Quoted(flags));
    Operand operand;
    WEIR_ASSIGN_OR_RETURN(operand.regex, Regex::Compile(fmt::format("\\A(?{}:{})\\z", flags, pattern)));
    return operand;
  }

  static constexpr std::string_view kAfterOperand = " \t\r\n)<>=!&|";

  std::string_view& text_;
  const bool lax_;
  int depth_ = 0;
};

}  // namespace

FilterOr JsonFilter::Take(std::string_view& text, bool lax) { return FilterParser(text, lax).Group(); }

}  // namespace weir
