// Operators that take each row by itself.
#include <algorithm>

#include "proto/operators/traits.h"

namespace weir {
namespace {

using First = OutputTraits::First;

bool ReadsWatermark(const v1::Expression& expression) {
  return std::ranges::any_of(expression.nodes(), [](const v1::Expression::Node& node) {
    return node.call().function() == "CURRENT_WATERMARK";
  });
}

}  // namespace

OperatorTraits CalcTraits(const v1::Operator& op) {
  const v1::CalcSpec& spec = op.calc();
  const bool reads_watermark = ReadsWatermark(spec.filter()) || std::ranges::any_of(spec.projections(), ReadsWatermark);
  return {.retention = Retention::kNoState,
          .filter = &spec.filter(),
          .output = {.first = First::kProjections, .projections = {&spec.projections()}, .keeps_origin = true},
          .time = {.heeds = reads_watermark ? TimeTraits::Heeds::kAllRows : TimeTraits::Heeds::kNoRows}};
}

OperatorTraits ExpandTraits(const v1::Operator& op) {
  OutputTraits output = {.first = First::kProjections};
  for (const auto& variant : op.expand().variants()) output.projections.push_back(&variant.expressions());
  return {.retention = Retention::kNoState, .output = std::move(output), .time = kTimeless};
}

OperatorTraits UnionTraits(const v1::Operator& /*op*/) {
  return {.retention = Retention::kNoState, .inputs = {}, .output = {.first = First::kAnyInput}, .time = kTimeless};
}

OperatorTraits UnnestTraits(const v1::Operator& op) {
  const v1::UnnestSpec& spec = op.unnest();
  return {
      .retention = Retention::kNoState,
      .selects_by = Facet().Column(spec.column()).Constant(spec.outer()),
      .output = {.first = First::kInput, .left_out = spec.column(), .rest_depends_on = Facet().Column(spec.column())},
      .time = kTimeless};
}

}  // namespace weir
