// What depends on a job's time zone.
#pragma once

#include <string>
#include <string_view>

#include "coordinator/evolution/terms.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

// Its name, which is "UTC" however that was spelt.
std::string ZoneOf(const v1::JobGraph& graph);

// Whether the call may give another result in another zone.
bool DependsOnZone(std::string_view function, const Terms& arguments, const Type& result);

}  // namespace weir
