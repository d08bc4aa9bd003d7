// The values of each group, for a function that cannot sum them up: LISTAGG, or MIN with retractions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/operators/aggregate/calls.h"
#include "worker/operators/rows/found_maps.h"
#include "worker/operators/rows/reserve.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {

// A MIN or MAX of a GROUP BY holds only the best values of a large group in its map, and the others in a reserve.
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

  // In a GROUP BY, Settle must follow with the same groups, before any result is asked for.
  Status Add(const BoundCall& call, const Batch& batch, const Keys& groups, const uint32_t* group_of_row, Rows rows);
  // Does the work that may be large. It calls StateBackend::Maintain, and so does Clear.
  Status Settle(const BoundCall& call, const Keys& groups);
  // Under a TTL, the values that a result is made of outlive its group, so that its retraction is made of the same.
  // Clear a group that has expired before it starts again.
  StatusOr<ColumnPtr> Result(const BoundCall& call, const Keys& groups, Rows wanted);
  Status Clear(const Keys& groups);

 private:
  // A row of the batch that Add has left to Settle.
  struct Deferred {
    uint32_t group = 0;
    uint32_t row = 0;
    bool leaves = false;
  };
  using DeferredRows = std::span<const Deferred>;

  GroupValues(StateBackend& state, MapState& table) : state_(&state), table_(&table), maps_(state, table) {}

  void Count(StateMap& map, std::string_view key, std::string_view row, int64_t change);
  // Turns the key of an item into its place in the reserve, where the best come first, or back.
  std::string_view Flip(std::string_view bytes);
  Status SettleBest(const Keys& groups, DeferredRows rows);
  Status Refill(const Keys& groups, size_t group);
  Status CutBack(const Keys& groups, size_t group);
  Status EraseArrived(const Type& type, const Keys& groups, DeferredRows rows);
  StatusOr<StateMap*> MapOf(const Keys& groups, size_t group);

  StateBackend* state_;
  bool expires_ = false;
  bool is_settled_ = false;
  // group -> the value's key encoding, or a sequence number -> (count, the value's row encoding).
  MapState* table_;
  std::optional<Reserve> reserve_;
  bool greatest_is_best_ = false;

  FoundMaps maps_;
  // Whether Maintain may have been called since they were found.
  bool are_maps_lost_ = false;
  Keys one_group_{1};
  std::vector<Deferred> deferred_;
  ByteRows keys_;
  ByteRows rows_;
  Concatenator item_;
  std::string flipped_;
};

}  // namespace weir
