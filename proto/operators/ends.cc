// Where rows enter and leave a job. coordinator/evolution asks their connectors what an edit does to them.
#include "proto/operators/traits.h"

namespace weir {

OperatorTraits ScanTraits(const v1::Operator& op) {
  const v1::SourceSpec& spec = op.source();
  const bool is_looked_up = spec.lookup() != v1::SourceSpec::NONE;
  return {.retention = Retention::kInput,
          // What it reads counts as its input.
          .inputs = {{RowUse::kNone}},
          .facets = {Facet("table").Constant(spec.table().name()), Facet("use").Constant(is_looked_up)},
          .output = {.first = OutputTraits::First::kProjections, .projections = {&spec.projections()}},
          .time = kTimeless,
          .edit = {.holds_data = !is_looked_up}};
}

OperatorTraits ValuesTraits(const v1::Operator& op) {
  return {.retention = Retention::kInput, .facets = {Facet("rows").Constant(op.values().batch())}, .time = kTimeless};
}

OperatorTraits SinkTraits(const v1::Operator& op) {
  return {.retention = Retention::kOwnRules,
          .inputs = {{RowUse::kNone}},
          .facets = {Facet("table").Constant(op.sink().table().name())},
          .output = {.first = OutputTraits::First::kInput},
          .time = kTimeless,
          .edit = {.holds_data = false, .passes_on_retractions = true}};
}

OperatorTraits CorrectionsTraits(const v1::Operator& op) {
  return {.retention = Retention::kOwnRules, .inputs = {}, .keys = op.corrections().keys(), .time = kTimeless};
}

OperatorTraits CollectTraits(const v1::Operator& /*op*/) {
  return {.retention = Retention::kNoState, .output = {.first = OutputTraits::First::kInput}, .time = kTimeless};
}

}  // namespace weir
