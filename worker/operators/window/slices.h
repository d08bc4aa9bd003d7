// Whether overlapping windows share slices. That depends on the aggregates, so an edit of the job can change it.
#pragma once

#include "worker/operators/window/window_grid.h"

namespace weir {

inline constexpr char kWindowEndsTable[] = "window-ends";

// Whether the operator's groups are slices, and not whole windows.
bool IsSliced(OperatorContext& context, const WindowGrid& grid, bool all_plain_folds);

// Comes before the tables are declared. If an edit has brought calls that cannot share slices, it sums those up into
// windows. Windows cannot be cut up again, so they stay whole from then on.
Status FitSlicesToCalls(OperatorContext& context);

}  // namespace weir
