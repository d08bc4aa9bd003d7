#pragma once

#include <string>
#include <string_view>

#include "worker/operators/operator.h"
#include "worker/operators/rows/sorted_rows.h"
#include "worker/state/disk/keyed_records.h"

namespace weir {

// Adds rows to large maps, under keys of SortedRowKeys. It gathers many and sorts them first, as a row then lands near
// the one before, and its way there is in the processor's cache.
class SortedInput {
 public:
  // The key of the one map of a key group.
  using MapKey = std::string (*)(KeyGroup);

  SortedInput(OperatorContext& context, MapState& table, MapKey map_key)
      : context_(context), table_(table), map_key_(map_key), item_keys_(context.state, /*retracts=*/false) {}

  void Add(KeyGroup group, std::string_view sort_key, std::string_view row);
  // These put what it has gathered into state, and call Maintain. Save must come before a snapshot, and before the maps
  // are read.
  Status SaveIfFull() { return records_.allocated_bytes() < 2 * kBatchBytes ? OkStatus() : Save(); }
  Status Save();

 private:
  OperatorContext& context_;
  MapState& table_;
  const MapKey map_key_;
  SortedRowKeys item_keys_;
  // (key group, item key) -> (size, row).
  KeyedRecords records_;
};

}  // namespace weir
