// OVER.
#include "proto/operators/traits.h"

namespace weir {

OperatorTraits OverTraits(const v1::Operator& op) {
  const v1::OverSpec& spec = op.over();
  Facet functions("functions");
  for (const v1::OverSpec::Call& call : spec.calls()) {
    v1::Type result = call.call().result_type();
    result.clear_not_null();
    functions.Call(call.call()).Constant(call.offset()).Constant(result.SerializeAsString());
  }
  // A frame of so many rows bounds each partition, but not their number.
  const bool is_bounded = spec.order_kind() != v1::OverSpec::GENERAL && spec.frame().has_lower() &&
                          (!spec.frame().rows() || spec.keys().empty());
  return {.advice_on_growth = is_bounded ? std::nullopt : std::optional<std::string_view>(""),
          .keys = spec.keys(),
          .also_encoded = ColumnsOfOrder(spec.order()),
          .facets = {KeysFacet(spec.keys()), Facet("order").Order(spec.order()).Constant(spec.order_kind()),
                     Facet("frame").Constant(spec.frame().SerializeAsString()), functions},
          .output = {.first = OutputTraits::First::kInput},
          .time = {.waits = spec.order_kind() == v1::OverSpec::EVENT_TIME},
          .edit = {.goes_by = ClockIf(spec.order_kind() == v1::OverSpec::PROCESSING_TIME && !spec.frame().rows() &&
                                      spec.frame().has_lower())}};
}

}  // namespace weir
