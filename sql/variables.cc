#include "sql/variables.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <vector>

#include "common/base/secrets.h"
#include "common/base/strings.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-'; }

// Where `written` stands in the token, unless escapes spell it.
Span PlaceOf(std::string_view written, const Span& token) {
  const size_t at = std::string_view(token.source->text).substr(0, token.end).find(written, token.begin);
  if (at == std::string_view::npos) return token;
  return {static_cast<uint32_t>(at), static_cast<uint32_t>(at + written.size()), token.source};
}

Status Undefined(std::string_view name, const Variables& variables, const Span& place) {
  std::vector<std::string> names;
  for (const auto& [known, value] : variables) names.push_back(known);
  const std::string guess = DidYouMean(name, names);
  return SqlError(place, fmt::format("the variable {} is not defined", Quoted(name)),
                  fmt::format("pass --define {}=VALUE{}{}", name, guess.empty() ? "" : "; ", guess));
}

// Doubles the $ of each reference to a secret that the script's own text does not open.
std::string AsOption(std::string_view text, const std::vector<bool>& of_value) {
  constexpr size_t kLongestOpening = std::string_view("${file:").size();
  std::string option;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view ahead = text.substr(at, kLongestOpening);
    if (ahead.starts_with("${") && HasSecretReference(ahead)) {
      const auto opening = of_value.begin() + at;
      if (std::count(opening, opening + ahead.find(':') + 1, true) > 0) option += '$';
    }
    option += text[at];
  }
  return option;
}

}  // namespace

bool IsVariableName(std::string_view name) { return !name.empty() && std::ranges::all_of(name, IsNameCharacter); }

size_t SizeOfReference(std::string_view text) {
  if (!text.starts_with(kVariableOpening)) return 0;
  const size_t end = std::ranges::find_if_not(text.substr(kVariableOpening.size()), IsNameCharacter) - text.begin();
  return end > kVariableOpening.size() && text.substr(end).starts_with('}') ? end + 1 : 0;
}

StatusOr<Expansion> Expand(std::string_view text, const Variables& variables, const Span& span) {
  std::string expanded;
  std::vector<bool> of_value;
  while (!text.empty()) {
    if (!text.starts_with(kVariableOpening)) {
      expanded += text.front();
      of_value.push_back(false);
      text.remove_prefix(text.front() == '$' && text.substr(1).starts_with(kVariableOpening) ? 2 : 1);
      continue;
    }
    const std::string_view reference = text.substr(0, SizeOfReference(text));
    if (reference.empty()) {
      return SqlError(PlaceOf(text.substr(0, text.find_first_of("'`}")), span), "this is no reference to a variable",
                      "write ${var:NAME}, with a name of letters, digits, '_', '.' and '-', or double the $ to mean "
                      "that very text");
    }
    const std::string_view name = reference.substr(0, reference.size() - 1).substr(kVariableOpening.size());
    const auto found = variables.find(name);
    if (found == variables.end()) return Undefined(name, variables, PlaceOf(reference, span));
    expanded += found->second;
    if (expanded.size() > kMaxScriptBytes)
      return SqlError(span, fmt::format("its variables make this larger than {} MB", kMaxScriptBytes >> 20));
    of_value.resize(expanded.size(), true);
    text.remove_prefix(reference.size());
  }
  return Expansion{expanded, AsOption(expanded, of_value)};
}

}  // namespace weir::sql
