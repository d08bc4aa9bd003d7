#include "coordinator/cluster/scheduling.h"

#include <algorithm>
#include <ranges>

namespace weir {
namespace {

using Mode = ScalingConfig::Mode;

bool HasRun(const Job& job) { return !job.slots().previous_placement().empty(); }

// The slots that a running job is going to take beyond its own, once it has paused.
uint64_t GrowthOf(const SlotClaim& slots) {
  const size_t held = slots.placement().size();
  return held != 0 && slots.claimed() > held ? slots.claimed() - held : 0;
}

// The free ones that no running job is about to take.
uint64_t UnpromisedSlots(const WorkerPool& workers, JobQueue jobs) {
  uint64_t free = workers.free_slots();
  for (const std::shared_ptr<Job>& job : jobs) free -= std::min(free, GrowthOf(job->slots()));
  return free;
}

void AdvanceJob(Step& step, WorkerPool& workers, Job& job) {
  job.Advance(step);
  workers.GiveBack(job.id(), job.slots().TakeFreed());
  if (const std::shared_ptr<Job> shadow = job.shadow()) workers.GiveBack(shadow->id(), shadow->slots().TakeFreed());
}

// Each elastic job may count on its least. Of the rest, fixed jobs that have run come first, then autoscaled ones,
// then new fixed ones. Reactive jobs share what is left.
void OfferSlots(Step& step, WorkerPool& workers, JobQueue jobs) {
  const auto jobs_of = [&](Mode mode) {
    return jobs | std::views::filter([mode](const std::shared_ptr<Job>& job) {
             return job->slots().claimed() > 0 && job->config().scaling.mode == mode;
           });
  };
  uint64_t left = workers.total_slots();
  const auto take = [&](uint64_t slots) { left -= std::min(left, slots); };
  const auto serve_fixed = [&](bool has_run) {
    for (const std::shared_ptr<Job>& job : jobs_of(Mode::kFixed)) {
      const SlotClaim& slots = job->slots();
      const bool can_run = !slots.placement().empty() || slots.claimed() <= left;
      if (HasRun(*job) == has_run && can_run) take(slots.claimed());
    }
  };
  const auto offer = [&](Job& job, uint64_t share) {
    const ScalingConfig& scaling = job.config().scaling;
    const auto available = static_cast<uint32_t>(std::min<uint64_t>(scaling.least + share, scaling.most));
    job.slots().Offer(step.now, available);
    take(std::min(available, job.config().parallelism) - scaling.least);
    AdvanceJob(step, workers, job);
  };

  for (const Mode mode : {Mode::kAutoscaled, Mode::kReactive}) {
    for (const std::shared_ptr<Job>& job : jobs_of(mode)) take(job->config().scaling.least);
  }
  serve_fixed(/*has_run=*/true);
  for (const std::shared_ptr<Job>& job : jobs_of(Mode::kAutoscaled)) offer(*job, left);
  serve_fixed(/*has_run=*/false);
  // A job that is advanced may change what its shadow claims.
  std::vector<std::shared_ptr<Job>> reactive;
  std::ranges::copy(jobs_of(Mode::kReactive), std::back_inserter(reactive));
  for (uint64_t sharers = reactive.size(); const std::shared_ptr<Job>& job : reactive) {
    if (job->slots().claimed() > 0) offer(*job, (left + sharers - 1) / sharers);
    --sharers;
  }
}

// A job that does not fit holds up none behind it. A restarting job asks for slots in the step in
// which it gave them up, and goes first, so that no waiting job takes them.
void GrantSlots(Step& step, WorkerPool& workers, JobQueue jobs) {
  uint64_t unpromised = UnpromisedSlots(workers, jobs);
  for (const bool restarting : {true, false}) {
    for (const std::shared_ptr<Job>& job : jobs) {
      SlotClaim& slots = job->slots();
      if (slots.wanted() == 0 || HasRun(*job) != restarting) continue;
      if (slots.wanted() > (restarting ? workers.free_slots() : unpromised)) continue;
      slots.Grant(workers.Take(job->id(), slots.wanted(), slots.previous_placement()));
      AdvanceJob(step, workers, *job);
      unpromised = UnpromisedSlots(workers, jobs);
    }
  }
  for (const std::shared_ptr<Job>& job : jobs) {
    if (job->slots().wanted() > 0) job->slots().OnTooFew(step, unpromised);
  }
}

}  // namespace

void Schedule(Step& step, WorkerPool& workers, JobQueue jobs) {
  for (const std::shared_ptr<Job>& job : jobs) AdvanceJob(step, workers, *job);
  OfferSlots(step, workers, jobs);
  GrantSlots(step, workers, jobs);
}

Status CheckSlotsFor(const Job& job, const JobConfig& config, const WorkerPool& workers, JobQueue jobs) {
  const uint32_t needed = config.scaling.mode == Mode::kFixed ? config.parallelism : config.scaling.least;
  const size_t held = job.slots().placement().size();
  const uint64_t free = UnpromisedSlots(workers, jobs);
  if (needed <= job.slots().claimed() || needed <= held + free) return OkStatus();
  return FailedPrecondition("job {} would need {} slots, but it has {} and {} more {} free: start more workers first",
                            job.id(), needed, held, free, free == 1 ? "is" : "are");
}

Status CheckSlotForBackfill(const Job& job, const WorkerPool& workers, JobQueue jobs) {
  const auto would_give_one_up = [](const std::shared_ptr<Job>& other) {
    const ScalingConfig& scaling = other->config().scaling;
    return scaling.mode == Mode::kReactive && other->slots().placement().size() > scaling.least;
  };
  if (UnpromisedSlots(workers, jobs) > job.slots().wanted() || std::ranges::any_of(jobs, would_give_one_up))
    return OkStatus();
  return FailedPrecondition("a backfill runs beside job {}, and no slot is free for it: start another worker first",
                            job.id());
}

}  // namespace weir
