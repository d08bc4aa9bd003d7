// What a job's status says of its checkpoints.
#pragma once

#include <optional>

#include "coordinator/checkpoint/checkpoint_tracker.h"
#include "coordinator/job/step.h"

namespace weir {

// `answered_at` is when the last task had answered.
void NoteCompleted(const Step& step, const CheckpointTracker::Pending& checkpoint, Millis answered_at,
                   v1::CheckpointStatus& shown);
// For the one that is pending. `task` is the one to blame, if any is.
void NoteFailed(const Step& step, const CheckpointTracker& tracker, const Status& failure, std::optional<TaskKey> task,
                v1::CheckpointStatus& shown);

}  // namespace weir
