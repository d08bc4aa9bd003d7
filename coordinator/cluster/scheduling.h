// Shares out the workers' slots among jobs. It keeps nothing: the pool knows what is free, and each job's SlotClaim
// what it wants and holds.
#pragma once

#include <memory>
#include <span>

#include "coordinator/cluster/worker_pool.h"
#include "coordinator/job/job.h"

namespace weir {

// Oldest first, which is their order in the queue for slots.
using JobQueue = std::span<const std::shared_ptr<Job>>;

// Advances every job, takes back the slots that they give up, and offers and grants those that are free.
void Schedule(Step& step, WorkerPool& workers, JobQueue jobs);

// FailedPrecondition if `job` would stand still for want of slots, were it to pause and go on under `config`.
Status CheckSlotsFor(const Job& job, const JobConfig& config, const WorkerPool& workers, JobQueue jobs);

// FailedPrecondition unless a backfill could have a slot beside `job`.
Status CheckSlotForBackfill(const Job& job, const WorkerPool& workers, JobQueue jobs);

}  // namespace weir
