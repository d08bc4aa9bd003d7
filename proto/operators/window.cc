// Operators that put rows into windows.
#include "proto/operators/traits.h"

namespace weir {

OperatorTraits WindowAssignTraits(const v1::Operator& op) {
  const v1::WindowAssignSpec& spec = op.window_assign();
  const Facet window = Facet("window").Window(spec.window());
  return {.retention = spec.window().kind() == v1::Window::SESSION ? Retention::kTime : Retention::kNoState,
          .keys = spec.keys(),
          .facets = {KeysFacet(spec.keys()), window},
          .output = {.first = OutputTraits::First::kInput, .rest_depends_on = window, .keeps_origin = true},
          .time = {.assigns = &spec.window(), .waits = true},
          .edit = {.goes_by = ClockIf(spec.window().processing_time())}};
}

OperatorTraits WindowAggregateTraits(const v1::Operator& op) {
  const v1::WindowAggregateSpec& spec = op.window_aggregate();
  // Rows wait until it is known which session they belong to.
  const bool holds_rows = spec.window().kind() == v1::Window::SESSION && !spec.window().processing_time();
  return {.retention = Retention::kTime,
          .inputs = {{holds_rows ? RowUse::kResults : RowUse::kNone}},
          .keys = spec.keys(),
          .facets = {KeysFacet(spec.keys()), Facet("window").Window(spec.window())},
          .calls = &spec.calls(),
          .output = {.copies = spec.keys()},
          .time = {.assigns = &spec.window(), .waits = true, .closes_windows = true, .emits_none_late = true},
          .edit = {.goes_by = ClockIf(spec.window().processing_time())}};
}

}  // namespace weir
