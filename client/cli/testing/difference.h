// How the rows of a table differ from those that were expected.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/base/time_zone.h"
#include "common/data/batch.h"

namespace weir {

// The rows that the changes leave, in their order. With a `key`, that is the last of each, unless it was retracted.
Batch FoldChanges(const Batch& changes, std::span<const uint32_t> key);

struct Comparison {
  Type row_type;
  // The columns that tell which row is which, if there are such.
  std::vector<uint32_t> key;
  bool empty_text_is_null = false;
  TimeZone zone;
};

struct Difference {
  // Such as "1 row missing, 2 changed". Empty if the rows are the same, in any order.
  std::string summary;
  // A table of the first few of each kind.
  std::string rows;
};

Difference CompareRows(const Batch& expected, const Batch& actual, const Comparison& how);

}  // namespace weir
