#pragma once

#include <memory>
#include <vector>

#include "common/expr/evaluator.h"
#include "worker/task/stage.h"
#include "worker/task/watermark_needs.h"

namespace weir {

// Emits a source's rows as if a watermark followed each. A batch is cut only before the rows that can tell the
// difference. For the task's thread.
class RowWatermarks {
 public:
  // `output` is the type of the rows. InvalidArgument if the source's spec does not fit it.
  static StatusOr<RowWatermarks> Make(Stage& head, const Type& output, WatermarkNeed need);

  // Raises `own`, the watermark of the rows' split. Time does not pass `others`.
  Status Emit(const Batch& batch, Millis& own, Millis others);

 private:
  RowWatermarks(Stage& head, std::unique_ptr<Evaluator> watermark, WatermarkNeed need)
      : head_(&head), watermark_(std::move(watermark)), need_(need) {}

  [[nodiscard]] bool CanTell(const Batch& batch, size_t row, Millis watermark) const;

  Stage* head_;
  std::unique_ptr<Evaluator> watermark_;
  WatermarkNeed need_;
  // Of the batch in hand.
  std::vector<Millis> times_;
};

}  // namespace weir
