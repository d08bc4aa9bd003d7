// The rows and watermarks that a barrier overtook on their way into a task.
#pragma once

#include <cstdint>
#include <deque>

#include "weir/v1/checkpoint.pb.h"
#include "worker/network/element.h"
#include "worker/operators/operator.h"

namespace weir {

struct InFlightElement {
  // Of the task's first operator. Only for rows.
  int input = 0;
  // Rows, or a watermark of all inputs together.
  Element element;
};

// In the order in which the task would have processed them.
using InFlightLog = std::deque<InFlightElement>;

// Writes a file beside those of the job's state, and names it in `state`. `head` and `state` are those of
// the task's first operator. For the task's writer. After an error, `state` must be thrown away.
Status StoreInFlight(const InFlightLog& log, const OperatorContext& head, uint64_t checkpoint, v1::SubtaskState& state);

// This subtask's share of what `checkpoint` holds for the operator, with all rows decoded. DataLoss names a file that
// is missing or damaged.
//
// The old subtasks that it takes over from were at different watermarks. Their logs are merged so that
// each row comes after the very watermark that it did before: none becomes late, and none ceases to be.
// So unless the result is empty, the task's operators must begin at the lowest of their old watermarks.
StatusOr<InFlightLog> RestoreInFlight(const v1::CheckpointMetadata& checkpoint, const OperatorContext& head);

// The error for a job whose edges are not those that the rows were on.
Status InFlightDoesNotFit(uint64_t checkpoint);

}  // namespace weir
