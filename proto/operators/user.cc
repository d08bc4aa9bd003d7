// An operator of a user's library.
#include "proto/operators/traits.h"

namespace weir {

OperatorTraits UserTraits(const v1::Operator& op) {
  const v1::UserSpec& spec = op.user();
  const ColumnList keys = spec.inputs().empty() ? ColumnList() : spec.inputs(0).keys();
  return {.retention = Retention::kOwnRules,
          .inputs = {},
          .keys = keys,
          .facets = {Facet("uid").Constant(op.uid())},
          .output = {.rest = OutputTraits::Rest::kByNameAlone, .keeps_origin = op.inputs_size() == 1 && keys.empty()},
          .time = {.owns_watermarks = spec.owns_watermarks()},
          .edit = {.holds_data = !keys.empty() || spec.keeps_state(),
                   .migrates_itself = true,
                   .goes_by = "code of its own, which may read the clock"}};
}

}  // namespace weir
