#pragma once

#include <set>
#include <string>

#include "weir/v1/job_graph.pb.h"

namespace weir {

// The names of the tables whose changes the job takes as they come, rather than put in order by their key.
std::set<std::string> UnorderedChangeLogsOf(const v1::JobGraph& graph);

}  // namespace weir
