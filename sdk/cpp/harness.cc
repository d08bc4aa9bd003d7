#include <algorithm>

#include "harness_host.h"
#include "weir/testing.h"

namespace weir::inline sdk {
namespace {

using detail::Spread;
using Role = abi::Node::Role;

abi::Column OneRow(const abi::Column& column, const abi::Type& type, size_t row) {
  abi::Column one = column;
  one.size = 1;
  if (column.values != nullptr) one.values = static_cast<const char*>(column.values) + (row * detail::CellBytes(type));
  if (column.nulls != nullptr) one.nulls += row;
  for (size_t i = 0; i < one.children.size() && !detail::IsList(type); ++i)
    one.children[i] = OneRow(column.children[i], type.fields[i], row);
  return one;
}

void PutKey(std::string& key, const abi::Column& column, const abi::Type& type, size_t row) {
  const auto put_fields = [&](size_t at) {
    for (size_t i = 0; i < type.fields.size(); ++i) PutKey(key, column.children[i], type.fields[i], at);
  };
  if (column.nulls != nullptr && column.nulls[row]) return key.push_back(0);
  key.push_back(1);
  if (type.kind == abi::Kind::kRow) return put_fields(row);
  if (!detail::IsList(type)) {
    return detail::VisitCell(type, [&]<typename Cell>(Cell /*tag*/) {
      detail::PutCell<detail::Encoding::kKey>(key, static_cast<const Cell*>(column.values)[row]);
    });
  }
  const abi::Range range = static_cast<const abi::Range*>(column.values)[row];
  for (size_t at = range.offset; at < range.offset + range.size; ++at) {
    key.push_back(1);
    put_fields(at);
  }
  key.push_back(0);
}

}  // namespace

struct Harness::Checkpoint {
  // By uid, or else by name and number among those of that name.
  std::map<std::string, detail::HarnessState> states;
};

// Passes rows and watermarks from step to step.
class Harness::Machine {
 public:
  Machine(const detail::Graph& graph, const Checkpoint& checkpoint, const int64_t& now) {
    std::map<std::string, int> counts;
    for (const detail::Step& step : graph.steps()) {
      const abi::Node& node = step.node;
      const bool is_input = node.role == Role::kFromTable && node.text.empty();
      if (!is_input && node.role != Role::kOperator && node.role != Role::kUnion)
        detail::Fail(node.place + ": a Harness runs no tables or connectors; use weir::RunJob");
      if (std::ranges::count(node.outputs, abi::Kind::kDynamic, &abi::Type::kind) > 0)
        detail::Fail(node.place + ": a Harness cannot carry a weir::Row; use weir::RunJob");
      const auto number = static_cast<uint32_t>(parts_.size());
      Part& part = parts_.emplace_back(
          Part{.node = &node, .types = node.outputs, .watermarks = std::vector(node.inputs.size(), abi::kNoTime)});
      if (node.role == Role::kUnion) part.types = {TypeOf(node.inputs[0])};
      if (node.extends_input)
        part.types[0].fields.insert(part.types[0].fields.begin(), TypeOf(node.inputs[0]).fields.begin(),
                                    TypeOf(node.inputs[0]).fields.end());
      if (node.role != Role::kOperator) continue;
      part.id = node.uid.empty() ? node.name + "#" + std::to_string(counts[node.name]++) : node.uid;
      abi::Setting setting{.job_id = "harness",
                           .batch_rows = 1,
                           .outputs = part.types,
                           .keyed = node.inputs[0].spread == Spread::kByKey,
                           .timed = !node.keeps_state_after_end};
      for (const abi::Node::Input& input : node.inputs) setting.inputs.push_back(TypeOf(input));
      const auto stored = checkpoint.states.find(part.id);
      part.host = std::make_unique<detail::HarnessHost>(
          graph, number, std::move(setting),
          stored != checkpoint.states.end() ? stored->second : detail::HarnessState(), now,
          detail::HarnessHost::Outlets{
              [this, number](uint32_t output, const abi::Rows& rows) { Emit(number, output, rows); },
              [this, number](int64_t watermark) { PassWatermark(number, watermark); },
              [this, number] { PassVersionEnd(number); }});
    }
    Tick();
  }

  // `row` is one row of that output.
  void Pass(uint32_t from, uint32_t output, const abi::Rows& row) {
    ForEachReader(from, [&](uint32_t number, uint32_t index, const abi::Node::Input& input) {
      Part& part = parts_[number];
      if (input.output != output) return;
      if (!part.host) return Pass(number, 0, row);
      constexpr uint32_t kOnlyKey = 0;
      abi::Rows given = row;
      std::string key;
      if (input.spread == Spread::kByKey) {
        const size_t column = input.key.value_or(row.records.children.size() - 1);
        PutKey(key, row.records.children[column], TypeOf(input).fields[column], 0);
        given.keys = &kOnlyKey;
      }
      part.input = &given;
      part.host->Process(index, given, std::move(key));
      if (input.spread == Spread::kVersionsToOne) part.host->EndVersion();
    });
  }

  void AdvanceInputs(int64_t watermark) {
    for (uint32_t number = 0; number < parts_.size(); ++number) {
      if (parts_[number].node->inputs.empty()) PassWatermark(number, watermark);
    }
  }

