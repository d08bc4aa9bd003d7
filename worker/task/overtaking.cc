#include "worker/task/overtaking.h"

#include <utility>

namespace weir {

std::vector<Barriers> BarriersOfVertices(const v1::JobGraph& graph) {
  std::vector<Barriers> barriers(graph.vertices_size(), Barriers::kOvertaking);
  for (const v1::Operator& op : graph.operators()) {
    for (const v1::Edge& edge : op.inputs()) {
      const uint32_t from = graph.operators(edge.from()).vertex();
      if (from == op.vertex()) continue;
      // All copies of a table must be equal.
      if (edge.partitioning() == v1::Edge::BROADCAST || edge.kind() == v1::Edge::VERSIONS)
        barriers[op.vertex()] = Barriers::kAligned;
      // Its rows have no key to follow. And the receivers would be at different watermarks if the senders were.
      if (edge.partitioning() == v1::Edge::FORWARD && !graph.vertices(from).singleton())
        barriers[op.vertex()] = barriers[from] = Barriers::kAligned;
    }
  }
  return barriers;
}

AlignmentTimer::AlignmentTimer(Millis timeout, std::function<void(uint64_t)> on_overdue)
    : timeout_(timeout),
      on_overdue_(std::move(on_overdue)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void AlignmentTimer::Start(uint64_t checkpoint) {
  const MutexLock lock(mutex_);
  checkpoint_ = std::max(checkpoint_, checkpoint);
  started_.notify_one();
}

void AlignmentTimer::Run(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  uint64_t timed = 0;
  const auto has_news = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return checkpoint_ != timed; };
  while (started_.wait(lock, stop, has_news)) {
    timed = checkpoint_;
    if (!started_.wait_for(lock, stop, timeout_, has_news) && !stop.stop_requested()) on_overdue_(timed);
  }
}

}  // namespace weir
