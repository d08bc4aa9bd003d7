#include "sql/parse/lexer.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsBlank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool StartsWord(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || (c & 0x80) != 0;
}

// The first `digits` characters of `text` as a number.
std::optional<uint32_t> LeadingNumber(std::string_view text, size_t digits, int base) {
  if (text.size() < digits) return std::nullopt;
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + digits, value, base);
  if (error != std::errc() || end != text.data() + digits) return std::nullopt;
  return value;
}

// The body of U&'...'.
std::optional<std::string> DecodeUnicodeEscapes(std::string_view text, char escape) {
  std::string out;
  uint32_t high_surrogate = 0;
  while (!text.empty()) {
    if (text[0] != escape || (text.size() > 1 && text[1] == escape)) {
      if (high_surrogate != 0) return std::nullopt;
      out += text[0];
      text.remove_prefix(text[0] == escape ? 2 : 1);
      continue;
    }
    const bool is_long = text.size() > 1 && text[1] == '+';
    text.remove_prefix(is_long ? 2 : 1);
    const std::optional<uint32_t> code = LeadingNumber(text, is_long ? 6 : 4, 16);
    if (!code || *code > 0x10FFFF) return std::nullopt;
    text.remove_prefix(is_long ? 6 : 4);
    const bool is_low = *code >= 0xDC00 && *code < 0xE000;
    if (is_low != (high_surrogate != 0)) return std::nullopt;
    if (*code >= 0xD800 && *code < 0xDC00) {
      high_surrogate = *code;
    } else {
      AppendCodePoint(is_low ? 0x10000 + ((high_surrogate - 0xD800) << 10) + (*code - 0xDC00) : *code, out);
      high_surrogate = 0;
    }
  }
  if (high_surrogate != 0) return std::nullopt;
  return out;
}

// The body of E'...'.
std::optional<std::string> DecodeBackslashEscapes(std::string_view text) {
  constexpr std::string_view kLetters = "bfnrt";
  constexpr std::string_view kControls = "\b\f\n\r\t";
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\\' || i + 1 == text.size()) {
      out += text[i];
      continue;
    }
    const char c = text[++i];
    if (c == 'u' || c == 'U' || c == 'x' || IsDigit(c)) {
      const bool octal = IsDigit(c);
      const std::string_view rest = text.substr(octal ? i : i + 1);
      size_t digits = c == 'u' ? 4 : c == 'U' ? 8 : octal ? 3 : 2;
      while ((octal || c == 'x') && digits > 1 && !LeadingNumber(rest, digits, octal ? 8 : 16)) --digits;
      const std::optional<uint32_t> code = LeadingNumber(rest, digits, octal ? 8 : 16);
      if (!code || *code > 0x10FFFF || (*code >= 0xD800 && *code < 0xE000)) return std::nullopt;
      AppendCodePoint(*code, out);
      i += octal ? digits - 1 : digits;
    } else {
      out += kLetters.find(c) == std::string_view::npos ? c : kControls[kLetters.find(c)];
    }
  }
  return out;
}

// As ReadNumber takes one, after a minus sign or none.
bool IsNumber(std::string_view text) {
  double value = 0;
  const bool is_word = text.find_first_not_of("0123456789+-.eE") != std::string_view::npos;
  return !text.empty() && !is_word && std::from_chars(text.data(), text.data() + text.size(), value).ptr == text.end();
}

class Lexer {
 public:
  Lexer(const SourceTextPtr& source, const Variables* variables)
      : source_(source), script_(source->text), variables_(variables) {}

  StatusOr<std::vector<Token>> Run() {
    Skip("\xEF\xBB\xBF");
    while (true) {
      WEIR_RETURN_IF_ERROR(SkipBlanksAndComments());
      begin_ = at_;
      if (at_ == script_.size()) break;
      if (tokens_.size() >= kMaxTokens) return Error(fmt::format("the script has more than {} tokens", kMaxTokens));
      WEIR_RETURN_IF_ERROR(ReadToken());
    }
    // An error at the end points behind the last token, not at a blank line.
    begin_ = at_ = tokens_.empty() ? 0 : tokens_.back().span.end;
    Emit(Token::Kind::kEnd, "");
    for (const uint32_t open : open_parentheses_) tokens_[open].closer = tokens_.size() - 1;
    return std::move(tokens_);
  }

  // Whether Run failed for want of a closing mark.
  bool ran_off_end() const { return ran_off_end_; }

