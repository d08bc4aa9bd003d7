// What a rescale, an upgrade or a resume makes of a job. InvalidArgument says why it is refused.
#pragma once

#include <string>

#include "coordinator/job/job_config.h"
#include "weir/v1/job_record.pb.h"

namespace weir {

using JobEdit = v1::OperationRequest::Upgrade;

// `default_dir` is as for ConfigOf.
StatusOr<JobVersion> Rescaled(const v1::SubmitRequest& job, uint32_t parallelism, const std::string& default_dir);

// Unless the edit is declarative, the job keeps the options that the new graph does not set, but for those that its
// plan was made with. If it asks for a backfill and there is something to rebuild, the version has a plan for that.
StatusOr<JobVersion> Upgraded(const v1::JobRecord& record, const JobEdit& edit, const Options& defaults,
                              const std::string& default_dir);

// Whether a job that has become `after` would run exactly as it does as `before`.
bool RunsTheSame(const v1::SubmitRequest& before, const JobVersion& after);
// Whether `graph` would only repeat the work of `finished`, whose secrets are removed.
bool Repeats(const v1::JobGraph& finished, v1::JobGraph graph);

// Whether the job has a checkpoint of more than where its sources began, or stopped at a savepoint.
bool HasState(const v1::JobRecord& record);
// The one for which that was stored.
const v1::JobGraph& GraphOfState(const v1::JobRecord& record);

// The request with which a job that has ended goes on: as for an upgrade, or with no operators in the edit, as it was.
StatusOr<v1::SubmitRequest> ResumeRequest(const v1::JobRecord& record, const JobEdit& edit, const Options& defaults,
                                          const std::string& default_dir);
// The record of a job that has ended, with which it goes on as `request` says. REQUIRES: Admit has passed that.
StatusOr<v1::JobRecord> Resumed(v1::JobRecord record, v1::SubmitRequest request, const std::string& default_dir);

}  // namespace weir
