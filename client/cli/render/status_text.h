// Jobs and workers, for people. Each function gives whole lines.
#pragma once

#include <string>
#include <vector>

#include "common/base/clock.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

// This one gives no line.
std::string LocalTimeText(Millis time);

// `now` counts from 1970.
std::string JobAsText(const v1::JobStatus& job, Millis now);
std::string JobsAsText(const v1::ListJobsResponse& jobs, Millis now);
std::string WorkersAsText(const v1::ListWorkersResponse& workers);

// A table of the columns that fit in `width` cells.
std::string OperatorsAsText(const v1::JobStatus& job, size_t width = SIZE_MAX);
// Wrapped to `width`, after `indent` spaces on all lines but the first.
std::string FindingAsText(const v1::JobStatus& job, const v1::Finding& finding, size_t indent, size_t width);

// What became of late, bad and shed rows, such as "3 late rows dropped". Empty if there are none.
std::vector<std::string> TroubledRowsOf(const v1::JobStatus& job);

// One line, without its end.
std::string OperationAsText(const v1::Operation& operation);
std::string StatePlanAsText(const v1::StatePlan& plan);

}  // namespace weir
