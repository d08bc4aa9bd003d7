// DISTINCT within groups.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "worker/operators/aggregate/calls.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/state/map_state.h"
#include "worker/state/value_state.h"

namespace weir {

// The values that each group has seen. Calls that differ only in their function or filter share one.
class DistinctValues {
 public:
  struct Config {
    // As in GroupStore::Config.
    Type key_type;
    StateLayout::Parts key;
    Millis ttl = 0;
    bool retracts = false;
    // Whether groups are dropped whole, as windows are.
    bool clearable = false;
  };

  // `members` are the indexes of the calls, which have the same arguments.
  static StatusOr<DistinctValues> Make(OperatorContext& context, const Config& config, const BoundCall& call,
                                       std::vector<size_t> members);

  // Leaves in `chosen`, for each member, the rows that bring a value into their group or take its last copy out.
  Status Filter(const Batch& batch, const Keys& groups, const uint32_t* group_of_row,
                std::span<std::vector<uint32_t>> chosen);
  Status Clear(const Keys& groups);

 private:
  explicit DistinctValues(OperatorContext& context)
      : context_(&context), keys_(context.key_group_count), distinct_(context.key_group_count) {}

  Status Remember(const Keys& groups, const uint32_t* group_of_row);

  OperatorContext* context_;
  std::vector<uint32_t> arguments_;
  std::vector<size_t> members_;
  bool retracts_ = false;
  // (group, value) -> for each member, how many rows have it: 8 bytes, or without retractions 1 that stops at one.
  ValueState* counts_ = nullptr;
  // If clearable: group -> its keys in `counts_`, packed.
  MapState* index_ = nullptr;
  ByteRows values_;
  Keys keys_;
  DistinctKeys distinct_;
  std::vector<ValueState::Handle> handles_;
  std::vector<StateMap*> maps_;
  std::vector<int64_t> tallies_;
  std::vector<uint8_t> changed_;
  std::vector<uint32_t> fresh_;
  Buffer scratch_;
};

}  // namespace weir
