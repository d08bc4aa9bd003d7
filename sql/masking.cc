#include "sql/masking.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <span>
#include <vector>

#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "sql/variables.h"

namespace weir::sql {
namespace {

constexpr std::string_view kQuotes = "'\"`";
constexpr std::string_view kSpaces = " \t\r\n";
// While secrets are looked for, a reference to a variable is a word of at least this.
constexpr std::string_view kBlankedReference = "________";

bool IsKeyCharacter(char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_'; }

void Cover(std::span<char> shown, const std::vector<Stretch>& secrets) {
  for (const Stretch secret : secrets)
    std::replace_if(shown.begin() + secret.start, shown.begin() + secret.end, [](char c) { return c != '\n'; }, '*');
}

// Finds the options in `text`, and covers their secrets in the same places of `shown`.
class OptionMasker {
 public:
  // In a comment, a key needs no quotes.
  OptionMasker(std::string_view text, std::span<char> shown, bool is_comment)
      : text_(text), shown_(shown), is_comment_(is_comment) {}

  void Mask() {
    std::string_view previous;
    for (size_t at = 0; at < text_.size(); ++at) {
      const size_t end = std::find_if_not(text_.begin() + at, text_.end(), IsKeyCharacter) - text_.begin();
      if (end == at) continue;
      const std::string_view word = text_.substr(at, end - at);
      const bool is_quoted = (at > 0 && IsQuote(at - 1) && text_[at - 1] != '`') || IsQuote(end, "'\"");
      if (EqualsIgnoreCase(previous, "SET") || (is_comment_ && !is_quoted && IsSecretKey(word))) {
        MaskValueAfter(word, end, ";\r\n");
      } else if (is_quoted) {
        MaskValueAfter(word, end, ",;)\r\n");
      }
      previous = word;
      at = end;
    }
  }

 private:
  bool IsQuote(size_t at, std::string_view quotes = kQuotes) const {
    return at < text_.size() && quotes.find(text_[at]) != std::string_view::npos;
  }
  size_t Skip(size_t at, std::string_view these) const {
    return std::min(text_.find_first_not_of(these, at), text_.size());
  }
  size_t Find(size_t at, std::string_view these) const {
    return std::min(text_.find_first_of(these, at), text_.size());
  }

  // `stops` end a value without quotes.
  void MaskValueAfter(std::string_view key, size_t key_end, std::string_view stops) {
    const size_t sign = Skip(key_end + (IsQuote(key_end) ? 1 : 0), kSpaces);
    size_t start = Skip(Skip(sign, "=:"), kSpaces);
    if (start == sign && !(IsQuote(key_end) && IsQuote(start))) return;
    const bool has_escapes = EqualsIgnoreCase(text_.substr(start, 2), "E'");
    if (has_escapes || EqualsIgnoreCase(text_.substr(start, 3), "U&'")) start = Find(start, "'");
    const size_t end = IsQuote(start) ? EndOfQuoted(start++, has_escapes) : Find(start, stops);
    // A variable can make any key.
    const Secrecy secrecy = key.find(kBlankedReference) != std::string_view::npos ? Secrecy::kSecret : SecrecyOf(key);
    Cover(shown_.subspan(start), FindSecrets(secrecy, text_.substr(start, end - start)));
  }

  // A quote that was not doubled by mistake does not end the value: only one that the option's end follows does.
  size_t EndOfQuoted(size_t open, bool has_escapes) const {
    for (size_t at = open + 1; at < text_.size(); ++at) {
      const bool is_quote = text_[at] == text_[open];
      if (is_quote ? IsQuote(at + 1, text_.substr(open, 1)) : has_escapes && text_[at] == '\\') {
        ++at;
      } else if (is_quote && (Find(at + 1, ",;) \t\r\n") == at + 1 || text_.substr(at + 1).starts_with("*/"))) {
        return at;
      }
    }
    return text_.size();
  }

  const std::string_view text_;
  const std::span<char> shown_;
  const bool is_comment_;
};

// What the lexer would make of the text, roughly, as that stops at an error.
struct Outline {
  // Without their quotes.
  std::vector<Stretch> strings;
  // Lines of comment that follow each other are one.
  std::vector<Stretch> comments;
  // The text with spaces for its comments, and for only the marks that begin and end them.
  std::string code;
  std::string unmarked;
};

size_t EndOfString(std::string_view text, size_t open) {
  const bool has_escapes = open > 0 && (text[open - 1] == 'E' || text[open - 1] == 'e');
  for (size_t at = open + 1; at < text.size(); ++at) {
    if (text.substr(at).starts_with("''") || (has_escapes && text[at] == '\\')) {
      ++at;
    } else if (text[at] == '\'') {
      return at;
    }
  }
  return text.size();
}

Outline OutlineOf(std::string_view text) {
  Outline outline{.code = std::string(text), .unmarked = std::string(text)};
  const auto blank = [](std::string& copy, size_t start, size_t end) {
    std::fill(copy.begin() + start, copy.begin() + std::min(end, copy.size()), ' ');
  };
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    const bool is_block = rest.starts_with("/*") && !rest.starts_with("/*+");
    const bool is_in_url = at > 0 && text[at - 1] == ':';
    if (is_block || rest.starts_with("--") || (rest.starts_with("//") && !is_in_url)) {
      const size_t end = std::min(is_block ? text.find("*/", at + 2) : text.find_first_of("\r\n", at), text.size());
      const size_t after = is_block ? end + 2 : end;
      blank(outline.code, at, after);
      blank(outline.unmarked, at, at + 2);
      blank(outline.unmarked, end, after);
      if (outline.comments.empty() || text.find_first_not_of(kSpaces, outline.comments.back().end) < at)
        outline.comments.push_back({at, end});
      outline.comments.back().end = end;
      at = after - 1;
    } else if (rest.front() == '\'') {
      at = outline.strings.emplace_back(Stretch{at + 1, EndOfString(text, at)}).end;
    } else if (rest.front() == '`') {
      at = std::min(text.find('`', at + 1), text.size());
    }
  }
  return outline;
}

std::vector<Stretch> ReferencesIn(std::string_view text) {
  std::vector<Stretch> references;
  for (size_t at = 0; (at = text.find(kVariableOpening, at)) != std::string_view::npos; ++at) {
    if (at == 0 || text[at - 1] != '$') references.push_back({at, at + SizeOfReference(text.substr(at))});
  }
  return references;
}

}  // namespace

std::string MaskSecrets(std::string_view text) {
  const std::vector<Stretch> references = ReferencesIn(text);
  std::string plain(text);
  for (const auto [start, end] : references) plain.replace(start, end - start, end - start, kBlankedReference[0]);
  const Outline outline = OutlineOf(plain);

  std::string shown(text);
  // Once as it stands, in case a stray quote has misled the outline.
  OptionMasker(plain, shown, /*is_comment=*/false).Mask();
  if (!outline.comments.empty()) OptionMasker(outline.code, shown, /*is_comment=*/false).Mask();
  for (const auto [start, end] : outline.comments) {
    const std::string_view comment = std::string_view(outline.unmarked).substr(start, end - start);
    OptionMasker(comment, std::span(shown).subspan(start), /*is_comment=*/true).Mask();
    Cover(std::span(shown).subspan(start), FindSecrets(Secrecy::kPlain, comment));
  }
  for (const auto [start, end] : outline.strings) {
    const std::string value = absl::StrReplaceAll(plain.substr(start, end - start), {{"''", " '"}});
    Cover(std::span(shown).subspan(start), FindSecrets(Secrecy::kPlain, value));
  }
  for (const auto [start, end] : references) shown.replace(start, end - start, text, start, end - start);
  return shown;
}

}  // namespace weir::sql
