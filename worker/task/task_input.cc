#include "worker/task/task_input.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include "common/data/edges.h"
#include "common/data/wire.h"
#include "worker/task/watermark_valve.h"

namespace weir {
namespace {

using Kind = Element::Kind;

// Makes one stream of a gate's channels: one watermark, and one series of versions.
class GateInput final : public TaskInput {
 public:
  GateInput(InputGate& gate, std::vector<int> inputs, const v1::Operator& head, InFlightLog replay)
      : gate_(gate),
        inputs_(std::move(inputs)),
        edges_(head.inputs()),
        replay_(std::move(replay)),
        awaits_side_input_(HasSideInput(head)) {
    const auto main_inputs = std::ssize(MainInputs(head));
    for (size_t channel = 0; channel < inputs_.size(); ++channel) {
      if (inputs_[channel] < main_inputs) valve_.AddChannel(inputs_[channel]);
      if (EdgeOf(channel).kind() == v1::Edge::VERSIONS) versions_[channel] = 0;
    }
  }

  StatusOr<Progress> Step(Stage& head) override {
    if (!replay_.empty()) return Replay(head);
    return std::exchange(may_be_idle_, false) ? FollowValve(head) : Poll(head, /*takes_rows=*/true);
  }

  StatusOr<Progress> StepWithoutRows(Stage& head) override {
    return replay_.empty() ? Poll(head, /*takes_rows=*/false) : Progress{Progress::Kind::kWaiting};
  }

  // A copy of the valve makes one watermark of those that were overtaken, as the steps to come would.
  // Only the barriers of streams overtake.
  std::optional<Overtaking> Overtake(Stage& head) override {
    std::optional<InputGate::Overtaking> ahead = gate_.Overtake();
    if (!ahead) return std::nullopt;
    Overtaking overtaking{ahead->barrier};
    Millis latest = head.context().watermark;
    const auto add = [&](InFlightElement next) {
      if (!next.element.is_rows() && next.element.watermark <= latest) return;
      latest = std::max(latest, next.element.watermark);
      overtaking.overtaken.push_back(std::move(next));
    };
    for (const InFlightElement& next : replay_) add(next);
    WatermarkValve valve = valve_;
    for (auto& [channel, element] : ahead->overtaken) {
      valve.Note(channel, element);
      if (!element.is_rows()) element = {.kind = Kind::kWatermark, .watermark = valve.watermark()};
      add({inputs_[channel], std::move(element)});
    }
    return overtaking;
  }

 private:
  StatusOr<Progress> Poll(Stage& head, bool takes_rows) {
    const Steps steps = head.reads_disk() ? Steps::kLong : Steps::kShort;
    WEIR_ASSIGN_OR_RETURN(const std::optional<InputGate::Arrival> arrival, gate_.Poll(takes_rows, steps));
    if (!arrival) return Progress{Progress::Kind::kWaiting};
    const auto& [channel, element] = *arrival;
    if (element.is_barrier()) return Progress{.kind = Progress::Kind::kBarrier, .barrier = element.barrier};
    // A side input may go on.
    if (ended_) return Progress{};
    const bool is_main = channel < valve_.size();
    if (is_main) valve_.Note(channel, element);
    if (element.is_rows()) {
      WEIR_RETURN_IF_ERROR(head.Process(inputs_[channel], element.batch));
      return Progress{};
    }
    if (element.kind == Kind::kVersionEnd) return EndVersion(channel, element.version, head);
    if (!is_main) return Progress{};
    // Over a forward edge this subtask stands for its sender, and says what that has said of itself.
    const bool mirrors_sender = EdgeOf(channel).partitioning() == v1::Edge::FORWARD;
    if (element.kind == Kind::kRoused)
      return Progress{mirrors_sender ? Progress::Kind::kRoused : Progress::Kind::kBusy};
    if (element.kind != Kind::kBegan) return FollowValve(head);
    return Progress{mirrors_sender && !valve_.idle() ? Progress::Kind::kBegan : Progress::Kind::kBusy};
  }

  StatusOr<Progress> Replay(Stage& head) {
    const auto [input, element] = std::move(replay_.front());
    replay_.pop_front();
    WEIR_RETURN_IF_ERROR(element.is_rows() ? head.Process(input, element.batch) : head.AdvanceTo(element.watermark));
    return Progress{};
  }

  // A version is whole once all senders have ended it.
  StatusOr<Progress> EndVersion(size_t channel, uint64_t version, Stage& head) {
    versions_[channel] = version;
    const uint64_t whole = std::ranges::min(std::views::values(versions_));
    if (std::exchange(whole_version_, whole) == whole) return Progress{};
    WEIR_RETURN_IF_ERROR(head.EndVersion(whole));
    return std::exchange(awaits_side_input_, false) ? FollowValve(head) : Progress{};
  }

  // Rows that wait for a side input are still to be emitted, so until then the task is neither idle nor at its end.
  StatusOr<Progress> FollowValve(Stage& head) {
    if (!valve_.ended()) WEIR_RETURN_IF_ERROR(head.AdvanceTo(valve_.watermark()));
    if (awaits_side_input_) return Progress{};
    ended_ = valve_.ended();
    may_be_idle_ = valve_.idle() && head.FindPaused() != nullptr;
    if (ended_) return Progress{Progress::Kind::kEnded};
    return Progress{valve_.idle() && !may_be_idle_ ? Progress::Kind::kBecameIdle : Progress::Kind::kBusy};
  }

  [[nodiscard]] const v1::Edge& EdgeOf(size_t channel) const { return edges_[inputs_[channel]]; }

  InputGate& gate_;
  const std::vector<int> inputs_;
  const google::protobuf::RepeatedPtrField<v1::Edge>& edges_;
  InFlightLog replay_;
  // Of the main inputs, whose channels come first.
  WatermarkValve valve_;
  // The last version that each channel of an edge of versions has ended.
  std::map<size_t, uint64_t> versions_;
  uint64_t whole_version_ = 0;
  // For its first version.
  bool awaits_side_input_;
  // It has not said that it is idle, as a paused stage still had rows to emit.
  bool may_be_idle_ = false;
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

std::unique_ptr<TaskInput> MakeGateInput(InputGate& gate, std::vector<int> inputs, const v1::Operator& head,
                                         InFlightLog replay) {
  return std::make_unique<GateInput>(gate, std::move(inputs), head, std::move(replay));
}

StatusOr<std::unique_ptr<TaskInput>> MakeValuesInput(Stage& head) {
  WEIR_ASSIGN_OR_RETURN(Batch rows, DecodeBatch(head.context().spec.values().batch(), head.context().output_type));
  return std::make_unique<ValuesInput>(std::move(rows));
}

}  // namespace weir
