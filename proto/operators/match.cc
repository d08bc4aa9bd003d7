// MATCH_RECOGNIZE.
#include "proto/operators/traits.h"

namespace weir {

OperatorTraits MatchTraits(const v1::Operator& op) {
  const v1::MatchSpec& spec = op.match();
  // Its conditions are as filters, and its measures as projections.
  Facet pattern = Facet("pattern").Constant(spec.within_ms());
  for (v1::MatchSpec::Variable variable : spec.variables()) {
    variable.clear_condition();
    pattern.Constant(variable.SerializeAsString());
  }
  return {.retention = spec.within_ms() != 0 ? Retention::kTime : Retention::kTimeToLive,
          .advice_on_growth = ", or give the pattern a WITHIN",
          .keys = spec.keys(),
          .also_encoded = ColumnsOfOrder(spec.order()),
          .facets = {KeysFacet(spec.keys()), Facet("order").Order(spec.order()), pattern},
          .output = {.copies = spec.keys(), .rest = OutputTraits::Rest::kByName},
          .time = {.waits = !spec.order().empty(), .holds_back = true},
          .edit = {.goes_by = ClockIf(spec.order().empty() && spec.within_ms() != 0),
                   .also_computes = spec.SerializeAsString()}};
}

}  // namespace weir
