// Jobs and workers, for programs. Each function gives one line: an object, or an array of them. Every field is
// always there, and counts are numbers.
#pragma once

#include <span>
#include <string>

#include "weir/v1/coordinator.pb.h"

namespace weir {

std::string JobAsJson(const v1::JobStatus& job);
std::string JobsInFullAsJson(std::span<const v1::JobStatus> jobs);
// Without their operators.
std::string JobsAsJson(const v1::ListJobsResponse& jobs);
std::string WorkersAsJson(const v1::ListWorkersResponse& workers);
// Either may be null.
std::string OperationAsJson(const v1::Operation* operation, const v1::StatePlan* plan);

}  // namespace weir
