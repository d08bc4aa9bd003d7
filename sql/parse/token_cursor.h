#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sql/parse/ast.h"
#include "sql/parse/lexer.h"

namespace weir::sql {

// Those that are names only in backticks.
std::span<const std::string_view> ReservedWords();

// Reads tokens for the parser. The first error sticks and moves the cursor to the end, so that
// every loop stops and the grammar's rules need not pass errors on. What they build is then dropped.
//
// A `phrase` is one or more keywords or symbols between spaces, such as "ORDER BY".
class TokenCursor {
 public:
  TokenCursor(SourceTextPtr source, std::vector<Token> tokens)
      : source_(std::move(source)), tokens_(std::move(tokens)) {}

  const Status& status() const { return status_; }

 protected:
  // Counts one level of recursion while it lives.
  class Nesting {
   public:
    explicit Nesting(TokenCursor& cursor);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --cursor_.nesting_; }

   private:
    TokenCursor& cursor_;
  };

  const Token& Peek(size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& Next();
  bool AtEnd() const { return Peek().kind == Token::Kind::kEnd; }
  bool Sees(std::string_view phrase, size_t ahead = 0) const;
  bool SeesAny(std::initializer_list<std::string_view> phrases, size_t ahead = 0) const;
  // A quoted name, or a word that is not reserved.
  bool SeesName(size_t ahead = 0) const;
  // A query, perhaps in parentheses, rather than an expression or a join that merely starts with one.
  bool SeesQuery(size_t ahead = 0) const;

  bool Accept(std::string_view phrase);
  // The phrase that was accepted, or nothing.
  std::string_view AcceptAny(std::initializer_list<std::string_view> phrases);
  void Expect(std::string_view phrase);
  std::string_view ExpectAny(std::initializer_list<std::string_view> phrases);

  ast::Name ParseName(std::string_view what = "a name");
  // Also takes a reserved word, where nothing else could be meant.
  ast::Name ParseAnyName();
  ast::Path ParsePath(std::string_view what);
  // (name, ...)
  std::vector<ast::Name> ParseNameList();
  ast::Name ParseString();
  // A string in which references to secrets count.
  ast::Name ParseOptionValue();
  int64_t ParseCount(int64_t max);

  int nesting() const { return nesting_; }
  uint32_t Here() const { return Peek().span.begin; }
  // From `begin` to the end of the last token that was read.
  Span From(uint32_t begin) const;
  std::string TextOf(const Span& span) const { return source_->text.substr(span.begin, span.end - span.begin); }

  void Fail(Status error);
  // "expected <what>, found <the next token>". A misspelt one of `keywords` gets a hint.
  void FailExpected(std::string_view what, std::initializer_list<std::string_view> keywords = {});
  // Fails if one of these comes next.
  void Refuse(std::initializer_list<std::string_view> phrases, std::string_view hint = {});

 private:
  // A variable outside quotes that can be a name. It is one only where nothing else can stand.
  bool SeesNamingVariable() const { return Peek().is_variable && !Peek().text.empty(); }

  SourceTextPtr source_;
  std::vector<Token> tokens_;
  size_t at_ = 0;
  int nesting_ = 0;
  Status status_;
};

}  // namespace weir::sql
