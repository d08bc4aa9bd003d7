// What a backfill rebuilds, and the graph of the job that does so. No I/O.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "common/base/status.h"
#include "coordinator/evolution/corrections.h"
#include "weir/v1/coordinator.pb.h"

namespace weir {

struct BackfillPlan {
  // The operators of the new job that are rebuilt, and those before them, under their uids. An operator with
  // CorrectionsSpec stands in for each sink that gets some, and is also fed by copies of the earlier versions.
  v1::JobGraph shadow;
  // By the uid of each of its sources that replays history, that of the one in the running job.
  std::map<std::string, std::string> replayed;
  // The new job takes these operators' state from the shadow. That includes the sources which it adds.
  std::set<std::string> rebuilt;
  // Such sources give up their say in time at the end, lest a sink get windows again that they hold open.
  std::set<std::string> idling;
  // The names of the tables that get corrections.
  std::set<std::string> corrected;
  v1::StatePlan states;
};

// How the uids of those copies begin.
inline constexpr std::string_view kEarlierVersionPrefix = "earlier-";

// The shadow's own, inside that of its job.
inline std::string BackfillDirectory(const std::string& checkpoint_dir) { return checkpoint_dir + "/backfill"; }

// Null, with no change, if there is nothing to rebuild. Otherwise it also fits `after` to its predecessor.
// InvalidArgument names what cannot be rebuilt. REQUIRES: Admit has passed `after`.
StatusOr<std::shared_ptr<const BackfillPlan>> PlanBackfill(const v1::JobGraph& before, const EarlierVersions& earlier,
                                                           const std::string& checkpoint_dir, v1::JobGraph& after);

}  // namespace weir
