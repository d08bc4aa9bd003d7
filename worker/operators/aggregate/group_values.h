// The values of each group, for a function that cannot sum them up: LISTAGG, or MIN with retractions.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "worker/operators/aggregate/calls.h"
#include "worker/operators/rows/row_bytes.h"
#include "worker/state/map_state.h"

namespace weir {

class GroupValues {
 public:
  struct Config {
    // As in GroupStore::Config.
    Type key_type;
    StateLayout::Parts key;
    // The place of the call.
    uint32_t place = 0;
  };

  // REQUIRES: the call has a summary.
  static StatusOr<GroupValues> Make(OperatorContext& context, const Config& config, const BoundCall& call);

  Status Add(const BoundCall& call, const Batch& batch, const Keys& groups, const uint32_t* group_of_row, Rows rows);
  // Under a TTL, the values that a result is made of outlive its group, so that its retraction is made of the same.
  // Clear a group that has expired before it starts again.
  StatusOr<ColumnPtr> Result(const BoundCall& call, const Keys& groups, Rows wanted);
  Status Clear(const Keys& groups);

 private:
  explicit GroupValues(StateBackend& state) : state_(&state) {}

  void Count(StateMap& map, std::string_view key, std::string_view row, int64_t change);

  StateBackend* state_;
  bool expires_ = false;
  // group -> the value's key encoding, or a sequence number -> (count, the value's row encoding).
  MapState* table_ = nullptr;
  std::vector<StateMap*> maps_;
  ByteRows keys_;
  ByteRows rows_;
  Concatenator item_;
};

}  // namespace weir