 private:
  char Peek(size_t ahead = 0) const { return at_ + ahead < script_.size() ? script_[at_ + ahead] : '\0'; }
  bool Sees(std::string_view text) const { return script_.substr(at_).starts_with(text); }
  bool Skip(std::string_view text) {
    if (!Sees(text)) return false;
    at_ += text.size();
    return true;
  }
  void SkipWhile(bool (*test)(char)) {
    while (test(Peek())) ++at_;
  }
  std::string_view Lexeme() const { return script_.substr(begin_, at_ - begin_); }
  void Emit(Token::Kind kind, std::string_view text) {
    tokens_.push_back({kind, {begin_, at_, source_}, std::string(text)});
  }
  // With the values of the variables that `text` refers to.
  Status EmitExpanded(Token::Kind kind, std::string_view text) {
    Emit(kind, text);
    if (variables_ == nullptr || text.find(kVariableOpening) == std::string_view::npos) return OkStatus();
    Token& token = tokens_.back();
    WEIR_ASSIGN_OR_RETURN(Expansion expansion, Expand(text, *variables_, token.span));
    token.text = std::move(expansion.text);
    token.as_option = std::move(expansion.as_option);
    expanded_bytes_ += token.text.size();
    if (expanded_bytes_ <= kMaxScriptBytes) return OkStatus();
    return Error(fmt::format("its variables make the script larger than {} MB", kMaxScriptBytes >> 20));
  }
  Status EmitName(std::string_view text) {
    WEIR_RETURN_IF_ERROR(EmitExpanded(Token::Kind::kQuotedName, text));
    return tokens_.back().text.empty() ? Error("a name cannot be empty") : OkStatus();
  }
  Status Error(std::string_view problem, std::string_view hint = {}) const {
    return SqlError({begin_, std::max(at_, begin_ + 1), source_}, problem, hint);
  }

  Status SkipBlanksAndComments() {
    while (true) {
      SkipWhile(IsBlank);
      begin_ = at_;
      if (Skip("--") || Skip("//")) {
        at_ = std::min(script_.find_first_of("\r\n", at_), script_.size());
      } else if (!Sees("/*+") && Skip("/*")) {
        const size_t end = script_.find("*/", at_);
        ran_off_end_ = end == std::string_view::npos;
        if (ran_off_end_) return Error("this comment has no end", "close it with */");
        at_ = end + 2;
      } else {
        return OkStatus();
      }
    }
  }

  Status ReadToken() {
    const char c = Peek();
    const char upper = static_cast<char>(c & ~0x20);
    if (c == '\'' || c == '`') {
      WEIR_ASSIGN_OR_RETURN(const std::string text, ReadQuoted(false));
      return c == '`' ? EmitName(text) : EmitExpanded(Token::Kind::kString, text);
    }
    if (upper == 'U' && Peek(1) == '&' && Peek(2) == '\'') return ReadUnicodeString();
    if (upper == 'X' && Peek(1) == '\'') return ReadBytes();
    if (upper == 'E' && Peek(1) == '\'') return ReadEscapedString();
    if (IsDigit(c) || (c == '.' && IsDigit(Peek(1)))) return ReadNumber();
    if (StartsWord(c)) return ReadWord();
    return ReadSymbol();
  }

  StatusOr<std::string> ReadQuoted(bool backslash_escapes) {
    const char quote = script_[at_++];
    std::string text;
    while (at_ < script_.size()) {
      const char c = script_[at_++];
      if (c == quote) {
        if (Peek() != quote) return text;
        ++at_;
      }
      text += c;
      if (backslash_escapes && c == '\\' && at_ < script_.size()) text += script_[at_++];
    }
    ran_off_end_ = true;
    return Error(quote == '`' ? "this name has no closing backtick" : "this string has no closing quote",
                 "a quote inside quotes is written twice");
  }

  Status EmitDecoded(const std::optional<std::string>& text) {
    if (!text) return Error(fmt::format("malformed escape in {}", Quoted(Lexeme())));
    return EmitExpanded(Token::Kind::kString, *text);
  }

  Status ReadUnicodeString() {
    at_ += 2;
    WEIR_ASSIGN_OR_RETURN(const std::string body, ReadQuoted(false));
    const uint32_t end = at_;
    SkipWhile(IsBlank);
    if (!EqualsIgnoreCase(script_.substr(at_, 7), "UESCAPE")) {
      at_ = end;
      return EmitDecoded(DecodeUnicodeEscapes(body, '\\'));
    }
    at_ += 7;
    SkipWhile(IsBlank);
    if (Peek() != '\'' || Peek(2) != '\'') return Error("UESCAPE takes one character in quotes");
    const char escape = Peek(1);
    at_ += 3;
    return EmitDecoded(DecodeUnicodeEscapes(body, escape));
  }

  Status ReadEscapedString() {
    ++at_;
    WEIR_ASSIGN_OR_RETURN(const std::string body, ReadQuoted(true));
    return EmitDecoded(DecodeBackslashEscapes(body));
  }

  Status ReadBytes() {
    ++at_;
    WEIR_ASSIGN_OR_RETURN(const std::string digits, ReadQuoted(false));
    WEIR_RETURN_IF_ERROR(EmitExpanded(Token::Kind::kBytes, digits));
    std::optional<std::string> bytes = HexToBytes(tokens_.back().text);
    if (!bytes) return Error(fmt::format("{} is not pairs of hexadecimal digits", Quoted(digits)));
    tokens_.back().text = *std::move(bytes);
    return OkStatus();
  }