  void Tick() {
    ForEachHost([](Part& part) { part.host->Tick(); });
  }

  int64_t NextProcessingTimer() {
    int64_t next = abi::kEndOfTime;
    ForEachHost([&](Part& part) { next = std::min(next, part.host->NextProcessingTimer()); });
    return next;
  }

  // Steps come after their inputs, so each ends after the last rows of those.
  void Finish() {
    ForEachHost([](Part& part) {
      part.host->AdvanceTo(abi::kEndOfTime);
      part.host->Finish();
    });
    Snapshot();
  }

  Checkpoint Snapshot() {
    Checkpoint checkpoint;
    ++checkpoints_;
    ForEachHost([&](Part& part) { checkpoint.states[part.id] = part.host->Snapshot(checkpoints_); });
    return checkpoint;
  }

  [[nodiscard]] size_t size() const { return parts_.size(); }

 private:
  struct Part {
    const abi::Node* node = nullptr;
    // Of its outputs.
    std::vector<abi::Type> types;
    // Of its inputs.
    std::vector<int64_t> watermarks;
    std::string id;
    std::unique_ptr<detail::HarnessHost> host;
    // The row that it is processing.
    const abi::Rows* input = nullptr;
  };

  [[nodiscard]] const abi::Type& TypeOf(const abi::Node::Input& input) const {
    return parts_[input.node].types[input.output];
  }

  void ForEachHost(const std::function<void(Part&)>& visit) {
    for (Part& part : parts_) {
      if (part.host) visit(part);
    }
  }

  void ForEachReader(uint32_t from,
                     const std::function<void(uint32_t number, uint32_t index, const abi::Node::Input&)>& visit) {
    for (uint32_t number = from + 1; number < parts_.size(); ++number) {
      const std::vector<abi::Node::Input>& inputs = parts_[number].node->inputs;
      for (uint32_t index = 0; index < inputs.size(); ++index) {
        if (inputs[index].node == from) visit(number, index, inputs[index]);
      }
    }
  }

  void Emit(uint32_t from, uint32_t output, const abi::Rows& rows) {
    const Part& part = parts_[from];
    for (size_t row = 0; row < rows.records.size; ++row) {
      abi::Rows one{OneRow(rows.records, part.node->outputs[output], row),
                    rows.times != nullptr ? rows.times + row : nullptr,
                    rows.changes != nullptr ? rows.changes + row : nullptr};
      if (rows.taken != nullptr) {
        const std::vector<abi::Column>& own = part.input->records.children;
        one.records.children.insert(one.records.children.begin(), own.begin(), own.end());
      }
      Pass(from, output, one);
    }
  }

  void PassVersionEnd(uint32_t from) {
    ForEachReader(from, [&](uint32_t number, uint32_t /*index*/, const abi::Node::Input& /*input*/) {
      parts_[number].host->EndVersion();
    });
  }

  void PassWatermark(uint32_t from, int64_t watermark) {
    ForEachReader(from, [&](uint32_t number, uint32_t index, const abi::Node::Input& /*input*/) {
      Part& part = parts_[number];
      const bool has_broadcast = part.node->inputs.back().spread == Spread::kVersionsToAll;
      const auto lowest = [&] { return has_broadcast ? part.watermarks[0] : std::ranges::min(part.watermarks); };
      const int64_t before = lowest();
      part.watermarks[index] = std::max(part.watermarks[index], watermark);
      if (lowest() == before) return;
      if (part.host) part.host->AdvanceTo(lowest());
      if (!part.node->owns_watermarks) PassWatermark(number, lowest());
    });
  }

  std::deque<Part> parts_;
  uint64_t checkpoints_ = 0;
};

Harness::Harness() : Job({}) {}
Harness::~Harness() = default;

Harness::Machine& Harness::machine() {
  if (!machine_) machine_ = std::make_unique<Machine>(*graph_, Checkpoint(), now_);
  if (machine_->size() != graph_->steps().size())
    detail::Fail("a Harness's streams must all be built before it is first used");
  return *machine_;
}

void Harness::PushRow(uint32_t node, const abi::Column& record, Timestamp time, ChangeKind change) {
  if (!graph_->step(node).node.inputs.empty())
    detail::Fail("rows can be pushed only into a stream that Harness::Input has given");
  const int64_t millis = detail::ToMillis(time);
  machine().Pass(node, 0, {record, &millis, &change});
  machine().Tick();
}

void Harness::AdvanceWatermark(Timestamp watermark) { machine().AdvanceInputs(detail::ToMillis(watermark)); }

void Harness::AdvanceClock(Duration duration) {
  const int64_t until = now_ + duration.count();
  // Each timer sees its own time as the present.
  do {
    now_ = std::clamp(machine().NextProcessingTimer(), now_, std::max(now_, until));
    machine().Tick();
  } while (now_ < until);
}

void Harness::Finish() { machine().Finish(); }

std::shared_ptr<const Harness::Checkpoint> Harness::Snapshot() {
  return std::make_shared<const Checkpoint>(machine().Snapshot());
}

void Harness::Restore(const std::shared_ptr<const Checkpoint>& checkpoint) {
  machine_.reset();
  machine_ = std::make_unique<Machine>(*graph_, *checkpoint, now_);
}

}  // namespace weir::inline sdk
