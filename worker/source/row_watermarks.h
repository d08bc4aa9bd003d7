#pragma once

#include <memory>
#include <optional>
#include <string_view>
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
  // Says where the rows came from that were emitted since the last call.
  void NameOrigin(std::string_view split);
  // Adds the row that has taken time far ahead, if one has.
  void Describe(v1::OperatorMetrics& metrics) const;

 private:
  RowWatermarks(Stage& head, std::unique_ptr<Evaluator> watermark, WatermarkNeed need)
      : head_(&head), watermark_(std::move(watermark)), need_(need) {}

  [[nodiscard]] bool CanTell(const Batch& batch, size_t row, Millis watermark) const;
  void FindLeap(const Batch& batch, const Column& marks, Millis from);

  Stage* head_;
  std::unique_ptr<Evaluator> watermark_;
  WatermarkNeed need_;
  // Of the batch in hand.
  std::vector<Millis> times_;
  std::optional<v1::OperatorMetrics::Leap> leap_;
  bool leap_lacks_origin_ = false;
};

}  // namespace weir
