#pragma once

#include "common/base/options/options.h"
#include "weir/v1/job_graph.pb.h"

namespace weir::sql {

// Gives each operator that can meet a bad row the `dead-letter.path` that docs/dead-letters.md says it has. A table
// that gets another's has it written into its options. InvalidArgument if its connector objects.
Status AssignDeadLetterPaths(const Options& options, v1::JobGraph& graph);

}  // namespace weir::sql
