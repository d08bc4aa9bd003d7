// Which job a name, or the beginning of an id, stands for.
#pragma once

#include <memory>
#include <string>

#include "coordinator/cluster/scheduling.h"

namespace weir {

// The one that has not ended, or else the last that has. Null if there is none. InvalidArgument if several run, as
// jobs may that are named after their sinks.
StatusOr<std::shared_ptr<Job>> JobNamed(JobQueue jobs, const std::string& name);

// By its id, else its name, else the beginning of its id. NotFound unless there is exactly one.
StatusOr<std::shared_ptr<Job>> JobReferredTo(JobQueue jobs, const std::string& reference);

// AlreadyExists if a job that has not ended was given this name, or if a new job `follows` another job than the one
// that the name stands for.
Status CheckNameIsFree(JobQueue jobs, const v1::SubmitRequest& request);

// Whether the job was given its name, and no other has taken that since.
bool HoldsName(JobQueue jobs, const Job& job);

}  // namespace weir
