#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "worker/source/source_alignment.h"
#include "worker/task/task_input.h"
#include "worker/task/watermark_needs.h"

namespace weir {

// What a source subtask needs of its deployment.
struct SourceSetting {
  // Later ones come through TaskInput::Obey.
  const v1::ReaderOrders& first_orders;
  // Sends to the coordinator, without waiting.
  std::function<void(v1::ReaderReport)> report;
  WatermarkNeed need;
  // It must outlive the input.
  AlignmentGroup::Member& alignment;
  // That of `drill.crash-after-rows`, or 0.
  uint64_t crash_after_rows = 0;
};

// Reads the splits that one source subtask is given, and derives its watermark from theirs.
StatusOr<std::unique_ptr<TaskInput>> MakeSourceInput(Stage& head, const SourceSetting& setting);

}  // namespace weir
