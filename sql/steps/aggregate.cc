// Groups and windows.
#include <algorithm>
#include <array>

#include "sql/steps/toolkit.h"

namespace weir::sql::step {
namespace {

ColumnIds ColumnsOf(const Window& window) { return {window.start, window.end, window.last_instant}; }

void AddWindowRoles(const Window& window, TimeRoles& roles) {
  roles[window.start] = {TimeRole::Part::kWindowStart, window.processing_time, window.local_zone};
  roles[window.end] = {TimeRole::Part::kWindowEnd, window.processing_time, window.local_zone};
  roles[window.last_instant] = {TimeRole::Part::kWindowTime, window.processing_time, window.local_zone};
}

std::string WindowText(const Window& window) {
  constexpr std::array<std::string_view, 5> kNames = {"TUMBLE", "HOP", "CUMULATE", "SESSION", "window"};
  std::string text(kNames[static_cast<size_t>(window.kind)]);
  if (window.size != 0) text += " " + DurationText(window.size);
  if (window.slide != 0) text += " every " + DurationText(window.slide);
  if (window.offset != 0) text += " offset " + DurationText(window.offset);
  return text + (window.processing_time ? " in processing time " : " ");
}

}  // namespace

ColumnIds Aggregate::Outputs(const Node& /*node*/) const {
  return Concatenate({keys, IdsOf(calls), window ? ColumnsOf(*window) : ColumnIds()});
}

ColumnSet Aggregate::Reads() const { return ColumnsIn(keys, calls, window); }

bool Aggregate::NeedsWatermark() const { return window && !window->processing_time; }

bool Aggregate::HeedsArrivalOrder() const {
  constexpr std::array<std::string_view, 6> kCommutative = {"COUNT", "SUM", "$SUM0", "AVG", "MIN", "MAX"};
  return std::ranges::any_of(
      calls, [&](const AggregateCall& call) { return std::ranges::count(kCommutative, call.function) == 0; });
}

void Aggregate::Derive(const Node& /*node*/, Traits& out) const {
  out.time_roles.clear();
  out.unique_keys = {SetOf(keys)};
  if (window) {
    out.updating = false;
    out.unique_keys[0].insert({window->start, window->end});
    AddWindowRoles(*window, out.time_roles);
  } else if (!calls.empty()) {
    out.updating = true;
  }
}

void Aggregate::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  const auto fill = [&](auto& spec) {
    writer.input.Write(keys, spec.mutable_keys());
    for (const AggregateCall& call : calls) writer.Write(call, *spec.add_calls());
  };
  if (window) {
    fill(*op.mutable_window_aggregate());
    return writer.input.Write(*window, *op.mutable_window_aggregate()->mutable_window());
  }
  fill(*op.mutable_group_aggregate());
  op.mutable_group_aggregate()->set_emit_when_empty(emit_when_empty);
}

Description Aggregate::Describe(const Node& /*node*/, const Wording& words) const {
  const std::string details = Clause("compute", words.Calls(calls));
  if (!window) return {"GroupAggregate", words.By(keys), details, "a summary of each group"};
  return {"WindowAggregate", WindowText(*window) + words.By(keys), details, "a summary of each group and window",
          kUntilClose};
}

ColumnIds WindowAssign::Outputs(const Node& node) const {
  return Concatenate({node.inputs[0]->outputs, ColumnsOf(window)});
}

ColumnSet WindowAssign::Reads() const { return ColumnsIn(keys, window); }

std::optional<ColumnIds> WindowAssign::ShuffleKeys(const Node& /*node*/, size_t /*input*/) const {
  return window.kind == Window::Kind::kSession ? std::optional(keys) : std::nullopt;
}

bool WindowAssign::NeedsWatermark() const { return !window.processing_time; }

void WindowAssign::Derive(const Node& node, Traits& out) const {
  const bool waits = window.kind == Window::Kind::kSession;
  out.time_roles = KeptRoles(node.input_traits(), waits ? Keep::kProcessingTime : Keep::kAttributes);
  AddWindowRoles(window, out.time_roles);
  if (waits) out.updating = false;
  if (window.kind != Window::Kind::kTumble) out.unique_keys.clear();
}

void WindowAssign::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  writer.input.Write(window, *op.mutable_window_assign()->mutable_window());
  writer.input.Write(keys, op.mutable_window_assign()->mutable_keys());
}

Description WindowAssign::Describe(const Node& /*node*/, const Wording& words) const {
  const bool waits = window.kind == Window::Kind::kSession;
  return {"WindowAssign", WindowText(window) + words.By(keys), "", waits ? "the rows of open sessions" : "",
          kUntilClose};
}

}  // namespace weir::sql::step
