// Jobs and workers, for people and for programs. Each function gives whole lines.
#pragma once

#include <string>

#include "common/base/clock.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// These two give no line, but such as "1.5 MB".
std::string SizeText(uint64_t bytes);
std::string LocalTimeText(Millis time);

// `now` counts from 1970.
std::string JobAsText(const v1::JobStatus& job, Millis now);
std::string JobsAsText(const v1::ListJobsResponse& jobs, Millis now);
std::string WorkersAsText(const v1::ListWorkersResponse& workers);

// One line each: an object, or an array of them. Every field is always there, and counts are numbers.
std::string JobAsJson(const v1::JobStatus& job);
std::string JobsAsJson(const v1::ListJobsResponse& jobs);
std::string WorkersAsJson(const v1::ListWorkersResponse& workers);

// One line, without its end.
std::string OperationAsText(const v1::Operation& operation);
std::string StatePlanAsText(const v1::StatePlan& plan);
// Either may be null.
std::string OperationAsJson(const v1::Operation* operation, const v1::StatePlan* plan);

}  // namespace weir
