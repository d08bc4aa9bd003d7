#include "worker/task/task_input.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/data/wire.h"
#include "worker/task/watermark_valve.h"

namespace weir {
namespace {

// An edge that carries versions has no say in time, and is waited for only until its first version.
class GateInput final : public TaskInput {
 public:
  GateInput(InputGate& gate, std::vector<int> inputs, const v1::Operator& head)
      : gate_(gate), inputs_(std::move(inputs)), edges_(head.inputs()) {
    for (size_t channel = 0; channel < inputs_.size(); ++channel) {
      valve_.AddChannel();
      if (!CarriesVersions(channel)) continue;
      valve_.End(channel);
      awaits_version_ = true;
    }
  }

  StatusOr<Progress> Step(Stage& head) override {
    WEIR_ASSIGN_OR_RETURN(const std::optional<InputGate::Arrival> arrival, gate_.Poll());
    if (!arrival) return Progress{Progress::Kind::kWaiting};
    const auto& [channel, element] = *arrival;
    if (element.kind == Element::Kind::kBarrier)
      return Progress{.kind = Progress::Kind::kBarrier, .barrier = element.barrier};
    if (ended_) return Progress{};
    if (element.is_rows()) {
      valve_.Activate(channel);
      WEIR_RETURN_IF_ERROR(head.Process(inputs_[channel], element.batch));
      return Progress{};
    }
    if (!CarriesVersions(channel)) {
      if (element.kind == Element::Kind::kWatermark) valve_.Advance(channel, element.watermark);
      if (element.kind == Element::Kind::kIdle) valve_.Idle(channel);
      if (element.kind == Element::Kind::kEnd) valve_.End(channel);
    } else if (element.kind != Element::Kind::kIdle) {
      awaits_version_ = false;
      WEIR_RETURN_IF_ERROR(head.EndVersion());
    }
    if (valve_.ended()) {
      ended_ = !awaits_version_;
      return Progress{ended_ ? Progress::Kind::kEnded : Progress::Kind::kBusy};
    }
    WEIR_RETURN_IF_ERROR(head.AdvanceTo(valve_.watermark()));
    return Progress{valve_.idle() && !awaits_version_ ? Progress::Kind::kBecameIdle : Progress::Kind::kBusy};
  }

 private:
  [[nodiscard]] bool CarriesVersions(size_t channel) const { return edges_[inputs_[channel]].carries_versions(); }

  InputGate& gate_;
  const std::vector<int> inputs_;
  const google::protobuf::RepeatedPtrField<v1::Edge>& edges_;
  WatermarkValve valve_;
  bool awaits_version_ = false;
  bool ended_ = false;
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

std::unique_ptr<TaskInput> MakeGateInput(InputGate& gate, std::vector<int> inputs, const v1::Operator& head) {
  return std::make_unique<GateInput>(gate, std::move(inputs), head);
}

StatusOr<std::unique_ptr<TaskInput>> MakeValuesInput(Stage& head) {
  WEIR_ASSIGN_OR_RETURN(Batch rows, DecodeBatch(head.context().spec.values().batch(), head.context().output_type));
  return std::make_unique<ValuesInput>(std::move(rows));
}

}  // namespace weir
