// LIKE, SIMILAR TO and regular expressions.
#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/regex.h"
#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/expr/functions/lists.h"
#include "common/expr/prepared.h"
#include "common/expr/registry.h"

namespace weir {
namespace {

using MaybeView = std::optional<std::string_view>;

// The stretches of a pattern between its % signs.
class LikePattern {
 public:
  static StatusOr<LikePattern> Compile(std::string_view pattern, MaybeView escape) {
    if (escape && CountCharacters(*escape) != 1)
      return InvalidArgument("ESCAPE takes one character, not {}", Quoted(*escape));
    LikePattern like;
    for (std::string_view rest = pattern; !rest.empty();) {
      std::string_view character = TakeCharacter(rest);
      // Flink has no default escape character, but takes \_ for an underscore all the same.
      const bool escaped = escape ? character == escape : character == "\\" && rest.starts_with('_');
      if (escaped && rest.empty())
        return InvalidArgument("the pattern {} ends with its escape character", Quoted(pattern));
      if (escaped) character = TakeCharacter(rest);
      if (character == "%" && !escaped) {
        like.stretches_.emplace_back(1);
      } else if (character == "_" && !escaped) {
        like.stretches_.back().emplace_back();
      } else {
        like.stretches_.back().back() += character;
      }
    }
    return like;
  }

  bool Matches(std::string_view text) const {
    if (!TakeStretch(stretches_[0], text)) return false;
    if (stretches_.size() == 1) return text.empty();
    for (size_t i = 1; i < stretches_.size(); ++i) {
      if (!Search(stretches_[i], i + 1 == stretches_.size(), text)) return false;
    }
    return true;
  }

 private:
  // Texts with any one character between them.
  using Stretch = std::vector<std::string>;

  static bool TakeStretch(const Stretch& stretch, std::string_view& text) {
    for (size_t i = 0; i < stretch.size(); ++i) {
      if (i > 0 && (text.empty() || TakeCharacter(text).empty())) return false;
      if (!text.starts_with(stretch[i])) return false;
      text.remove_prefix(stretch[i].size());
    }
    return true;
  }

  static bool Search(const Stretch& stretch, bool at_end, std::string_view& text) {
    if (at_end && stretch.size() == 1) return text.ends_with(stretch[0]);
    for (size_t at = text.find(stretch[0]); at != std::string_view::npos; at = text.find(stretch[0], at + 1)) {
      std::string_view rest = text.substr(at);
      const bool inside_character = at > 0 && !rest.empty() && !StartsCharacter(rest[0]);
      if (inside_character || !TakeStretch(stretch, rest)) continue;
      if (at_end && !rest.empty()) continue;
      text = rest;
      return true;
    }
    return false;
  }

  std::vector<Stretch> stretches_ = {Stretch(1)};
};

StatusOr<Regex> CompileSimilar(std::string_view pattern, MaybeView escape) {
  std::string regex = "(?s)\\A(?:";
  bool in_brackets = false;
  while (!pattern.empty()) {
    if (const size_t end = pattern.find(":]");
        in_brackets && pattern.starts_with("[:") && end != std::string_view::npos && end > 2) {
      const std::string name = ToLower(pattern.substr(2, end - 2));
      regex += name == "whitespace" ? "\\s" : "\\p{" + ToUpper(name.substr(0, 1)) + name.substr(1) + "}";
      pattern.remove_prefix(end + 2);
      continue;
    }
    const std::string_view character = TakeCharacter(pattern);
    if (character == escape && !pattern.empty()) {
      regex += EscapeForRegex(TakeCharacter(pattern));
      continue;
    }
    in_brackets = character == "[" || (in_brackets && character != "]");
    const bool is_literal = character == "\\" || character == "$" || (character == "^" && !in_brackets);
    if (is_literal) {
      regex += EscapeForRegex(character);
    } else if (!in_brackets && character == "%") {
      regex += ".*";
    } else if (!in_brackets && character == "_") {
      regex += '.';
    } else {
      regex += character;
    }
  }
  return Regex::Compile(regex + ")\\z");
}

StatusOr<bool> Test(const LikePattern& pattern, std::string_view text) { return pattern.Matches(text); }
StatusOr<bool> Test(Regex& pattern, std::string_view text) { return pattern.Find(text); }

MaybeView EscapeOf(const Expr& call) {
  return call.arguments.size() > 2 ? ConstantOf<std::string_view>(call.arguments[2]) : std::nullopt;
}

template <auto kCompile>
Status CheckSqlPattern(Expr& call) {
  return kCompile(ConstantOf<std::string_view>(call.arguments[1]).value_or(""), EscapeOf(call)).status();
}

template <auto kCompile>
KernelPtr SqlPatternKernel(const Expr& call, const EvalContext& context) {
  using Compiled = decltype(kCompile("", std::nullopt));
  return LiftBody(call, context,
                  [escape = EscapeOf(call), patterns = std::make_shared<Prepared<Compiled>>(call, 1)](
                      Call& row, std::string_view text, std::string_view pattern) -> std::optional<bool> {
                    Compiled& compiled =
                        patterns->Get(pattern, [&](std::string_view fresh) { return kCompile(fresh, escape); });
                    const StatusOr<bool> matches = compiled.ok() ? Test(*compiled, text) : compiled.status();
                    return matches.ok() ? std::optional(*matches) : row.Fail("{}", Message(matches.status()));
                  });
}

// Walks over the matches in a text. As in Flink, a malformed pattern gives NULL.
class Matcher {
 public:
  Matcher(const Expr& call, size_t argument) : patterns_(std::make_shared<Prepared<StatusOr<Regex>>>(call, argument)) {}

