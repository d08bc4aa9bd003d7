#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/data/type.h"

namespace weir {

// What `weir inspect` says of one table of stored state.
struct TableSummary {
  std::string name;
  // "values", "maps" or "timers".
  std::string_view kind;
  Type key_type;
  // Of the rows that it is shown as.
  Type row_type;
  uint64_t keys = 0;
  uint64_t rows = 0;
  // Of keys and values, before compression.
  uint64_t bytes = 0;
};

}  // namespace weir
