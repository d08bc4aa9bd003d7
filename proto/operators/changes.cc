// Operators that make each retraction equal the row which it takes back.
#include "proto/operators/traits.h"

namespace weir {

OperatorTraits NormalizeTraits(const v1::Operator& op) {
  const v1::NormalizeSpec& spec = op.normalize();
  // If a row of a change log expired, its delete would be lost.
  return {.retention = spec.marked() ? Retention::kInput : Retention::kTimeToLive,
          .inputs = {{.rows = RowUse::kRetractions, .retracts_by_key = true}},
          .keys = spec.keys(),
          .facets = {KeysFacet(spec.keys())},
          .output = {.first = OutputTraits::First::kInput, .keeps_origin = true},
          .time = kTimeless,
          .edit = {.needs_earlier_rows = EditTraits::NeedsEarlierRows::kForOldState,
                   .only_mends_changes = true,
                   .orders_changes = true,
                   .variety = spec.has_version_time() ? "versions" : ""}};
}

OperatorTraits RememberTraits(const v1::Operator& op) {
  const v1::RememberSpec& spec = op.remember();
  ColumnList encoded = spec.identity();
  encoded.MergeFrom(spec.columns());
  return {.inputs = {{RowUse::kNone}},
          .keys = spec.keys(),
          .also_encoded = std::move(encoded),
          .facets = {KeysFacet(spec.keys()), Facet("columns").Columns(spec.identity()).Columns(spec.columns())},
          .output = {.first = OutputTraits::First::kInput, .keeps_origin = true},
          .time = kTimeless,
          .edit = {.needs_earlier_rows = EditTraits::NeedsEarlierRows::kAfterOrdering,
                   .passes_on_retractions = true,
                   .only_mends_changes = true}};
}

}  // namespace weir
