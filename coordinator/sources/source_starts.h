// Where a job's sources stand when an attempt begins. These call enumerators, and so may wait for servers.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/connector/source.h"
#include "coordinator/sources/round.h"
#include "weir/v1/checkpoint.pb.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

// An enumerator that has had its first turn of an attempt.
struct SourceStart {
  SourceTraits traits;
  // Null if that turn was its last.
  std::shared_ptr<Enumerator> enumerator;
  // It has the enumerator's state, even if that is as it was.
  Handout handout;
  // The furthest that any split had come.
  Millis highest_watermark = kMinTime;
  // As in SubtaskState.
  std::string origin = {};
  // Only in a backfill.
  std::optional<v1::ReaderOrders::Round> round = {};
};

// By the uid of their operators.
using SourceStarts = std::map<std::string, SourceStart>;

// Adds to `checkpoint` the beginning of every source that it says nothing of.
Status BeginSources(const v1::JobGraph& graph, uint32_t parallelism, v1::CheckpointMetadata& checkpoint);

// If the job was `drained`, its sources have nothing left. `round` is null unless it runs a backfill.
StatusOr<SourceStarts> ResumeSources(const v1::JobGraph& graph, uint32_t parallelism,
                                     const v1::CheckpointMetadata& checkpoint, bool drained,
                                     const Round* round = nullptr);

// FailedPrecondition, which names it, unless the sources of a backfill can read all that its first round asks for.
Status CheckHistory(const v1::JobGraph& graph, const Round& first);

// What a checkpoint holds of a source. These wait for nothing.
// Nothing if the source had ended, whereupon the operators after it have dropped their state.
StatusOr<std::optional<Enumeration>> StoredEnumeration(const v1::CheckpointMetadata& checkpoint,
                                                       const v1::Operator& source);
std::string StoredOrigin(const v1::CheckpointMetadata& checkpoint, const v1::Operator& source);
// For one that replays history. Its round is 0 before the first.
StatusOr<v1::ReplayGoal> StoredGoal(const v1::CheckpointMetadata& checkpoint, const v1::Operator& source);

}  // namespace weir
