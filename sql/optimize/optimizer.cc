#include "sql/optimize/optimizer.h"

#include <string>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"

namespace weir::sql {

StatusOr<Nodes> Optimize(Nodes roots, PlanContext& context) {
  const std::string mode = context.options.Text(opt::kRuntimeMode);
  context.batch_mode = mode != "streaming";
  for (const NodePtr& node : InputsFirst(roots)) {
    const auto* scan = node->As<step::Scan>();
    if (scan == nullptr || scan->bounded) continue;
    if (mode == "batch")
      return SqlError(node->origin.span,
                      fmt::format("table {} never ends, so it cannot be read in batch mode", Quoted(scan->table.name)));
    context.batch_mode = false;
  }
  WEIR_ASSIGN_OR_RETURN(roots, ChooseStrategies(PushFilters(roots, context), context));
  roots = PruneColumns(roots, context);
  if (context.options.Switch(opt::kSplitDistinct)) roots = PruneColumns(SplitDistinct(roots, context.columns), context);
  WEIR_ASSIGN_OR_RETURN(roots, SteadyRetractions(MergeCalcs(roots), context.columns));
  return OfferFilters(PruneFields(roots, context.columns), context.columns);
}

}  // namespace weir::sql
