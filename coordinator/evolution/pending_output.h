// What becomes of the output that a checkpoint holds, when another job takes that over.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/status.h"
#include "weir/v1/checkpoint.pb.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

// Leaves of the operator's items what still counts once they are committed.
Status ForgetOutput(const v1::Operator& op, v1::SubtaskState& state);

// A sink that goes on writing to the same place commits its own pending output, with its new options, such as a
// corrected address. Any other becomes LeftOutput, which is committed as its writer would have done it.
class OutputHandover {
 public:
  // If all output is `committed`, none is pending. If the edit `may_lose` state, so it may what cannot be handed over.
  OutputHandover(bool committed, bool may_lose) : committed_(committed), may_lose_(may_lose) {}

  // Leaves in a state of `old` the items that are for its `heir`, which may be null.
  Status Take(const v1::Operator& old, const v1::Operator* heir, v1::SubtaskState& state);
  // Gives the rest to the operators of `graph`, whose checkpoint that is.
  Status Finish(const v1::JobGraph& graph, v1::CheckpointMetadata& checkpoint) const;

 private:
  Status TakeOwn(const v1::Operator& old, const v1::Operator* heir, v1::SubtaskState& state);
  void Leave(const std::string& uid, const v1::Table& table, std::string item);

  const bool committed_;
  const bool may_lose_;
  std::vector<v1::LeftOutput> left_;
  // The job in whose name the output is still to be published, if that is another.
  std::optional<v1::Predecessor> predecessor_;
};

}  // namespace weir
