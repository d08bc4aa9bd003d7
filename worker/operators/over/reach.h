// Which rows of a partition the results of a row depend on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/operators/over/sorted_blocks.h"

namespace weir {

// How far frames, LAG and LEAD go in one direction. An unbounded end of the frame is left out.
struct Reach {
  static Reach Back(const OverFunctions& functions, const Type& first_sort_key);
  static Reach Ahead(const OverFunctions& functions, const Type& first_sort_key);

  int64_t rows = 0;
  bool takes_peers = false;
  // Unless 0: between the values of the first sort key, as they are encoded.
  int64_t distance = 0;
  // The distance is of a kind that cannot be measured on encoded keys.
  bool takes_all = false;
};

// Moves among the item keys of one partition. Its calls read only the rows that they step over, and may call Maintain.
class PartitionKeys {
 public:
  PartitionKeys(StateBackend& state, MapState& table, KeyGroup group, std::string_view key);

  // The key of the furthest item that is within reach of the given key, or else that key. It need not be an item's, but
  // has the form of one.
  StatusOr<std::string> Back(std::string_view from, const Reach& reach);
  StatusOr<std::string> Ahead(std::string_view from, const Reach& reach);
  // The first key that is not less.
  StatusOr<std::optional<std::string>> AtOrAfter(std::string_view key);

 private:
  StatusOr<StateMap*> Map();
  StatusOr<std::string> StepOver(std::string_view from, int64_t rows, bool ahead);

  StateBackend& state_;
  MapState& table_;
  Keys key_;
  std::vector<StateMap*> maps_;
};

}  // namespace weir
