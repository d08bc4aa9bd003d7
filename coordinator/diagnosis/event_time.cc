#include "coordinator/diagnosis/event_time.h"

#include "common/base/strings.h"
#include "proto/operators/traits.h"

namespace weir {
namespace {

bool Overlaps(const v1::Window& window) {
  return (window.kind() == v1::Window::HOP || window.kind() == v1::Window::CUMULATE) &&
         window.slide_ms() < window.size_ms();
}

bool CommitsByWatermark(const v1::Operator& op) {
  const auto& options = op.sink().table().options();
  const auto trigger = options.find("sink.partition-commit.trigger");
  return trigger != options.end() && EqualsIgnoreCase(trigger->second, "partition-time");
}

}  // namespace

std::vector<EventTimeRole> EventTimeRoles(const v1::JobGraph& graph) {
  std::vector<EventTimeRole> roles(graph.operators_size());
  // Whether it emits a row once for each of several windows.
  std::vector<bool> repeats(graph.operators_size());
  for (int index = 0; index < graph.operators_size(); ++index) {
    const v1::Operator& op = graph.operators(index);
    const TimeTraits time = TraitsOf(op).time;
    EventTimeRole& role = roles[index];
    role.gets_watermarks = op.source().has_watermark() || time.owns_watermarks;
    bool gets_repeats = false;
    for (const v1::Edge& edge : op.inputs()) {
      role.gets_watermarks |= roles[edge.from()].gets_watermarks;
      gets_repeats |= repeats[edge.from()];
    }
    const bool own_windows = time.assigns != nullptr && time.assigns->kind() != v1::Window::ATTACHED;
    role.waits = time.waits && (time.assigns == nullptr || !time.assigns->processing_time());
    role.matters = role.waits || time.heeds == TimeTraits::Heeds::kAllRows || op.has_user() || CommitsByWatermark(op);
    role.is_late_by_window = time.closes_windows && !own_windows && gets_repeats;
    repeats[index] = !time.closes_windows && (gets_repeats || (own_windows && Overlaps(*time.assigns)));
  }
  for (int index = graph.operators_size(); index-- > 0;) {
    for (const v1::Edge& edge : graph.operators(index).inputs()) roles[edge.from()].matters |= roles[index].matters;
  }
  return roles;
}

}  // namespace weir
