#include "worker/operators/rows/event_time_order.h"

#include <vector>

#include "worker/operators/rows/pending_rows.h"

namespace weir {
namespace {

class EventTimeOrderOperator final : public Operator {
 public:
  EventTimeOrderOperator(OperatorContext& context, uint32_t time_column, Millis tolerance, PendingRows pending,
                         std::unique_ptr<Operator> inner)
      : context_(context),
        time_column_(time_column),
        tolerance_(tolerance),
        pending_(std::move(pending)),
        inner_(std::move(inner)) {}

  Status Process(int /*input*/, const Batch& batch, Output& /*out*/) override {
    WEIR_RETURN_IF_ERROR(EventTimes(batch.column(time_column_), times_));
    const Millis earliest = SaturatingAdd(context_.watermark, 1 - tolerance_);
    on_time_.clear();
    for (uint32_t row = 0; row < batch.size; ++row) {
      if (times_[row] < earliest) {
        context_.dropped.Late(0, batch, row);
        continue;
      }
      times_[on_time_.size()] = times_[row];
      on_time_.push_back(row);
    }

    return pending_.Add(on_time_.size() == batch.size ? batch : batch.Take(on_time_), times_);
  }

  Status AdvanceTo(Millis watermark, Output& out) override {
    OutputTo inner([&](const Batch& batch) { return inner_->Process(0, batch, out); });
    WEIR_RETURN_IF_ERROR(pending_.Release(watermark, inner));
    return inner_->AdvanceTo(watermark, out);
  }

  Millis OutputWatermark(Millis input_watermark) const override { return inner_->OutputWatermark(input_watermark); }
  Millis NextWakeUp() const override { return inner_->NextWakeUp(); }
  Status WakeUp(Millis now, Output& out) override { return inner_->WakeUp(now, out); }
  Status Flush(Output& out) override { return inner_->Flush(out); }
  Status SaveState() override {
    WEIR_RETURN_IF_ERROR(pending_.Save());
    return inner_->SaveState();
  }
  Status Finish(Output& out) override { return inner_->Finish(out); }

 private:
  OperatorContext& context_;
  const uint32_t time_column_;
  const Millis tolerance_;
  PendingRows pending_;
  std::unique_ptr<Operator> inner_;
  std::vector<Millis> times_;
  std::vector<uint32_t> on_time_;
};

}  // namespace

OperatorOr InEventTimeOrder(OperatorContext& context, EventTimeOrder order, std::unique_ptr<Operator> inner) {
  WEIR_RETURN_IF_ERROR(context.CheckTimeColumn(0, order.time_column));
  WEIR_ASSIGN_OR_RETURN(PendingRows pending, PendingRows::Make(context, order.keys, std::move(order.tie_breakers)));
  return std::make_unique<EventTimeOrderOperator>(context, order.time_column, order.tolerance, std::move(pending),
                                                  std::move(inner));
}

}  // namespace weir
