// What becomes of a job's state when the job is edited.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "weir/v1/job_graph.pb.h"
#include "weir/v1/migration.pb.h"

namespace weir {

struct StateChange {
  enum class Kind : uint8_t { kKept, kMigrated, kNew, kDropped };

  Kind kind = Kind::kKept;
  // Empty for kNew, and for kDropped. The two may differ, and a uid that both jobs have may be dropped and new.
  std::string old_uid;
  std::string new_uid;
  // The operator's name, for people.
  std::string name;
  // Why, in a sentence or a few. Empty if there is nothing to say.
  std::string detail;
  // Whether results may be wrong or incomplete from here on, so that the user must allow it.
  bool loses_state = false;
  // Whether the new job's sink must have SinkSpec.drops_unknown_retractions.
  bool guards_sink = false;
  // If present, it must be appended to the `migrations` of each SubtaskState of the operator.
  std::optional<v1::StateMigration> migration;
};

// "kept", "migrated", "new" or "dropped".
std::string_view KindName(StateChange::Kind kind);

// One change for each source, sink and operator with state: those of `after` in its order, and then what is dropped of
// `before`. Operators are matched by what their state means, whatever their uids. It does no I/O.
// FailedPrecondition if a match is ambiguous.
StatusOr<std::vector<StateChange>> CompareState(const v1::JobGraph& before, const v1::JobGraph& after);

// Whether the two would give the same results from the same tables. Options do not count.
bool ComputesTheSame(const v1::JobGraph& before, v1::JobGraph after);

}  // namespace weir
