#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <string>
#include <string_view>

#include "worker/operators/join/join_shape.h"
#include "worker/operators/join/pair_joiner.h"
#include "worker/operators/rows/found_maps.h"
#include "worker/operators/rows/packed_rows.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/operators/rows/rows_by_key.h"

namespace weir {

// The rows that a regular join keeps of one side, by key. Adding or removing one never walks through the others.
//
// Rows that are retracted, or whose matches are counted, have an item each: (row, sequence) -> matches.
// Otherwise they are packed.
class JoinRows {
 public:
  static StatusOr<JoinRows> Make(OperatorContext& context, int side, const Type& key_type, bool counts_matches);

  // Of an item that is not packed.
  static std::string_view RowOf(const MapItem& item) { return WithoutSuffix(item.key(), OrderedBytes::kSize); }

  // A `key` below is a place among the keys that these were found for.
  FoundMaps& maps() { return maps_; }

  // Adds the chosen `rows`. matches_of(row) gives the number to store with each.
  template <typename MatchesOf>
  void Add(size_t key, const ByteRows& rows, Rows chosen, const MatchesOf& matches_of) {
    if (packed_) return AppendPackedRows(*backend_, maps_.table(), maps_[key], rows, chosen, pack_);
    for (const uint32_t row : chosen) {
      maps_.table().Add(maps_[key], item_key_(rows[row], OrderedBytes(backend_->NextSequence())),
                        OrderedBytes(matches_of(row)));
    }
  }

  // Removes one equal row and gives its number of matches, or nothing if there is none. It calls Maintain.
  StatusOr<std::optional<int64_t>> Remove(size_t key, std::string_view row);

  // See MapProber::Run.
  Status Meet(PairJoiner& joiner, const RowsByKey& by_key);

  // Calls visit(row) for the rows of all keys that have no match. REQUIRES: matches are counted.
  Status ForEachUnmatched(absl::FunctionRef<Status(std::string_view row)> visit);

 private:
  JoinRows(StateBackend& backend, std::string name, MapState& table, bool packed)
      : backend_(&backend), name_(std::move(name)), maps_(backend, table), packed_(packed) {}

  StateBackend* backend_;
  std::string name_;
  FoundMaps maps_;
  bool packed_;
  Buffer pack_;
  Concatenator item_key_;
};

}  // namespace weir
