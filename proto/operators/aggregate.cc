// GROUP BY, and the combiner before it.
#include "proto/operators/traits.h"

namespace weir {

OperatorTraits GroupAggregateTraits(const v1::Operator& op) {
  const v1::GroupAggregateSpec& spec = op.group_aggregate();
  return {.advice_on_growth = ", or group by a window",
          .inputs = {{RowUse::kNone}},
          .keys = spec.keys(),
          .facets = {KeysFacet(spec.keys())},
          .calls = &spec.calls(),
          .output = {.copies = spec.keys()},
          .time = kTimeless};
}

OperatorTraits CombineTraits(const v1::Operator& op) {
  const v1::CombineSpec& spec = op.combine();
  OutputTraits output = {.copies = spec.keys(), .keeps_origin = true};
  if (spec.has_window()) output.copies.Add(spec.window().time_column());
  return {.retention = Retention::kNoState,
          .keys = spec.keys(),
          .is_combiner = true,
          .output = std::move(output),
          .time = kTimeless};
}

}  // namespace weir
