#include "common/data/slot_map.h"

#include <algorithm>

#include "common/data/vertices.h"

namespace weir {

SlotMap::SlotMap(const v1::JobGraph& graph, uint32_t pipeline, uint32_t slots)
    : slots_(slots), vertices_(graph.vertices_size()) {
  uint32_t next_slot = pipeline % slots;
  for (const v1::Operator& op : graph.operators()) {
    Place& place = vertices_[op.vertex()];
    if (place.subtasks != 0) continue;
    place.subtasks = SubtasksOf(graph.vertices(op.vertex()), slots);
    if (place.subtasks == slots) continue;
    const auto forward = std::ranges::find(op.inputs(), v1::Edge::FORWARD, &v1::Edge::partitioning);
    if (forward != op.inputs().end()) {
      place.first_slot = vertices_[graph.operators(forward->from()).vertex()].first_slot;
    } else {
      place.first_slot = next_slot;
      next_slot = (next_slot + place.subtasks) % slots;
    }
  }
}

}  // namespace weir
