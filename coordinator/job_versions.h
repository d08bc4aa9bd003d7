// What a rescale or an upgrade makes of a job. InvalidArgument says why it is refused.
#pragma once

#include <string>

#include "coordinator/job_config.h"

namespace weir {

// `default_dir` is as for ConfigOf.
StatusOr<JobVersion> Rescaled(const v1::SubmitRequest& job, uint32_t parallelism, const std::string& default_dir);

// The job keeps the options that the new graph does not set, but for those that its plan was made with.
StatusOr<JobVersion> Upgraded(const v1::SubmitRequest& job, const v1::OperationRequest::Upgrade& upgrade,
                              const Options& defaults, const std::string& default_dir);

}  // namespace weir
