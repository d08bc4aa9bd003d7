// What the marks of a change log ask of whoever keeps its last row of each key.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "worker/operators/operator.h"
#include "worker/state/keys.h"
#include "worker/state/value_state.h"

namespace weir {

// For rows whose last columns are the marks of common/format/change_metadata.h. The keeper stores those too.
//
// A truncation comes in one partition of a log, so it can overtake rows of the others, or fall behind them. Positions
// settle that, and where they are unknown, the order of arrival does.
class MarkedLog {
 public:
  static constexpr size_t kMarks = 3;
  using Visitor = std::function<Status(const Batch&)>;

  static bool HasMarks(const Type& row_type);
  // Declares the table that holds the position of the last truncation.
  static StatusOr<MarkedLog> Make(OperatorContext& context, const Type& row_type, std::span<const uint32_t> keys);

  // In the order of `changes`, calls `truncate` with each truncation, and `apply` with the rows between them, but for
  // those that a truncation has overtaken.
  Status Follow(const Batch& changes, const Visitor& apply, const Visitor& truncate);
  // During `truncate`: which of these stored rows it removes.
  std::vector<uint32_t> Truncated(const Batch& stored) const;

  // Whether any change leaves out columns that it did not touch.
  static bool HasGaps(const Batch& changes);
  // Takes those from the key's row before. stored(row) gives the encoded row that its key had before the batch, or
  // nothing. If there is none, the change is an error, or is set aside and taken out. Gives whether all are left.
  StatusOr<bool> FillGaps(Batch& changes, const std::function<std::string_view(size_t row)>& stored) const;

 private:
  MarkedLog(OperatorContext& context, Type row_type, std::span<const uint32_t> keys, ValueState& table);

  Status NoteTruncation(std::string_view position);
  Status SetAside(const Batch& changes, size_t row, std::string_view column) const;

  OperatorContext* context_;
  Type row_type_;
  std::vector<uint32_t> key_columns_;
  // key group -> `latest_`. Each has it, so that it survives any rescaling.
  ValueState* table_;
  Keys groups_;
  // The positions of the highest truncation so far, and of the one at hand. Empty if unknown.
  std::string latest_;
  std::string current_;
};

}  // namespace weir
