// Whether overlapping windows share slices. That depends on the aggregates, so an edit of the job can change it.
#pragma once

#include "worker/operators/window/window_grid.h"

namespace weir {

inline constexpr char kWindowEndsTable[] = "window-ends";
// Empty tables. The presence of the first says that the groups are windows whatever the calls, and that of the second
// that each window keeps its own DISTINCT values.
inline constexpr char kWholeWindowsMark[] = "whole-windows";
inline constexpr char kValuesByWindowMark[] = "values-by-window";

Status AddMark(StoredTables& tables, const char* mark);

// Whether the operator's groups are slices, and not whole windows.
bool IsSliced(OperatorContext& context, const WindowGrid& grid, bool calls_can_share);
// Whether SlidingDistinct computes the calls that it can, be the groups slices or windows.
bool SlidesDistinct(OperatorContext& context, const WindowGrid& grid);

// Comes before the tables are declared. If an edit has brought calls that cannot share slices, it sums those up into
// windows. Windows cannot be cut up again, so they stay whole from then on.
Status FitSlicesToCalls(OperatorContext& context, const WindowGrid& grid);

}  // namespace weir
