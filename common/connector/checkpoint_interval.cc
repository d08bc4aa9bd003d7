#include "common/connector/checkpoint_interval.h"

#include <algorithm>

#include "common/base/options/option_list.h"
#include "common/connector/connector.h"
#include "common/connector/sink.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

Millis CheckpointIntervalOf(const v1::JobGraph& graph, const Options& options) {
  Millis interval = options.Integer(opt::kCheckpointInterval);
  if (options.Has(opt::kCheckpointInterval)) return interval;
  for (const v1::Operator& op : graph.operators()) {
    if (!op.has_sink() || op.inputs().empty()) continue;
    // A sink that cannot be made is reported by the task that opens it.
    const StatusOr<TableSpec> table = TableFromProto(op.sink().table());
    const std::unique_ptr<Sink> sink = table.ok() ? MakeSink(*table).value_or(nullptr) : nullptr;
    const Millis wanted = sink ? sink->guarantee(op.inputs(0).updating()).checkpoint_interval : 0;
    if (wanted != 0) interval = std::min(interval, wanted);
  }
  return interval;
}

}  // namespace weir
