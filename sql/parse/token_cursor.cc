#include "sql/parse/token_cursor.h"

#include <algorithm>

#include "common/base/strings.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

// Flink reserves many more. These are the ones that the grammar needs. Sorted.
constexpr std::string_view kReservedWords[] = {
    "ALL",      "AND",     "AS",        "BETWEEN", "BY",     "CASE",   "CREATE", "CROSS",
    "DISTINCT", "ELSE",    "END",       "EXCEPT",  "EXISTS", "FALSE",  "FETCH",  "FOR",
    "FROM",     "FULL",    "GROUP",     "HAVING",  "IN",     "INNER",  "INSERT", "INTERSECT",
    "INTO",     "IS",      "JOIN",      "LATERAL", "LEFT",   "LIKE",   "LIMIT",  "MATCH_RECOGNIZE",
    "MINUS",    "NATURAL", "NOT",       "NULL",    "OFFSET", "ON",     "OR",     "ORDER",
    "OUTER",    "OVER",    "PARTITION", "QUALIFY", "RIGHT",  "SELECT", "TABLE",  "TABLESAMPLE",
    "THEN",     "TRUE",    "UNION",     "USING",   "VALUES", "WHEN",   "WHERE",  "WINDOW",
    "WITH"};

bool IsReserved(const Token& token) {
  return token.kind == Token::Kind::kWord && std::ranges::binary_search(kReservedWords, std::string_view(token.text));
}

}  // namespace

std::span<const std::string_view> ReservedWords() { return kReservedWords; }

std::string ast::Path::ToString() const {
  std::string text;
  for (const Name& part : parts) text += (text.empty() ? "" : ".") + part.text;
  return text;
}

TokenCursor::Nesting::Nesting(TokenCursor& cursor) : cursor_(cursor) {
  if (++cursor.nesting_ > kMaxNesting) {
    cursor.Fail(SqlError(cursor.Peek().span, fmt::format("this nests more than {} levels deep", kMaxNesting)));
  }
}

const Token& TokenCursor::Next() { return AtEnd() ? Peek() : tokens_[at_++]; }

bool TokenCursor::Sees(std::string_view phrase, size_t ahead) const {
  for (;; ++ahead) {
    const Token& token = Peek(ahead);
    if (token.kind != Token::Kind::kWord && token.kind != Token::Kind::kSymbol) return false;
    if (!phrase.starts_with(token.text)) return false;
    if (phrase.size() == token.text.size()) return true;
    if (phrase[token.text.size()] != ' ') return false;
    phrase.remove_prefix(token.text.size() + 1);
  }
}

bool TokenCursor::SeesAny(std::initializer_list<std::string_view> phrases, size_t ahead) const {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return Sees(phrase, ahead); });
}

bool TokenCursor::SeesName(size_t ahead) const {
  const Token& token = Peek(ahead);
  return token.kind == Token::Kind::kQuotedName || (token.kind == Token::Kind::kWord && !IsReserved(token));
}

