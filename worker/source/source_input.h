#pragma once

#include <cstdint>
#include <memory>

#include "worker/source/source_alignment.h"
#include "worker/task/task_input.h"
#include "worker/task/watermark_needs.h"

namespace weir {

// Reads the splits of one source subtask, and derives its watermark from theirs.
// `crash_after_rows` is that of `drill.crash-after-rows`, or 0.
StatusOr<std::unique_ptr<TaskInput>> MakeSourceInput(Stage& head,
                                                     const google::protobuf::RepeatedPtrField<v1::Split>& splits,
                                                     WatermarkNeed need, AlignmentGroup::Member& alignment,
                                                     uint64_t crash_after_rows);

}  // namespace weir
