#include "sql/optimize/window_strategy.h"

#include <algorithm>
#include <utility>
#include <variant>

namespace weir::sql {
namespace {

using Part = TimeRole::Part;

// The rows before they were given their windows.
struct Unassigned {
  NodePtr node;
  Window window;
  // The PARTITION BY of a session.
  ColumnIds keys;
};

// Rebuilds the steps from `node` down to a WindowAssign without it, so that they emit `needed` and the
// time. Nothing if they use the window's bounds for anything else than to pass on `start` and `end`.
std::optional<Unassigned> Unassign(const NodePtr& node, const ColumnSet& needed, ColumnId start, ColumnId end,
                                   ColumnTable& columns) {
  if (const auto* assign = node->As<step::WindowAssign>()) {
    const Window& window = assign->window;
    const bool fits = window.start == start && window.end == end && !Overlap(needed, {start, end, window.last_instant});
    return fits ? std::optional(Unassigned{node->inputs[0], window, assign->keys}) : std::nullopt;
  }
  ColumnSet below;
  Step step = node->step;
  auto* calc = std::get_if<step::Calc>(&step);
  if (calc != nullptr) {
    // Having their roles, both are plain columns here.
    start = std::ranges::find(calc->items, start, &Assignment::id)->expr->column;
    end = std::ranges::find(calc->items, end, &Assignment::id)->expr->column;
    std::erase_if(calc->items, [&](const Assignment& item) { return !needed.contains(item.id); });
  } else if (const auto* expand = node->As<step::Expand>()) {
    below = needed;
    for (const ColumnId id : expand->ids) below.erase(id);
  } else {
    return std::nullopt;
  }
  below.merge(ColumnsRead(step));
  std::optional<Unassigned> input = Unassign(node->inputs[0], below, start, end, columns);
  if (!input) return std::nullopt;
  // Rows that are filtered out afterwards still shape their sessions.
  if (input->window.kind == Window::Kind::kSession && (calc == nullptr || !calc->filters.empty())) return std::nullopt;
  for (ColumnId& key : input->keys) {
    const auto copy = std::ranges::find_if(
        calc->items, [&](const Assignment& item) { return IsColumn(*item.expr) && item.expr->column == key; });
    if (copy == calc->items.end()) return std::nullopt;
    key = copy->id;
  }
  if (calc != nullptr && !input->window.processing_time) {
    calc->items.push_back({columns.Copy(input->window.time), columns.Ref(input->window.time)});
    input->window.time = calc->items.back().id;
  }
  input->node = MakeNode(std::move(step), {input->node}, node->origin);
  return input;
}

}  // namespace

std::optional<Window> TakeWindowKeys(ColumnIds& keys, const Traits& input, ColumnTable& columns) {
  const auto find = [&](Part part) -> std::optional<ColumnId> {
    const auto key = std::ranges::find_if(
        keys, [&](ColumnId id) { return input.time_roles.contains(id) && input.time_roles.at(id).part == part; });
    return key == keys.end() ? std::nullopt : std::optional(*key);
  };
  const std::optional<ColumnId> start = find(Part::kWindowStart);
  const std::optional<ColumnId> end = find(Part::kWindowEnd);
  if (!start || !end) return std::nullopt;
  const TimeRole role = input.time_roles.at(*end);
  const ColumnId time =
      find(Part::kWindowTime)
          .value_or(columns.Add("window_time", role.local_zone ? Type::TimestampLtz(3) : Type::Timestamp(3)));
  std::erase_if(keys, [&](ColumnId id) { return id == start || id == end || id == time; });
  return Window{.start = *start,
                .end = *end,
                .last_instant = time,
                .local_zone = role.local_zone,
                .processing_time = role.processing};
}

NodePtr ChooseAggregate(step::Aggregate aggregate, NodePtr input, const Origin& origin, PlanContext& context) {
  aggregate.emit_when_empty = context.batch_mode && aggregate.keys.empty();
  step::Aggregate windowed = aggregate;
  std::optional<Window> window = TakeWindowKeys(windowed.keys, input->traits, context.columns);
  if (!window) return MakeNode(std::move(aggregate), {std::move(input)}, origin);
  const std::optional<Unassigned> plain =
      Unassign(input, ColumnsRead(windowed), window->start, window->end, context.columns);
  if (plain && (plain->window.kind != Window::Kind::kSession || SetOf(plain->keys) == SetOf(windowed.keys))) {
    windowed.window = plain->window;
    windowed.window->start = window->start;
    windowed.window->end = window->end;
    windowed.window->last_instant = window->last_instant;
    return MakeNode(std::move(windowed), {plain->node}, origin);
  }
  // Nothing tells when all rows of such a window have come, so its result updates.
  if (window->processing_time) return MakeNode(std::move(aggregate), {std::move(input)}, origin);
  windowed.window = window;
  return MakeNode(std::move(windowed), {std::move(input)}, origin);
}

}  // namespace weir::sql
