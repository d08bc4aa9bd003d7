#pragma once

#include "common/base/clock.h"
#include "common/base/options/options.h"

namespace weir {

namespace v1 {
class JobGraph;
}  // namespace v1

// The time between a job's checkpoints: that of `options` if they set one, or else the shortest that a sink asks for.
Millis CheckpointIntervalOf(const v1::JobGraph& graph, const Options& options);

}  // namespace weir
