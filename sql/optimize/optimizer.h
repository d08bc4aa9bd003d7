// Rewrites a bound plan into the one that runs.
#pragma once

#include "sql/logical/plan.h"

namespace weir::sql {

// `roots` are Write nodes. An error says what cannot run as it is written.
StatusOr<Nodes> Optimize(Nodes roots, PlanContext& context);

// The passes, in the order that they run. Each has a file of its name.

// Also folds constants, and makes a Top-N of a filter on a rank.
Nodes PushFilters(const Nodes& roots, PlanContext& context);
// Decides how each stateful step runs, by what is known of its inputs.
StatusOr<Nodes> ChooseStrategies(const Nodes& roots, PlanContext& context);
// Also drops the watermarks that nothing needs.
Nodes PruneColumns(const Nodes& roots, PlanContext& context);
// Only under table.optimizer.distinct-agg.split.enabled, and then columns are pruned again.
Nodes SplitDistinct(const Nodes& roots, ColumnTable& columns);
Nodes MergeCalcs(const Nodes& roots);
// Has state remember what a retraction would otherwise compute differently from its row, where that matters.
StatusOr<Nodes> SteadyRetractions(const Nodes& roots, ColumnTable& columns);
// Narrows the ROW columns of scans to the fields that are read.
Nodes PruneFields(const Nodes& roots, ColumnTable& columns);
// Tells a scan the conditions of the next step by which its connector may read less. That step still tests them.
Nodes OfferFilters(const Nodes& roots, const ColumnTable& columns);

}  // namespace weir::sql
