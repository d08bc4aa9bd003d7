// What becomes of a row on which an expression fails, or which a sink refuses: a dead letter, or else the job's error.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/connector/dead_letters.h"
#include "worker/operators/operator.h"

namespace weir {

// The failure's error, behind the expression. `input` names the columns that the evaluator was given.
std::string ReasonOf(const RowFailure& failure, std::span<const Field> input);

// OK if the operator has a directory for the letter, which is of a row.
Status SetAsideOrFail(OperatorContext& context, DeadLetter letter);

// Sets `sink.publish_letters`, if the operator has a directory. `count` hears how many rows each call sets aside. `op`
// must outlive it.
void OfferDeadLetterPath(const v1::Operator& op, std::function<void(uint64_t)> count, SinkContext& sink);

// For Evaluator::OnFailure, where the evaluator's input is the rows themselves. It borrows all three.
inline auto SetsAside(OperatorContext& context, const Type& row_type, const Batch& rows) {
  return [&](const RowFailure& failure) {
    return SetAsideOrFail(context, LetterOfRow(row_type, rows, failure.row, ReasonOf(failure, row_type.fields())));
  };
}

// Takes out of a list that has an item for each row those of the rows that were left out, which are in order.
template <typename T>
void EraseAt(std::span<const uint32_t> rows, std::vector<T>& items) {
  if (rows.empty()) return;
  size_t kept = 0;
  for (size_t row = 0; row < items.size(); ++row) {
    if (!rows.empty() && rows.front() == row) {
      rows = rows.subspan(1);
    } else {
      items[kept++] = items[row];
    }
  }
  items.resize(kept);
}

}  // namespace weir
