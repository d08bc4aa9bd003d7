// The calls of an OVER, on partitions whose rows are in order.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "worker/operators/over/frames.h"
#include "worker/operators/rows/recent_rows.h"

namespace weir {

// What a partition had come to before the rows at hand.
struct RankCounts {
  int64_t rows = 0;
  int64_t peer_groups = 0;
};

class OverFunctions {
 public:
  struct Call {
    enum class Kind : uint8_t { kAggregate, kRowNumber, kRank, kDenseRank, kNeighbour };

    Kind kind = Kind::kAggregate;
    // An index into aggregates().
    size_t aggregate = 0;
    // For kNeighbour: the value and any default, and how far ahead the row is.
    std::vector<uint32_t> arguments;
    int64_t distance = 0;
  };

  // Checks the operator's output too.
  static StatusOr<OverFunctions> Make(const OperatorContext& context);

  const SortKeyEncoder& order() const { return order_; }
  const AggregateCalls& aggregates() const { return aggregates_; }
  // How many rows LAG looks back.
  int64_t longest_lag() const;

  // Finds the frames and ranks of the new rows of each run. `counts` has an entry for each run, and is brought up to
  // date. `times` serve a RANGE if the rows have no order.
  void Arrange(const Batch& rows, std::span<const RecentRows::Run> runs, std::span<const Millis> times,
               std::span<RankCounts> counts);
  Rows new_rows() const { return new_rows_; }
  std::span<Range> frames() { return frames_; }
  // Appends a column for each call, for the new rows. `aggregate` gives that of the aggregate with an index.
  Status AppendResults(const Batch& rows, const std::function<StatusOr<ColumnPtr>(size_t)>& aggregate,
                       std::vector<ColumnPtr>& columns) const;

 private:
  explicit OverFunctions(const v1::OverSpec& spec) : spec_(&spec) {}

  void ReadPositions(const Batch& rows, std::span<const Millis> times);
  Range FrameOf(uint32_t row, Range partition, Range peers) const;
  ColumnPtr Neighbours(const Call& call, const Batch& rows) const;

  const v1::OverSpec* spec_;
  SortKeyEncoder order_;
  AggregateCalls aggregates_;
  std::vector<Call> calls_;

  ByteRows sort_keys_;
  // For a RANGE with a distance: where each row is on a line that rises with the order.
  std::vector<Int128> positions_;
  // These have an entry for each new row. The ranks are by the kind of call.
  std::vector<uint32_t> new_rows_;
  std::vector<Range> partitions_;
  std::vector<Range> frames_;
  std::map<Call::Kind, MutableColumnPtr> ranks_;
};

}  // namespace weir