bool TokenCursor::SeesQuery(size_t ahead) const {
  for (int depth = 0; Sees("(", ahead) && depth < kMaxNesting; ++ahead, ++depth) {
    const size_t after = Peek(ahead).closer + 1 - at_;
    if (!SeesAny({")", "UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "LIMIT", "OFFSET", "FETCH"}, after)) {
      return false;
    }
  }
  return SeesAny({"SELECT", "WITH", "VALUES"}, ahead) || (Sees("TABLE", ahead) && !Sees("(", ahead + 1));
}

bool TokenCursor::Accept(std::string_view phrase) {
  if (!Sees(phrase)) return false;
  at_ += std::ranges::count(phrase, ' ') + 1;
  return true;
}

std::string_view TokenCursor::AcceptAny(std::initializer_list<std::string_view> phrases) {
  for (const std::string_view phrase : phrases) {
    if (Accept(phrase)) return phrase;
  }
  return {};
}

void TokenCursor::Expect(std::string_view phrase) {
  for (const std::string_view word : SplitText(phrase, ' ')) {
    if (!Accept(word)) FailExpected(word[0] >= 'A' && word[0] <= 'Z' ? std::string(word) : Quoted(word), {word});
  }
}

std::string_view TokenCursor::ExpectAny(std::initializer_list<std::string_view> phrases) {
  const std::string_view found = AcceptAny(phrases);
  if (found.empty()) {
    const std::vector<std::string> others(phrases.begin(), phrases.end() - 1);
    FailExpected(fmt::format("{} or {}", JoinText(others, ", "), *(phrases.end() - 1)), phrases);
  }
  return found;
}

ast::Name TokenCursor::ParseName(std::string_view what) {
  if (IsReserved(Peek())) {
    const std::string word = TextOf(Peek().span);
    Fail(SqlError(Peek().span, fmt::format("expected {}, found {}", what, Quoted(word)),
                  fmt::format("to use a reserved word as a name, put it in backticks: `{}`", word)));
  } else if (!SeesName() && !SeesNamingVariable()) {
    FailExpected(what);
  }
  return ParseAnyName();
}

ast::Name TokenCursor::ParseAnyName() {
  if (!SeesName() && !IsReserved(Peek()) && !SeesNamingVariable()) FailExpected("a name");
  const Token& token = Next();
  return {token.kind == Token::Kind::kWord ? TextOf(token.span) : token.text, token.span};
}

ast::Path TokenCursor::ParsePath(std::string_view what) {
  ast::Path path{{ParseName(what)}};
  while (!Sees(". *") && Accept(".")) path.parts.push_back(ParseAnyName());
  return path;
}

std::vector<ast::Name> TokenCursor::ParseNameList() {
  std::vector<ast::Name> names;
  Expect("(");
  do {
    names.push_back(ParseName("a column name"));
  } while (Accept(","));
  Expect(")");
  return names;
}

ast::Name TokenCursor::ParseString() {
  if (Peek().kind != Token::Kind::kString && !Peek().is_variable) FailExpected("a string in single quotes");
  const Token& token = Next();
  return {token.text, token.span};
}

ast::Name TokenCursor::ParseOptionValue() {
  const Token& token = Peek();
  const ast::Name value = ParseString();
  return {token.as_option.value_or(value.text), value.span};
}

int64_t TokenCursor::ParseCount(int64_t max) {
  const std::optional<int64_t> count = Peek().kind == Token::Kind::kNumber ? ToInteger(Peek().text) : std::nullopt;
  if (!count || *count < 0 || *count > max) {
    FailExpected(max > INT32_MAX ? "a whole number" : fmt::format("a whole number up to {}", max));
    return 0;
  }
  Next();
  return *count;
}

Span TokenCursor::From(uint32_t begin) const {
  return {begin, std::max(begin, at_ == 0 ? 0 : tokens_[at_ - 1].span.end), source_};
}

void TokenCursor::Fail(Status error) {
  if (status_.ok()) status_ = std::move(error);
  at_ = tokens_.size() - 1;
}

void TokenCursor::FailExpected(std::string_view what, std::initializer_list<std::string_view> keywords) {
  if (!status_.ok()) return;
  const Token& token = Peek();
  const std::vector<std::string> candidates(keywords.begin(), keywords.end());
  // The value of a variable may be a secret.
  const std::string found = AtEnd()                              ? "the end of the script"
                            : token.is_variable                  ? "the value of " + TextOf(token.span)
                            : token.as_option                    ? TextOf(token.span)
                            : token.kind == Token::Kind::kString ? "the string " + Quoted(token.text)
                                                                 : Quoted(TextOf(token.span));
  Fail(SqlError(token.span, fmt::format("expected {}, found {}", what, found),
                token.kind == Token::Kind::kWord ? DidYouMean(token.text, candidates) : ""));
}

void TokenCursor::Refuse(std::initializer_list<std::string_view> phrases, std::string_view hint) {
  const uint32_t begin = Here();
  if (const std::string_view found = AcceptAny(phrases); !found.empty()) Fail(NotSupported(From(begin), found, hint));
}

}  // namespace weir::sql
