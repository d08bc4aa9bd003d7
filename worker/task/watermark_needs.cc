#include "worker/task/watermark_needs.h"

#include <algorithm>
#include <numeric>

#include "common/data/edges.h"

namespace weir {
namespace {

constexpr WatermarkNeed kForLateRows = {.step = 1};

WatermarkNeed Both(WatermarkNeed a, WatermarkNeed b) {
  return {std::gcd(a.step, b.step), a.for_all_rows || b.for_all_rows};
}

bool ReadsWatermark(const v1::Expression& expression) {
  return std::ranges::any_of(expression.nodes(), [](const v1::Expression::Node& node) {
    return node.call().function() == "CURRENT_WATERMARK";
  });
}

// An attached window has been counted where it was assigned.
WatermarkNeed NeedOfWindow(const v1::Window& window) {
  // Time zones differ from UTC by whole minutes.
  constexpr Millis kMinute = 60'000;
  if (window.processing_time() || window.kind() == v1::Window::ATTACHED) return {};
  if (window.kind() == v1::Window::SESSION) return kForLateRows;
  const Millis step = std::gcd(std::gcd(window.size_ms(), window.slide_ms()), window.offset_ms());
  return {window.local_zone() ? std::gcd(step, kMinute) : step};
}

// Of the operator itself.
WatermarkNeed NeedOf(const v1::Operator& op) {
  // A late row is kept with the watermark that it met.
  if (!op.set_aside_path().empty() && !op.has_sink()) return kForLateRows;
  switch (op.spec_case()) {
    case v1::Operator::kCalc: {
      const bool reads =
          ReadsWatermark(op.calc().filter()) || std::ranges::any_of(op.calc().projections(), ReadsWatermark);
      return {reads ? 1 : 0, reads};
    }
    case v1::Operator::kWindowAssign: return NeedOfWindow(op.window_assign().window());
    case v1::Operator::kWindowAggregate: return NeedOfWindow(op.window_aggregate().window());
    case v1::Operator::kDeduplicate:
      return op.deduplicate().has_time_column() && !op.deduplicate().keep_last() ? kForLateRows : WatermarkNeed{};
    case v1::Operator::kIntervalJoin:
    case v1::Operator::kTemporalJoin:
    case v1::Operator::kSort:
    case v1::Operator::kOver:
    case v1::Operator::kMatch:
    case v1::Operator::kUser: return kForLateRows;
    default: return {};
  }
}

// Null unless there is exactly one.
const v1::Edge* OnlyMainInput(const v1::Operator& op) { return MainInputs(op).size() == 1 ? &op.inputs(0) : nullptr; }

}  // namespace

Millis WatermarkNeed::NextAfter(Millis known) const {
  const Millis after = SaturatingAdd(known, 1);
  return SaturatingAdd(after, step - 1 - FloorMod(after, step));
}

WatermarkNeeds::WatermarkNeeds(const v1::JobGraph& graph)
    : graph_(graph), inputs_(graph.operators_size()), outputs_(graph.operators_size()) {
  for (int index = graph.operators_size(); index-- > 0;) {
    const v1::Operator& op = graph.operators(index);
    WatermarkNeed own = NeedOf(op);
    // A change may take back a row of any age.
    const bool has_windows = op.has_window_assign() || op.has_window_aggregate();
    own.for_all_rows |= has_windows && own.step != 0 && op.inputs(0).updating();
    // A window's result is never late.
    inputs_[index] = op.has_window_aggregate() ? own : Both(own, outputs_[index]);
    for (const v1::Edge& edge : MainInputs(op)) outputs_[edge.from()] = Both(outputs_[edge.from()], inputs_[index]);
  }
  for (const v1::Operator& op : graph.operators()) {
    const v1::Edge* const edge = OnlyMainInput(op);
    Awaited awaited = op.has_source() ? Awaited::kFirstWord : Awaited::kNothing;
    // These two pass on no late row, and the subtasks of a pattern hold their watermarks back each for itself.
    if (edge != nullptr && !op.has_window_aggregate() && !op.has_match()) awaited = senders_[edge->from()];
    if (edge != nullptr && awaited != Awaited::kNothing && edge->partitioning() != v1::Edge::FORWARD)
      awaited = Awaited::kSameWatermark;
    if (op.user().owns_watermarks() && awaited == Awaited::kSameWatermark) awaited = Awaited::kNothing;
    senders_.push_back(awaited);
  }
}

// Which of two inputs is ahead is left to chance, as one of them may have nothing to say for long.
Awaited WatermarkNeeds::AwaitedOn(uint32_t op, int input) const {
  const v1::Operator& receiver = graph_.operators(static_cast<int>(op));
  const bool heeds = inputs_[op].step != 0 || receiver.has_window_aggregate() || receiver.rank().has_window();
  if (!heeds || OnlyMainInput(receiver) == nullptr) return Awaited::kNothing;
  return input == 0 ? senders_[receiver.inputs(0).from()] : Awaited::kFirstVersion;
}

}  // namespace weir
