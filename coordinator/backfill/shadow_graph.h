// Puts together the graph of the job that runs a backfill.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "coordinator/backfill/backfill_plan.h"
#include "coordinator/evolution/graph_parts.h"

namespace weir {

// What one version of the job has written to the sinks that get corrections.
struct Writings {
  v1::JobGraph graph;
  // By the index of each of its sources that is needed, the uid of that in the running job.
  std::map<uint32_t, std::string> sources;
  // The index of a sink here, and of the one in the new job.
  std::vector<std::pair<uint32_t, uint32_t>> sinks;
  // It was replaced before it had met all rows, and may fail on some.
  bool may_fail = false;
};

// Fills in `shadow` and `replayed`. The first of `versions` is the new job, with no `sinks`, and `operators` are those
// of it that run. Rows that are set aside go below `directory`.
void BuildShadow(std::span<const Writings> versions, const OperatorSet& operators, const std::string& directory,
                 BackfillPlan& plan);

}  // namespace weir