  bool Start(Call& call, std::string_view text, std::string_view pattern) {
    StatusOr<Regex>& regex = patterns_->Get(pattern, Regex::Compile);
    regex_ = regex.ok() ? &*regex : nullptr;
    call_ = &call;
    text_ = text;
    next_ = 0;
    end_ = 0;
    return regex.ok();
  }

  bool Next() {
    if (next_ > text_.size()) return false;
    const StatusOr<bool> found = regex_->Find(text_, next_);
    if (!found.ok()) call_->Fail("{}", Message(found.status()));
    if (!found.value_or(false)) return false;
    const std::string_view match = *regex_->Group(0);
    const size_t start = std::max<size_t>(match.data() - text_.data(), end_);
    skipped_ = text_.substr(end_, start - end_);
    end_ = start + match.size();
    next_ = end_;
    // An empty match would be found again in the same place.
    if (match.empty()) next_ += end_ < text_.size() ? FirstCharacter(text_.substr(end_)).size() : 1;
    return true;
  }

  bool HasGroup(int64_t index) const { return index >= 0 && index <= regex_->group_count(); }
  MaybeView Group(int64_t index) const { return regex_->Group(static_cast<int>(index)); }
  // The text between the last two matches, and that after the last.
  std::string_view skipped() const { return skipped_; }
  std::string_view rest() const { return text_.substr(end_); }

 private:
  std::shared_ptr<Prepared<StatusOr<Regex>>> patterns_;
  Regex* regex_ = nullptr;
  Call* call_ = nullptr;
  std::string_view text_;
  std::string_view skipped_;
  size_t next_ = 0;
  size_t end_ = 0;
};

std::optional<bool> HasMatch(Call& /*call*/, Matcher& matcher) { return matcher.Next(); }
MaybeView FirstMatch(Call& /*call*/, Matcher& matcher, int64_t group) {
  return matcher.HasGroup(group) && matcher.Next() ? matcher.Group(group) : std::nullopt;
}
std::optional<int64_t> MatchPosition(Call& /*call*/, Matcher& matcher) {
  return matcher.Next() ? CountCharacters(matcher.skipped()) + 1 : 0;
}

std::optional<int64_t> CountMatches(Call& /*call*/, Matcher& matcher) {
  int64_t count = 0;
  while (matcher.Next()) ++count;
  return count;
}

std::optional<Range> AllMatches(Call& call, Matcher& matcher, int64_t group) {
  if (!matcher.HasGroup(group)) return std::nullopt;
  ListBuilder matches(call);
  while (matcher.Next()) matches.AddText(matcher.Group(group));
  return matches.range();
}

MaybeView ReplaceMatches(Call& call, Matcher& matcher, std::string_view replacement) {
  std::string& out = call.Scratch();
  while (matcher.Next()) {
    out.append(matcher.skipped()).append(replacement);
    if (out.size() > kMaxMadeBytes) return call.FailTooLong();
  }
  return call.Keep(out += matcher.rest());
}

// For a call of (text, pattern, others...).
template <auto kFunction>
KernelPtr RegexKernel(const Expr& call, const EvalContext& context) {
  return [&]<typename Result, typename... Others>(Result (* /*function*/)(Call&, Matcher&, Others...)) {
    return LiftBody(call, context,
                    [matcher = Matcher(call, 1)](Call& row, std::string_view text, std::string_view pattern,
                                                 Others... others) mutable -> Result {
                      if (matcher.Start(row, text, pattern)) return kFunction(row, matcher, others...);
                      if constexpr (std::is_same_v<Result, std::optional<bool>>) return false;
                      return std::nullopt;
                    });
  }(kFunction);
}

class TextToMap {
 public:
  explicit TextToMap(const Expr& call) : entries_(call, 1), halves_(call, 2) {}

