// The references ${var:NAME} of a script. They are replaced inside tokens, so no value can become syntax.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "sql/error.h"

namespace weir::sql {

using Variables = std::map<std::string, std::string, std::less<>>;

inline constexpr std::string_view kVariableOpening = "${var:";

bool IsVariableName(std::string_view name);
// That of the whole reference with which `text` begins, or 0.
size_t SizeOfReference(std::string_view text);

struct Expansion {
  std::string text;
  // The same as an option's value, in which nothing that a variable brought refers to a secret.
  std::string as_option;
};

// `text`, which is what the token at `span` says, with values for its references. Doubling the $ keeps one as it is.
StatusOr<Expansion> Expand(std::string_view text, const Variables& variables, const Span& span);

}  // namespace weir::sql
