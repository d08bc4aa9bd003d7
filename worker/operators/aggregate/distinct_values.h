// DISTINCT within groups.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "worker/operators/aggregate/calls.h"
#include "worker/operators/rows/rows_by_key.h"
#include "worker/state/map_state.h"
#include "worker/state/value_state.h"

namespace weir {

// The last millisecond of a window, from a key that ends with the window's end.
inline Millis LastOfWindow(std::string_view key) { return LoadOrdered(key.data() + key.size() - sizeof(Millis)) - 1; }

// The values that each group has seen. Calls that differ only in their function or filter share one.
class DistinctValues {
 public:
  // What takes values away, other than their retraction.
  enum class End : uint8_t {
    kTtl,
    // The keys of groups end with the end of their window, and ExpireUpTo tells the time.
    kWindow,
    kClear,
  };

  struct Config {
    // As in GroupStore::Config.
    Type key_type;
    StateLayout::Parts key;
    Millis ttl = 0;
    bool retracts = false;
    End end = End::kTtl;
  };

  // `members` are the indexes of the calls, which have the same arguments.
  static StatusOr<DistinctValues> Make(OperatorContext& context, const Config& config, const BoundCall& call,
                                       std::vector<size_t> members);

  // Leaves in `chosen`, for each member, the rows that bring a value into their group or take its last copy out.
  // `row_counts` are those of the groups, with the batch.
  Status Filter(const Batch& batch, const Keys& groups, const uint32_t* group_of_row, const int64_t* row_counts,
                std::span<std::vector<uint32_t>> chosen);
  // Each of these does nothing but under its own End. Clear may call Maintain.
  void ExpireUpTo(Millis passed);
  Status Clear(const Keys& groups);

 private:
  explicit DistinctValues(OperatorContext& context) : context_(&context), keys_(context.key_group_count) {}

  // Flags the rows whose groups begin in this batch, and so have no values on disk. Or none, if that does not pay.
  void FindNewRows(size_t group_count, std::span<const uint32_t> group_of_row, const int64_t* row_counts);
  // Adds `change` to the member's tally for the row's value, and gives the new one.
  template <typename Tally>
  Tally Count(uint32_t row, size_t member, Tally change, std::string_view group);
  Status Remember(const Keys& groups, const uint32_t* group_of_row);

  OperatorContext* context_;
  std::vector<uint32_t> arguments_;
  std::vector<size_t> members_;
  bool retracts_ = false;
  End end_ = End::kTtl;
  // (group, value) -> for each member, how many rows have it: 8 bytes, or without retractions 1 that stops at one.
  ValueState* counts_ = nullptr;
  // For End::kClear: group -> its keys in `counts_`, packed.
  MapState* index_ = nullptr;
  ByteRows values_;
  // These two have an entry for each row.
  Keys keys_;
  std::vector<ValueState::Handle> handles_;
  std::vector<uint8_t> is_new_;
  std::vector<int64_t> earlier_rows_;
  std::vector<StateMap*> maps_;
  std::string tallies_;
  // The rows that have made an entry.
  std::vector<uint32_t> fresh_;
  Buffer scratch_;
};

}  // namespace weir
