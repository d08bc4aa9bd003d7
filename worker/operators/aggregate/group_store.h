// The state of an aggregate: groups, each under a key.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/row_writer.h"
#include "worker/operators/aggregate/distinct_values.h"
#include "worker/operators/aggregate/group_values.h"

namespace weir {

inline constexpr char kGroupsTable[] = "groups";

// What a group or a window aggregate computes. `input` is the ROW on its edge.
v1::TableLayout::Aggregate AggregateOf(const v1::Operator& op, const Type& input);

// Some groups are loaded into columns, changed there, and stored again. They last until StateBackend::Maintain.
class GroupStore {
 public:
  struct Config {
    Type key_type;
    // Those columns, and whatever else tells groups apart.
    StateLayout::Parts key;
    // Whether the input comes from a combiner, and so ends with brief state columns.
    bool combined = false;
    DistinctValues::End distinct_end = DistinctValues::End::kTtl;
    // Whether the caller computes the calls that BoundCall::slides_distinct, so that Add leaves them alone.
    bool slides_distinct = false;
    // If not, the caller stores the groups, through Adopt and Encode.
    bool has_table = true;
  };

  static StatusOr<GroupStore> Make(OperatorContext& context, const Config& config);

  const AggregateCalls& calls() const { return calls_; }
  const StateLayout& layout() const { return layout_; }
  std::string_view empty_group() const { return empty_group_; }
  GroupColumns& groups() { return groups_; }
  int64_t row_count(size_t group) const { return RowCounts(groups_)[group]; }

  // `keys` must last while the groups do.
  Status Load(const Keys& keys, Access access);
  // The same for groups that the caller has stored. It uses up the views.
  void Adopt(const Keys& keys, std::span<std::string_view> stored);
  // The retraction of a row from a group that has none is passed over.
  Status Add(const Batch& batch, std::span<const uint32_t> group_of_row);
  // Appends a column for each call.
  Status AppendResults(Rows wanted, std::vector<ColumnPtr>& columns);
  // A group with no rows is erased.
  void Store();
  // For a GROUP BY, after Store and before results are asked for again. See GroupValues::Settle.
  Status Settle();
  // The bytes of each group, which last until the next call.
  const ByteRows& Encode();
  void Erase();
  // What calls keep beside the groups. If there is any, it may call Maintain.
  Status EraseValues(const Keys& keys);
  // See DistinctValues::End::kWindow.
  void ExpireUpTo(Millis passed);

 private:
  explicit GroupStore(OperatorContext& context) : context_(&context) {}

  Status DeclareCallTables(const Config& config);
  Status ClearValuesOfExpired();
  void CountRows(const Batch& batch, std::span<const uint32_t> group_of_row);

  OperatorContext* context_;
  AggregateCalls calls_;
  bool combined_ = false;
  bool slides_distinct_ = false;
  StateLayout layout_;
  ValueState* table_ = nullptr;
  std::vector<DistinctValues> distinct_;
  // By the index of the call.
  std::map<size_t, GroupValues> values_;
  std::string empty_group_;

  const Keys* keys_ = nullptr;
  std::vector<ValueState::Handle> handles_;
  GroupColumns groups_;
  std::vector<std::string_view> views_;
  std::vector<uint32_t> rows_;
  std::vector<std::vector<uint32_t>> chosen_;
  RowWriter writer_;
  ByteRows encoded_;
};

}  // namespace weir
