#include "worker/task/task_input.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/data/wire.h"
#include "worker/task/watermark_valve.h"

namespace weir {
namespace {

class GateInput final : public TaskInput {
 public:
  GateInput(InputGate& gate, std::vector<int> inputs) : gate_(gate), inputs_(std::move(inputs)) {
    for (size_t i = 0; i < inputs_.size(); ++i) valve_.AddChannel();
  }

  StatusOr<Progress> Step(Stage& head) override {
    WEIR_ASSIGN_OR_RETURN(const std::optional<InputGate::Arrival> arrival, gate_.Poll());
    if (!arrival) return Progress{Progress::Kind::kWaiting};
    const auto& [channel, element] = *arrival;
    switch (element.kind) {
      case Element::Kind::kRows:
        valve_.Activate(channel);
        WEIR_RETURN_IF_ERROR(head.Process(inputs_[channel], element.batch));
        return Progress{};
      case Element::Kind::kBarrier: return Progress{.kind = Progress::Kind::kBarrier, .barrier = element.barrier};
      case Element::Kind::kWatermark: valve_.Advance(channel, element.watermark); break;
      case Element::Kind::kIdle: valve_.Idle(channel); break;
      case Element::Kind::kEnd: valve_.End(channel); break;
    }
    if (valve_.ended()) return Progress{Progress::Kind::kEnded};
    WEIR_RETURN_IF_ERROR(head.AdvanceTo(valve_.watermark()));
    return Progress{valve_.idle() ? Progress::Kind::kBecameIdle : Progress::Kind::kBusy};
  }

 private:
  InputGate& gate_;
  const std::vector<int> inputs_;
  WatermarkValve valve_;
};

// Emits everything in its first step, so that a checkpoint has all the rows or none.
class ValuesInput final : public TaskInput {
 public:
  explicit ValuesInput(Batch rows) : rows_(std::move(rows)) {}

  StatusOr<Progress> Step(Stage& head) override {
    if (std::exchange(ended_, true)) return Progress{Progress::Kind::kWaiting};
    const size_t step = head.context().batch_rows;
    for (size_t first = 0; first < rows_.size && !head.was_finished(); first += step) {
      WEIR_RETURN_IF_ERROR(head.Process(0, rows_.Slice(first, std::min(step, rows_.size - first))));
    }
    return Progress{Progress::Kind::kEnded};
  }

 private:
  const Batch rows_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<TaskInput> MakeGateInput(InputGate& gate, std::vector<int> inputs) {
  return std::make_unique<GateInput>(gate, std::move(inputs));
}

StatusOr<std::unique_ptr<TaskInput>> MakeValuesInput(Stage& head) {
  WEIR_ASSIGN_OR_RETURN(Batch rows, DecodeBatch(head.context().spec.values().batch(), head.context().output_type));
  return std::make_unique<ValuesInput>(std::move(rows));
}

}  // namespace weir
