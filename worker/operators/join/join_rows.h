#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "worker/operators/join/join_shape.h"
#include "worker/operators/join/pair_joiner.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/state/map_state.h"

namespace weir {

// The rows that a regular join keeps of one side, by key. Adding one never reads the others.
//
// Rows that are retracted, or whose matches are counted, have an item each: (row, sequence) -> matches.
// Otherwise they are packed.
class JoinRows {
 public:
  static StatusOr<JoinRows> Make(OperatorContext& context, int side, const Type& key_type, bool counts_matches);

  MapState& table() { return *table_; }

  // Adds the chosen `rows`. matches_of(row) gives the number to store with each.
  template <typename MatchesOf>
  void Add(StateMap& map, const ByteRows& rows, Rows chosen, const MatchesOf& matches_of) {
    if (packed_) return AppendPackedRows(*backend_, *table_, map, rows, chosen, pack_);
    for (const uint32_t row : chosen) {
      table_->Put(map, item_key_(rows[row], OrderedBytes(backend_->NextSequence())), OrderedBytes(matches_of(row)));
    }
  }

  // Removes one equal row and gives its number of matches, or nothing if there is none.
  std::optional<int64_t> Remove(StateMap& map, std::string_view row);

  // Calls visit(StoredRow), which gives a Status, for each row.
  template <typename Visit>
  Status ForEach(StateMap& map, const Visit& visit) const {
    if (packed_) return ForEachPackedRow(map, [&](std::string_view row) { return visit(StoredRow{row}); });
    for (const MapItem* item : map) {
      WEIR_RETURN_IF_ERROR(visit(StoredRow{WithoutSuffix(item->key(), OrderedBytes::kSize), &map, item}));
    }
    return OkStatus();
  }

 private:
  JoinRows(StateBackend* backend, MapState* table, bool packed) : backend_(backend), table_(table), packed_(packed) {}

  StateBackend* backend_;
  MapState* table_;
  bool packed_;
  Buffer pack_;
  Concatenator item_key_;
};

}  // namespace weir
