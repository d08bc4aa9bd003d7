// How a job takes over state that was stored for another graph: from a savepoint, or at an upgrade. No I/O.
#pragma once

#include "common/base/status.h"
#include "coordinator/evolution/state_changes.h"
#include "weir/v1/coordinator.pb.h"
#include "weir/v1/savepoint.pb.h"

namespace weir {

// What becomes of the state of `before`. InvalidArgument if that is ambiguous.
StatusOr<v1::StatePlan> PlanState(const v1::JobGraph& before, const v1::JobGraph& after);
v1::StatePlan::Change& AddToPlan(const StateChange& change, v1::StatePlan& plan);

// How a job must be planned to fit the state of `graph`.
v1::Precedent PrecedentOf(const v1::JobGraph& graph);

// InvalidArgument if state would be lost or results would be wrong, and the options of `after` do not allow that.
Status CheckStateFits(const v1::JobGraph& before, const v1::JobGraph& after);
// The same for a plan that has been made.
Status CheckLosses(const v1::StatePlan& plan, const v1::JobGraph& after);
// The same, and also if no job can go on from the savepoint.
Status CheckStateFits(const v1::Savepoint& savepoint, const v1::JobGraph& after);

// Gives the operators of `after` the uids of their predecessors, and keeps its sinks from writing retractions of rows
// that they never got. Those that have or had `corrections` get their rows where those lie. REQUIRES: Admit has passed
// it.
Status FitToPredecessor(const v1::JobGraph& before, v1::JobGraph& after);

// Whether the checkpoints of `before` serve `after` as they are, with nothing for InheritStates to do.
bool ShareCheckpoints(const v1::JobGraph& before, const v1::JobGraph& after);

// Takes out of `checkpoint` the output that its sinks had pending. REQUIRES: all of that is committed.
Status ForgetCommittedOutput(const v1::JobGraph& graph, v1::CheckpointMetadata& checkpoint);

// The states of `checkpoint` that `after` keeps, under its uids and with their migrations. New sources have none yet.
// Unless `committed`, FailedPrecondition if pending output or rows in flight would be lost.
StatusOr<v1::CheckpointMetadata> InheritStates(const v1::JobGraph& before, v1::CheckpointMetadata checkpoint,
                                               bool committed, const v1::JobGraph& after);

// Of a checkpoint that only says where the sources of `before` began, those beginnings that could not be found again,
// such as a topic's latest offsets. Bounded sources begin anew, so that a file may be mended.
v1::CheckpointMetadata InheritStarts(const v1::JobGraph& before, const v1::CheckpointMetadata& starts,
                                     const v1::JobGraph& after);
// Whether there are any such.
bool HasStartsToKeep(const v1::JobGraph& graph);

}  // namespace weir