  Status ReadNumber() {
    SkipWhile(IsDigit);
    if (Skip(".")) SkipWhile(IsDigit);
    const size_t sign = Peek(1) == '+' || Peek(1) == '-' ? 1 : 0;
    if ((Peek() == 'e' || Peek() == 'E') && IsDigit(Peek(1 + sign))) {
      at_ += 1 + sign;
      SkipWhile(IsDigit);
    }
    Emit(Token::Kind::kNumber, Lexeme());
    return OkStatus();
  }

  Status ReadWord() {
    bool has_reference = false;
    while (StartsWord(Peek()) || IsDigit(Peek())) {
      const bool is_reference = Sees(kVariableOpening);
      at_ += is_reference ? std::max(SizeOfReference(script_.substr(at_)), kVariableOpening.size()) : 1;
      has_reference |= is_reference;
    }
    if (has_reference) return SizeOfReference(Lexeme()) == Lexeme().size() ? EmitVariable() : EmitName(Lexeme());
    const bool starts_statement =
        tokens_.empty() || (tokens_.back().kind == Token::Kind::kSymbol && tokens_.back().text == ";");
    Emit(Token::Kind::kWord, ToUpper(Lexeme()));
    if (!starts_statement || (tokens_.back().text != "SET" && tokens_.back().text != "RESET")) return OkStatus();

    WEIR_RETURN_IF_ERROR(SkipBlanksAndComments());
    if (Peek() == '\'' || Peek() == ';' || at_ == script_.size()) return OkStatus();
    WEIR_RETURN_IF_ERROR(ReadBareText("=;\n"));
    begin_ = at_;
    if (!Skip("=")) return OkStatus();
    Emit(Token::Kind::kSymbol, "=");
    SkipWhile(IsBlank);
    return Peek() == '\'' ? OkStatus() : ReadBareText(";\n");
  }

  Status EmitVariable() {
    WEIR_RETURN_IF_ERROR(EmitExpanded(Token::Kind::kString, Lexeme()));
    Token& token = tokens_.back();
    token.is_variable = true;
    if (IsNumber(token.text)) token.kind = Token::Kind::kNumber;
    return OkStatus();
  }

  Status ReadBareText(std::string_view stops) {
    begin_ = at_;
    at_ = std::min(script_.find_first_of(stops, at_), script_.size());
    return EmitExpanded(Token::Kind::kString, TrimSpace(Lexeme()));
  }

  Status ReadSymbol() {
    if (Skip("/*+")) {
      in_hint_ = true;
    } else if (in_hint_ && Skip("*/")) {
      in_hint_ = false;
    } else if (!(Skip("<=") || Skip(">=") || Skip("<>") || Skip("!=") || Skip("||") || Skip("=>"))) {
      const char c = script_[at_++];
      if (c == '"') {
        return Error("unexpected '\"'", "strings go in single quotes, and names in backticks: 'text', `name`");
      }
      if (std::string_view("()[]{},:;.+-*/%=<>?|^").find(c) == std::string_view::npos) {
        return Error(fmt::format("unexpected character {}", Quoted(Lexeme())));
      }
      if (c == '(') open_parentheses_.push_back(tokens_.size());
      if (c == ')' && !open_parentheses_.empty()) {
        tokens_[open_parentheses_.back()].closer = tokens_.size();
        open_parentheses_.pop_back();
      }
    }
    Emit(Token::Kind::kSymbol, Lexeme() == "!=" ? "<>" : Lexeme());
    return OkStatus();
  }

  SourceTextPtr source_;
  std::string_view script_;
  const Variables* variables_;
  size_t expanded_bytes_ = 0;
  uint32_t begin_ = 0;
  uint32_t at_ = 0;
  bool in_hint_ = false;
  bool ran_off_end_ = false;
  std::vector<Token> tokens_;
  std::vector<uint32_t> open_parentheses_;
};

}  // namespace

StatusOr<std::vector<Token>> Tokenize(const SourceTextPtr& source, const Variables* variables) {
  if (source->text.size() > kMaxScriptBytes)
    return InvalidArgument("the script is larger than {} MB", kMaxScriptBytes >> 20);
  return Lexer(source, variables).Run();
}

bool IsCutShort(std::string_view script) {
  if (script.size() > kMaxScriptBytes) return false;
  Lexer lexer(SourceText::OfFile("", script), nullptr);
  const StatusOr<std::vector<Token>> tokens = lexer.Run();
  if (!tokens.ok()) return lexer.ran_off_end();
  std::string_view last = ";";
  int open_blocks = 0;
  for (const Token& token : std::span(*tokens).first(tokens->size() - 1)) {
    const bool is_syntax = token.kind == Token::Kind::kWord || token.kind == Token::Kind::kSymbol;
    const std::string_view text = is_syntax ? std::string_view(token.text) : "";
    if (text == "SET" && last == "STATEMENT") open_blocks = 1;
    if (open_blocks > 0 && text == "CASE") ++open_blocks;
    if (open_blocks > 0 && text == "END") --open_blocks;
    last = text;
  }
  return last != ";" || open_blocks > 0;
}

}  // namespace weir::sql
