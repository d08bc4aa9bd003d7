#include "worker/task/watermark_needs.h"

#include <numeric>

#include "common/data/edges.h"
#include "common/data/vertices.h"
#include "proto/operators/traits.h"

namespace weir {
namespace {

constexpr WatermarkNeed kForLateRows = {.step = 1};

WatermarkNeed Both(WatermarkNeed a, WatermarkNeed b) {
  return {std::gcd(a.step, b.step), a.for_all_rows || b.for_all_rows};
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
WatermarkNeed NeedOf(const v1::Operator& op, const TimeTraits& time) {
  // A late row is kept with the watermark that it met.
  const bool keeps_late_rows = !LateRowsPathOf(op).empty();
  if (time.assigns != nullptr) {
    const Millis step = (keeps_late_rows ? kForLateRows : NeedOfWindow(*time.assigns)).step;
    // A change may take back a row of any age.
    return {step, step != 0 && TakesRetractions(op)};
  }
  if (time.heeds == TimeTraits::Heeds::kAllRows) return {.step = 1, .for_all_rows = true};
  return keeps_late_rows || time.heeds == TimeTraits::Heeds::kLateRows ? kForLateRows : WatermarkNeed();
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
    const TimeTraits time = TraitsOf(op).time;
    inputs_[index] = time.emits_none_late ? NeedOf(op, time) : Both(NeedOf(op, time), outputs_[index]);
    for (const v1::Edge& edge : MainInputs(op)) outputs_[edge.from()] = Both(outputs_[edge.from()], inputs_[index]);
  }
  for (const v1::Operator& op : graph.operators()) {
    const v1::Edge* const edge = OnlyMainInput(op);
    Awaited awaited = op.has_source() ? Awaited::kFirstWord : Awaited::kNothing;
    const TimeTraits time = TraitsOf(op).time;
    if (edge != nullptr && !time.emits_none_late && !time.holds_back) awaited = senders_[edge->from()];
    if (edge != nullptr && awaited != Awaited::kNothing && edge->partitioning() != v1::Edge::FORWARD)
      awaited = Awaited::kSameWatermark;
    if (time.owns_watermarks && awaited == Awaited::kSameWatermark) awaited = Awaited::kNothing;
    senders_.push_back(awaited);
  }
}

// Which of two inputs is ahead is left to chance, as one of them may have nothing to say for long.
Awaited WatermarkNeeds::AwaitedOn(uint32_t op, int input) const {
  const v1::Operator& receiver = graph_.operators(static_cast<int>(op));
  const bool heeds = inputs_[op].step != 0 || TraitsOf(receiver).time.closes_windows;
  if (!heeds || OnlyMainInput(receiver) == nullptr) return Awaited::kNothing;
  return input == 0 ? senders_[receiver.inputs(0).from()] : Awaited::kFirstVersion;
}

}  // namespace weir
