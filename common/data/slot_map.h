#pragma once

#include <cstdint>
#include <vector>

#include "weir/v1/job_graph.pb.h"

namespace weir {

// Which of a job's slots runs each task of a pipeline. The coordinator and the workers each work it out.
//
// A vertex with a subtask for each slot has subtask i in slot i. The others take the slots in turn, and so the workers,
// as neighbouring slots are on different ones. One with a forward input stays with its sender. Immutable.
class SlotMap {
 public:
  // `graph` is that of the pipeline with this number. REQUIRES: there is a slot.
  SlotMap(const v1::JobGraph& graph, uint32_t pipeline, uint32_t slots);

  [[nodiscard]] uint32_t subtasks(uint32_t vertex) const { return vertices_[vertex].subtasks; }
  [[nodiscard]] int SlotOf(uint32_t vertex, uint32_t subtask) const {
    return static_cast<int>((vertices_[vertex].first_slot + subtask) % slots_);
  }
  [[nodiscard]] bool HasTask(uint32_t vertex, uint32_t subtask) const {
    return vertex < vertices_.size() && subtask < subtasks(vertex);
  }

 private:
  struct Place {
    uint32_t subtasks = 0;
    uint32_t first_slot = 0;
  };

  uint32_t slots_;
  std::vector<Place> vertices_;
};

}  // namespace weir
