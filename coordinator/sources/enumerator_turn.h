// What the coordinator's state machines ask their shell to do with enumerators.
#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>

#include "common/connector/enumerator.h"
#include "weir/v1/worker.pb.h"

namespace weir {

// A source in one attempt of its pipeline.
struct SourceId {
  v1::Attempt attempt;
  // An index into the operators of the pipeline's graph.
  uint32_t op = 0;
};

// Polls the enumerator. Cluster::OnEnumerated must be told the result, unless `stop` has been requested by then.
struct EnumeratorTurn {
  SourceId source;
  std::shared_ptr<Enumerator> enumerator;
  News news;
  // Stops with the attempt.
  std::stop_token stop;
};

// Destroys the enumerator, which may wait for its connections to close.
struct RetireEnumerator {
  SourceId source;
  std::shared_ptr<Enumerator> enumerator;
};

}  // namespace weir