  std::optional<Range> operator()(Call& call, std::string_view text, std::string_view entry_separator,
                                  std::string_view key_separator) {
    if (!entries_.Start(call, text, entry_separator))
      return call.Fail("STR_TO_MAP: {} is not a regular expression", Quoted(entry_separator));
    parts_.clear();
    while (entries_.Next()) parts_.push_back(entries_.skipped());
    parts_.push_back(entries_.rest());
    while (!parts_.empty() && parts_.back().empty()) parts_.pop_back();
    Column texts(Type::String());
    for (const std::string_view entry : parts_) {
      if (!halves_.Start(call, entry, key_separator))
        return call.Fail("STR_TO_MAP: {} is not a regular expression", Quoted(key_separator));
      const bool has_value = halves_.Next();
      texts.Append(has_value ? halves_.skipped() : entry);
      has_value ? texts.Append(halves_.rest()) : texts.AppendNull();
      map_.Put({&texts, texts.size() - 2}, {&texts, texts.size() - 1});
    }
    return map_.Finish(call);
  }

 private:
  Matcher entries_;
  Matcher halves_;
  MapBuilder map_;
  std::vector<std::string_view> parts_;
};

}  // namespace

void RegisterPatterns(Registry& registry) {
  const auto pattern_varies = [](const Expr& call) { return call.arguments[1]->kind != Expr::Kind::kLiteral; };
  registry
      .Add("LIKE(STRING text, STRING pattern, [KEYWORD escape]) -> BOOLEAN",
           "`text LIKE pattern [ESCAPE 'c']`, where `%` is any text and `_` any character.",
           SqlPatternKernel<LikePattern::Compile>)
      .Binds(CheckSqlPattern<LikePattern::Compile>)
      .ConstantsFrom(2)
      .Fails([](const Expr& call) {
        return call.arguments.size() > 2 && call.arguments[1]->kind != Expr::Kind::kLiteral;
      });
  registry
      .Add("SIMILAR TO(STRING text, STRING pattern, [KEYWORD escape]) -> BOOLEAN",
           "The same with SQL's regular expressions.", SqlPatternKernel<CompileSimilar>)
      .Binds(CheckSqlPattern<CompileSimilar>)
      .ConstantsFrom(2)
      .Fails(pattern_varies);
  registry.Add("REGEXP(STRING text, STRING pattern) -> BOOLEAN",
               "Whether a Java regular expression matches anywhere. A malformed one gives false here, and NULL below.",
               RegexKernel<HasMatch>);
  registry.Add("REGEXP_EXTRACT|REGEXP_SUBSTR(STRING text, STRING pattern, INT group = 0) -> STRING?",
               "A group of the first match, or NULL.", RegexKernel<FirstMatch>);
  registry.Add("REGEXP_EXTRACT_ALL(STRING text, STRING pattern, INT group = 1) -> ARRAY<STRING>?",
               "That group of every match.", RegexKernel<AllMatches>);
  registry.Add("REGEXP_REPLACE(STRING text, STRING pattern, STRING replacement) -> STRING?",
               "Replaces every match. As in Flink, `$1` in the replacement is plain text.",
               RegexKernel<ReplaceMatches>);
  registry.Add("REGEXP_COUNT(STRING text, STRING pattern) -> INT?", "The number of matches.",
               RegexKernel<CountMatches>);
  registry.Add("REGEXP_INSTR(STRING text, STRING pattern) -> INT?", "Where the first match begins, or 0.",
               RegexKernel<MatchPosition>);
  registry
      .Add("STR_TO_MAP(STRING text, STRING entry_separator = ',', STRING key_separator = '=') -> MAP<STRING, STRING>",
           "Splits text by two regular expressions.", LiftClass<TextToMap>)
      .Fails();
}

}  // namespace weir
