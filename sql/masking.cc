#include "sql/masking.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"

namespace weir::sql {
namespace {

constexpr std::string_view kQuotes = "'\"`";
constexpr std::string_view kSpaces = " \t\r\n";

bool IsKeyCharacter(char c) { return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_'; }

class Masker {
 public:
  explicit Masker(std::string_view text) : text_(text), masked_(text) {}

  std::string Mask() && {
    std::string_view previous;
    for (size_t at = 0; at < text_.size(); ++at) {
      const size_t end = std::find_if_not(text_.begin() + at, text_.end(), IsKeyCharacter) - text_.begin();
      if (end == at) continue;
      const std::string_view word = text_.substr(at, end - at);
      const bool is_quoted = (at > 0 && IsQuote(at - 1) && text_[at - 1] != '`') || IsQuote(end, "'\"");
      if (is_quoted || EqualsIgnoreCase(previous, "SET")) MaskValueAfter(word, end);
      previous = word;
      at = end;
    }
    return std::move(masked_);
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

  void MaskValueAfter(std::string_view key, size_t key_end) {
    const size_t sign = Skip(key_end + (IsQuote(key_end) ? 1 : 0), kSpaces);
    size_t start = Skip(Skip(sign, "=:"), kSpaces);
    if (start == sign && !(IsQuote(key_end) && IsQuote(start))) return;
    const size_t end = IsQuote(start) ? EndOfQuoted(start++) : Find(start, ",;)\r\n");
    for (const Stretch secret : FindSecrets(SecrecyOf(key), text_.substr(start, end - start))) {
      std::replace_if(
          masked_.begin() + start + secret.start, masked_.begin() + start + secret.end,
          [](char c) { return c != '\n'; }, '*');
    }
  }

  // A quote that was not doubled by mistake does not end the value: only one that the option's end follows does.
  size_t EndOfQuoted(size_t open) const {
    for (size_t at = open + 1; (at = Find(at, text_.substr(open, 1))) < text_.size(); ++at) {
      if (IsQuote(at + 1, text_.substr(open, 1))) {
        ++at;
      } else if (Find(at + 1, ",;) \t\r\n") == at + 1) {
        return at;
      }
    }
    return text_.size();
  }

  std::string_view text_;
  std::string masked_;
};

}  // namespace

std::string MaskSecrets(std::string_view text) { return Masker(text).Mask(); }

}  // namespace weir::sql
