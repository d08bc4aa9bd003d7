// Whether overlapping windows share slices. That depends on the aggregates, so an edit of the job can change it.
#pragma once

#include "worker/operators/aggregate/call_migration.h"
#include "worker/operators/window/window_grid.h"

namespace weir {

inline constexpr char kWindowEndsTable[] = "window-ends";

// Whether the operator's groups are slices, and not whole windows.
bool IsSliced(OperatorContext& context, const WindowGrid& grid, const AggregateCalls& calls);

// Comes before the migration of a window aggregate's calls. If the new ones cannot share slices, it sums those up into
// windows. Windows cannot be cut up again, so they stay whole from then on.
Status PrepareSlicesFor(const CallMigration& migration, OperatorContext& context);

}  // namespace weir
