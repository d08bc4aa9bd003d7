// The condition in a JSON path's [?(...)].
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "common/base/status.h"
#include "common/expr/functions/json_document.h"

namespace weir {

// Tests of @.path, $.path and literals, joined by &&, || and !. For one thread.
class JsonFilter {
 public:
  // Takes `(condition)` off the front of `text`. In a lax path, what is missing counts as null.
  static StatusOr<std::unique_ptr<JsonFilter>> Take(std::string_view& text, bool lax);
  virtual ~JsonFilter() = default;

  // Nothing if a regular expression takes too many steps.
  virtual std::optional<bool> Accepts(const JsonValue& value, const JsonValue& root) = 0;
};

}  // namespace weir
