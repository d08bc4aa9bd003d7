// Rows that are only ever added, and read in order, are stored many to a map item. That spreads the
// cost of an item, in memory and in checkpoints, over the rows that a batch has for one key.
#pragma once

#include <string>
#include <string_view>

#include "common/base/bytes.h"
#include "common/data/encoding.h"
#include "worker/state/map_state.h"
#include "worker/state/state_backend.h"

namespace weir {

// Of a table to whose maps AppendPackedRows adds rows of `input`.
inline StateLayout PackedRowsLayout(StateLayout::Parts key, const Type& row, uint32_t input) {
  return {.key = std::move(key),
          .item_key = {part::Number()},
          .value = {part::PackedRow(row)},
          .value_repeats = true,
          .input = input};
}

// Adds the chosen `rows` to the end of `map`, which may have been found for Access::kAppend.
void AppendPackedRows(StateBackend& backend, MapState& table, StateMap& map, const ByteRows& rows, Rows chosen,
                      Buffer& scratch);

inline void PackRow(std::string_view row, Buffer& pack) {
  Store(pack.Extend(sizeof(uint32_t)), static_cast<uint32_t>(row.size()));
  pack.Append(row);
}

// Takes the first row off an item's value. REQUIRES: it is not empty.
inline std::string_view TakePackedRow(std::string_view& pack) {
  const std::string_view row(pack.data() + sizeof(uint32_t), Load<uint32_t>(pack.data()));
  pack.remove_prefix(sizeof(uint32_t) + row.size());
  return row;
}

}  // namespace weir
