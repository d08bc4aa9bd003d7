#include "coordinator/cluster/job_names.h"

#include <algorithm>
#include <vector>

#include "common/base/strings.h"

namespace weir {
namespace {

const std::string& NameOf(const Job& job) { return job.record().status().name(); }

Millis EndOf(const Job& job) { return job.ended() ? job.record().status().ended_at_ms() : kMaxTime; }

}  // namespace

StatusOr<std::shared_ptr<Job>> JobNamed(JobQueue jobs, const std::string& name) {
  std::shared_ptr<Job> latest;
  for (const std::shared_ptr<Job>& job : jobs) {
    if (NameOf(*job) != name) continue;
    if (latest && !latest->ended() && !job->ended()) {
      return InvalidArgument("the jobs {} and {} are both named {}: give an id instead", latest->id(), job->id(),
                             Quoted(name));
    }
    if (!latest || EndOf(*job) >= EndOf(*latest)) latest = job;
  }
  return latest;
}

StatusOr<std::shared_ptr<Job>> JobReferredTo(JobQueue jobs, const std::string& reference) {
  std::vector<std::shared_ptr<Job>> beginning_so;
  if (!reference.empty()) {
    for (const std::shared_ptr<Job>& job : jobs) {
      if (job->id() == reference) return job;
      if (job->id().starts_with(reference)) beginning_so.push_back(job);
    }
    WEIR_ASSIGN_OR_RETURN(std::shared_ptr<Job> named, JobNamed(jobs, reference));
    if (named) return named;
  }
  if (beginning_so.size() == 1) return beginning_so.front();
  if (beginning_so.empty())
    return NotFound("there is no job {}: `weir list` shows those that the coordinator knows", Quoted(reference));
  return NotFound("the ids of {} jobs begin with {}, such as {} and {}: give more of it", beginning_so.size(),
                  Quoted(reference), beginning_so[0]->id(), beginning_so[1]->id());
}

Status CheckNameIsFree(JobQueue jobs, const v1::SubmitRequest& request) {
  const std::string& name = request.graph().name();
  for (const std::shared_ptr<Job>& job : jobs) {
    if (job->ended() || job->id() == request.job_id() || NameOf(*job) != name) continue;
    if (!IsNamedExplicitly(job->record().request().graph())) continue;
    return absl::AlreadyExistsError(fmt::format(
        "job {} already runs under the name {}: change it with `weir apply`, or give the new job another pipeline.name",
        job->id(), Quoted(name)));
  }
  const bool is_known = std::ranges::count(jobs, request.job_id(), &Job::id) > 0;
  if (is_known || !request.has_follows()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<Job> named, JobNamed(jobs, name));
  if ((named ? named->id() : "") == request.follows()) return OkStatus();
  return absl::AlreadyExistsError(fmt::format("the name {} has meanwhile passed to another job", Quoted(name)));
}

bool HoldsName(JobQueue jobs, const Job& job) {
  return IsNamedExplicitly(job.record().request().graph()) &&
         JobNamed(jobs, NameOf(job)).value_or(nullptr).get() == &job;
}

}  // namespace weir
