// Options that choose names by a regular expression.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/format/table_options.h"

namespace weir {

// Accepts the names that the option's pattern matches as a whole, or all if it is not set. It
// remembers its last answer, so each thread needs its own copy.
class NameFilter {
 public:
  NameFilter(const std::string& key, TableOptions& options);

  bool Accepts(std::string_view name);

 private:
  std::optional<std::string> pattern_;
  std::optional<std::string> last_name_;
  bool last_answer_ = false;
};

}  // namespace weir
