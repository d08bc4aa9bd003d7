// Where in their tables operators keep whole rows, for a restore into an edited job and for `weir inspect`.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "worker/state/snapshot/stored_tables.h"

namespace weir {

// How the entries of one table hold rows in the row encoding. The operators' own comments describe the rest.
struct RowLayout {
  enum class Place : uint8_t {
    kValue,
    kPacked,     // Each row in the value follows its size, in four bytes.
    kSizeAtEnd,  // The row begins the value, and its size ends it, as OrderedBytes. Results lie between.
    kItemKey,
    kFirstField,  // As kValue, but the table's value_type has the row as its first field.
  };

  // Which of the operator's inputs the rows came from.
  uint32_t input = 0;
  Place place = Place::kValue;
  // Appends views of the entry's rows, in order.
  void (*find)(const StateEntry& entry, std::vector<std::string_view>& rows) = nullptr;
};

// Null if the table holds no rows. REQUIRES: it is a table of an operator of SQL.
const RowLayout* RowLayoutOf(const StoredTable& table);

}  // namespace weir
