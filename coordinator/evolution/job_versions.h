// What a rescale, an upgrade or a resume makes of a job. InvalidArgument says why it is refused.
#pragma once

#include <string>

#include "coordinator/job/job_config.h"
#include "weir/v1/job_record.pb.h"

namespace weir {

// `default_dir` is as for ConfigOf.
StatusOr<JobVersion> Rescaled(const v1::SubmitRequest& job, uint32_t parallelism, const std::string& default_dir);

// The job keeps the options that the new graph does not set, but for those that its plan was made with.
StatusOr<JobVersion> Upgraded(const v1::SubmitRequest& job, const v1::OperationRequest::Upgrade& upgrade,
                              const Options& defaults, const std::string& default_dir);

// The record of a job that has ended, with which it goes on as `request` says. REQUIRES: Admit has passed that.
StatusOr<v1::JobRecord> Resumed(v1::JobRecord record, v1::SubmitRequest request);

}  // namespace weir
