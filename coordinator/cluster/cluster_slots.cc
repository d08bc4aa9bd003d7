// The part of Cluster that shares out the workers' slots.
#include <algorithm>
#include <ranges>

#include "coordinator/cluster/cluster.h"

namespace weir {
namespace {

using Mode = ScalingConfig::Mode;

// The slots that a running job is going to take beyond its own, once it has paused.
uint64_t GrowthOf(const Job& job) {
  const size_t held = job.placement().size();
  return held != 0 && job.target_slots() > held ? job.target_slots() - held : 0;
}

}  // namespace

void Cluster::AdvanceJob(Step& step, Job& job) {
  job.Advance(step);
  workers_.GiveBack(job.id(), job.TakeFreedSlots());
}

uint64_t Cluster::UnpromisedSlots() const {
  uint64_t free = workers_.free_slots();
  for (const std::shared_ptr<Job>& job : jobs_) free -= std::min(free, GrowthOf(*job));
  return free;
}

// A job that stopped for slots which it cannot get would stand still.
Status Cluster::CheckSlotsFor(const Job& job, const JobConfig& config) const {
  const uint32_t needed = config.scaling.mode == Mode::kFixed ? config.parallelism : config.scaling.least;
  const uint64_t free = UnpromisedSlots();
  if (needed <= job.target_slots() || needed <= job.placement().size() + free) return OkStatus();
  return FailedPrecondition("job {} would need {} slots, but it has {} and {} more {} free: start more workers first",
                            job.id(), needed, job.placement().size(), free, free == 1 ? "is" : "are");
}

// Each elastic job may count on its least. Of the rest, fixed jobs that have run come first, then autoscaled ones,
// then new fixed ones. Reactive jobs share what is left.
void Cluster::OfferSlots(Step& step) {
  const auto jobs_of = [&](Mode mode) {
    return jobs_ | std::views::filter([mode](const std::shared_ptr<Job>& job) {
             return job->target_slots() > 0 && job->config().scaling.mode == mode;
           });
  };
  uint64_t left = workers_.total_slots();
  const auto take = [&](uint64_t slots) { left -= std::min(left, slots); };
  const auto serve_fixed = [&](bool has_run) {
    for (const std::shared_ptr<Job>& job : jobs_of(Mode::kFixed)) {
      if (job->previous_placement().empty() == has_run) continue;
      if (!job->placement().empty() || job->target_slots() <= left) take(job->target_slots());
    }
  };
  const auto offer = [&](Job& job, uint64_t share) {
    const ScalingConfig& scaling = job.config().scaling;
    const auto available = static_cast<uint32_t>(std::min<uint64_t>(scaling.least + share, scaling.most));
    job.OfferSlots(step, available);
    take(std::min(available, job.config().parallelism) - scaling.least);
    AdvanceJob(step, job);
  };

  for (const Mode mode : {Mode::kAutoscaled, Mode::kReactive}) {
    for (const std::shared_ptr<Job>& job : jobs_of(mode)) take(job->config().scaling.least);
  }
  serve_fixed(/*has_run=*/true);
  for (const std::shared_ptr<Job>& job : jobs_of(Mode::kAutoscaled)) offer(*job, left);
  serve_fixed(/*has_run=*/false);
  uint64_t sharers = std::ranges::distance(jobs_of(Mode::kReactive));
  for (const std::shared_ptr<Job>& job : jobs_of(Mode::kReactive)) {
    offer(*job, (left + sharers - 1) / sharers);
    --sharers;
  }
}

// A job that does not fit holds up none behind it. A restarting job asks for slots in the step in
// which it gave them up, and goes first, so that no waiting job takes them.
void Cluster::GrantSlots(Step& step) {
  uint64_t unpromised = UnpromisedSlots();
  for (const bool restarting : {true, false}) {
    for (const std::shared_ptr<Job>& job : jobs_) {
      const uint32_t wanted = job->wanted_slots();
      if (wanted == 0 || job->previous_placement().empty() == restarting) continue;
      if (wanted > (restarting ? workers_.free_slots() : unpromised)) continue;
      job->Grant(workers_.Take(job->id(), wanted, job->previous_placement()));
      AdvanceJob(step, *job);
      unpromised = UnpromisedSlots();
    }
  }
  for (const std::shared_ptr<Job>& job : jobs_) {
    if (job->wanted_slots() > 0) job->OnTooFewSlots(step, unpromised);
  }
}

}  // namespace weir
