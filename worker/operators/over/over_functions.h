// The calls of an OVER.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "worker/operators/over/frames.h"
#include "worker/operators/rows/row_bytes.h"

namespace weir {

// What a partition had come to before the rows at hand. Its bytes are a stored format.
struct RankCounts {
  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof(*this)}; }

  int64_t rows = 0;
  int64_t peer_groups = 0;
};

// Numbers the rows of one partition after another.
class Ranks {
 public:
  // Empties the columns. The partition goes on.
  void Clear();
  void BeginPartition(RankCounts before) { counts_ = before; }
  // `is_peer` says whether the row ties with the one before.
  void AddRow(bool is_peer) {
    ++counts_.rows;
    if (!is_peer) {
      rank_ = counts_.rows;
      ++counts_.peer_groups;
    }
    row_numbers_->Append(counts_.rows);
    ranks_->Append(rank_);
    dense_ranks_->Append(counts_.peer_groups);
  }

  RankCounts counts() const { return counts_; }
  // As they were once the row at this place in the columns was added.
  RankCounts CountsAt(size_t row) const { return {row_numbers_->at<int64_t>(row), dense_ranks_->at<int64_t>(row)}; }
  int64_t RankAt(size_t row) const { return ranks_->at<int64_t>(row); }

 private:
  friend class OverFunctions;

  RankCounts counts_;
  int64_t rank_ = 0;
  MutableColumnPtr row_numbers_;
  MutableColumnPtr ranks_;
  MutableColumnPtr dense_ranks_;
};

class OverFunctions {
 public:
  // What LAG or LEAD finds for some rows: a row of `values` for each, or kNullRow if it has no such neighbour.
  struct Neighbours {
    ColumnPtr values;
    std::vector<uint32_t> rows;
  };
  // Gives the results of the call at this index of aggregates().
  using Aggregator = absl::FunctionRef<StatusOr<ColumnPtr>(size_t)>;
  // Gives the column's values so many rows ahead.
  using NeighbourFinder = absl::FunctionRef<StatusOr<Neighbours>(uint32_t column, int64_t distance)>;

  // Checks the operator's output too.
  static StatusOr<OverFunctions> Make(const OperatorContext& context);

  const v1::OverSpec::Frame& frame() const { return spec_->frame(); }
  const SortKeyEncoder& order() const { return order_; }
  const AggregateCalls& aggregates() const { return aggregates_; }
  bool Uses(FrameMethod method) const;
  bool has_ranks() const;
  // How many rows LAG looks back, and LEAD ahead.
  int64_t longest_lag() const;
  int64_t longest_lead() const;

  // Whether the frame is a RANGE that measures the first sort key.
  bool has_distance() const { return !frame().rows() && (frame().lower() != 0 || frame().upper() != 0); }
  // For such a frame: where each row is on a line that rises with the order. REQUIRES: there is a sort key.
  std::vector<Int128> PositionsOf(const Batch& rows) const;

  // The state columns of all aggregates, from rows in their encoding. An empty string stands for no rows yet.
  GroupColumns DecodeStates(std::vector<std::string_view> stored) const;

  // A column for each call, for `rows`, which `ranks` has numbered.
  StatusOr<std::vector<ColumnPtr>> Results(const Batch& rows, const Ranks& ranks, Aggregator aggregate,
                                           NeighbourFinder find_neighbours) const;

 private:
  struct Call {
    enum class Kind : uint8_t { kAggregate, kRowNumber, kRank, kDenseRank, kNeighbour };

    static Kind KindOf(std::string_view function);

    Kind kind = Kind::kAggregate;
    // An index into aggregates().
    size_t aggregate = 0;
    // For kNeighbour: the value and any default, and how far ahead the row is.
    std::vector<uint32_t> arguments;
    int64_t distance = 0;
  };

  explicit OverFunctions(const v1::OverSpec& spec) : spec_(&spec) {}

  const v1::OverSpec* spec_;
  SortKeyEncoder order_;
  AggregateCalls aggregates_;
  std::vector<Call> calls_;
  std::string empty_state_;
};

}  // namespace weir
