// What a function takes and gives, in the notation that docs/functions.md shows and explains:
//
//   CEIL|CEILING(NUMBER x) -> x
//   ARRAY_JOIN(ARRAY<STRING> array, STRING separator, [STRING for_null]) -> STRING?
//   LTRIM(STRING text, STRING characters = ' ') -> STRING
//   COALESCE(T values...) -> T
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/expr/expr.h"

namespace weir {

class Signature {
 public:
  // REQUIRES: `text` is well-formed and outlives the signature.
  explicit Signature(std::string_view text);

  std::string_view text() const { return text_; }
  // The main name comes first.
  const std::vector<std::string_view>& names() const { return names_; }

  // If the call's arguments fit, casts them, adds the defaults, sets the type and returns true.
  bool Apply(Expr& call) const;

 private:
  struct Parameter {
    std::string_view pattern;
    std::string_view name;
    std::string_view default_value;
  };

  std::string_view text_;
  std::vector<std::string_view> names_;
  std::vector<Parameter> parameters_;
  size_t required_ = 0;
  // The last parameter repeats.
  bool variadic_ = false;
  std::string_view result_;
};

}  // namespace weir
