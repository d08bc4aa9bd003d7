// What passes between a job and the shadow that runs its backfill: positions one way, and state the other. No I/O.
#pragma once

#include <cstdint>

#include "coordinator/backfill/backfill_plan.h"
#include "coordinator/sources/round.h"

namespace weir {

// The round that leads to `checkpoint`, which `job` has taken. Rounds count from 1, and the job is to switch after the
// `last`.
StatusOr<Round> RoundUpTo(const v1::JobGraph& job, const v1::CheckpointMetadata& checkpoint, const BackfillPlan& plan,
                          uint32_t number, bool last);

// Of the shadow's last checkpoint, the states that the new job takes. The watermarks that only the shadow knows go into
// `start`, which InheritStates has made for the new job, and its states that those replace are taken out.
StatusOr<v1::CheckpointMetadata> TakeRebuiltStates(const BackfillPlan& plan, v1::CheckpointMetadata shadow,
                                                   v1::CheckpointMetadata& start);

}  // namespace weir
