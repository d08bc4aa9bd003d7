// Where a job's sources stand when an attempt begins. These call enumerators, and so may wait for servers.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "common/connector/source.h"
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
};

// By the uid of their operators.
using SourceStarts = std::map<std::string, SourceStart>;

// Adds to `checkpoint` the beginning of every source that it says nothing of.
Status BeginSources(const v1::JobGraph& graph, uint32_t parallelism, v1::CheckpointMetadata& checkpoint);

// If the job was `drained`, its sources have nothing left.
StatusOr<SourceStarts> ResumeSources(const v1::JobGraph& graph, uint32_t parallelism,
                                     const v1::CheckpointMetadata& checkpoint, bool drained);

}  // namespace weir
