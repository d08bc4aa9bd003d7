#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "worker/operators/operator.h"

namespace weir {

// The inputs of a join.
inline constexpr int kLeftSide = 0;
inline constexpr int kRightSide = 1;

// A checked JoinCondition, less its residual: which rows can meet, and what the result shows of them.
class JoinShape {
 public:
  // InvalidArgument unless the condition fits the operator's inputs and output.
  static StatusOr<JoinShape> Make(const OperatorContext& context, const v1::JoinCondition& condition);

  const std::vector<uint32_t>& keys(int side) const { return keys_[side]; }
  const Type& key_type() const { return key_type_; }
  // Whether the row has a NULL where its key may not, so that it matches nothing and needs no state.
  bool HasNullKey(int side, const Batch& batch, size_t row) const {
    for (const uint32_t column : strict_keys_[side]) {
      if (batch.column(column).IsNull(row)) return true;
    }
    return false;
  }

  // False for SEMI and ANTI.
  bool shows_pairs() const { return kind_ != v1::JoinCondition::SEMI && kind_ != v1::JoinCondition::ANTI; }
  // Whether the result has a row with this many matches alone: padded with NULLs, or as SEMI and ANTI give it.
  bool ShowsAlone(int side, int64_t matches) const {
    if (kind_ == v1::JoinCondition::SEMI) return side == kLeftSide && matches > 0;
    return matches == 0 && shows_unmatched_[side];
  }
  // Whether ShowsAlone is ever true for the side.
  bool CountsMatches(int side) const { return ShowsAlone(side, 0) || ShowsAlone(side, 1); }
  // The encoded columns that go before and after a row that is shown alone.
  std::string_view padding_before(int side) const {
    return side == kRightSide ? padding_[kLeftSide] : std::string_view();
  }
  std::string_view padding_after(int side) const {
    return side == kLeftSide ? padding_[kRightSide] : std::string_view();
  }

  // "left-" or "right-", and then `table`.
  static std::string TableName(int side, std::string_view table);

 private:
  JoinShape() = default;

  v1::JoinCondition::Kind kind_ = v1::JoinCondition::INNER;
  std::array<std::vector<uint32_t>, 2> keys_;
  std::array<std::vector<uint32_t>, 2> strict_keys_;
  Type key_type_;
  std::array<bool, 2> shows_unmatched_ = {};
  std::array<std::string, 2> padding_;
};

// The left columns followed by the right ones.
Type PairType(const OperatorContext& context);

}  // namespace weir
