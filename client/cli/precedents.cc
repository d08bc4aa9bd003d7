#include "client/cli/precedents.h"

#include <map>

#include "common/base/options/option_list.h"
#include "common/storage/file_system.h"

namespace weir {

StatusOr<Precedent> FindPrecedent(const std::string& job_id, const Options& options, CoordinatorClient& client) {
  v1::PrecedentRequest request;
  request.set_job_id(job_id);
  if (const std::string path = options.Text(opt::kSavepointPath); !path.empty())
    request.set_savepoint(AbsolutePath(path));
  if (job_id.empty() && request.savepoint().empty()) return Precedent();
  WEIR_ASSIGN_OR_RETURN(const v1::Precedent found, client.GetPrecedent(request));
  return Precedent{.time_zone = found.time_zone() == LocalZoneName() ? "" : found.time_zone(),
                   .unordered_tables = {found.unordered_tables().begin(), found.unordered_tables().end()},
                   .updates_results = found.updates_results(),
                   .keeps_distinct_whole = found.keeps_distinct_whole()};
}

Status FollowPrecedents(LoadedScript& script, const std::function<std::string(size_t)>& job_id,
                        CoordinatorClient& client, Console& console) {
  std::map<size_t, Precedent> precedents;
  for (size_t step = 0; step < script.steps.size(); ++step) {
    if (!HasJob(script.steps[step])) continue;
    WEIR_ASSIGN_OR_RETURN(Precedent found, FindPrecedent(job_id(step), script.steps[step].options, client));
    if (!found.time_zone.empty() || !found.unordered_tables.empty() || found.updates_results ||
        found.keeps_distinct_whole)
      precedents[step] = std::move(found);
  }
  if (precedents.empty() ||
      PlanAgain(script, [&](size_t step, const Options& /*options*/) { return precedents[step]; }, console)) {
    return OkStatus();
  }
  return InvalidArgument("the script cannot be planned as the job was whose state it takes over");
}

}  // namespace weir
