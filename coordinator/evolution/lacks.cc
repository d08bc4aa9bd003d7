#include "coordinator/evolution/lacks.h"

#include <algorithm>
#include <map>

#include "common/checkpoint/stored_types.h"
#include "common/connector/connector.h"
#include "common/data/vertices.h"
#include "coordinator/evolution/corrections.h"
#include "coordinator/evolution/lineage.h"

namespace weir {
namespace {

bool HoldsTheSame(const Term* was, const Term* is) {
  return was->meaning == is->meaning && KeepsEncoding(was->type, is->type);
}

// An edit that mends an expression then lets rows pass that did not.
bool SetsFailuresAside(const v1::JobGraph& graph) {
  return std::ranges::any_of(graph.operators(), [](const v1::Operator& op) { return !DeadLetterPathOf(op).empty(); });
}

class LackFinder {
 public:
  LackFinder(const v1::JobGraph& before, const v1::JobGraph& after)
      : before_(before), after_(after, SetsFailuresAside(before) ? nullptr : &before) {
    before_.TraceAll(/*marked=*/false);
    after_.TraceAll(/*marked=*/false);
  }

  // For a source.
  [[nodiscard]] bool HasOtherWatermark(size_t old, size_t index) const {
    const auto meaning = [](const Tracer& job, size_t at) {
      return job.pool().Of(job.op(at).source().watermark(), job[at].columns)->meaning;
    };
    return before_.op(old).source().has_watermark() && meaning(before_, old) != meaning(after_, index);
  }

  // For any other operator.
  [[nodiscard]] bool Differs(size_t old, size_t index, const StateChange& change) const {
    const Lineage& was = before_[old];
    const Lineage& is = after_[index];
    const OperatorTraits& traits = after_.traits(index);
    if (change.loses_state || was.origin != is.origin || was.input_filters != is.input_filters) return true;
    if (before_.traits(old).edit.also_computes != traits.edit.also_computes) return true;
    if (change.migration &&
        std::ranges::count(change.migration->calls().origins(), v1::StateMigration::CallChange::EMPTY) > 0)
      return true;
    if (after_.op(index).has_sink()) return SinkDiffers(old, index);
    for (size_t input = 0; input < std::min(was.inputs.size(), is.inputs.size()); ++input) {
      const auto is_stored = [&](const Term* column) {
        return std::ranges::any_of(was.inputs[input], [&](const Term* stored) { return HoldsTheSame(stored, column); });
      };
      const RowUse use = traits.input(input).rows;
      if (use != RowUse::kNone && use != RowUse::kWaiting && !std::ranges::all_of(is.inputs[input], is_stored))
        return true;
    }
    return false;
  }

  [[nodiscard]] bool Waits(size_t index) const { return after_.traits(index).time.waits; }

 private:
  [[nodiscard]] bool SinkDiffers(size_t old, size_t index) const {
    const v1::Operator& was = before_.op(old);
    const v1::Operator& is = after_.op(index);
    const std::vector<std::optional<uint32_t>> origins = ColumnsByName(was, is);
    for (size_t column = 0; column < origins.size(); ++column) {
      if (!origins[column] || !HoldsTheSame(before_.pool().At(before_[old].inputs[0], *origins[column]),
                                            after_.pool().At(after_[index].inputs[0], column)))
        return true;
    }
    // A log goes on at another address, but a table there is another.
    return TakesUpserts(is) && (OptionThatVoidsPositions(was.sink().table(), is.sink().table()) ||
                                !std::ranges::equal(was.sink().table().primary_key(), is.sink().table().primary_key()));
  }

  Tracer before_;
  Tracer after_;
};

std::map<std::string_view, uint32_t> IndexesByUid(const v1::JobGraph& graph) {
  std::map<std::string_view, uint32_t> indexes;
  for (int index = 0; index < graph.operators_size(); ++index) indexes[graph.operators(index).uid()] = index;
  return indexes;
}

}  // namespace

Lacks FindLacks(const v1::JobGraph& before, const v1::JobGraph& after, std::span<const StateChange> changes) {
  const std::map<std::string_view, uint32_t> old_indexes = IndexesByUid(before);
  const std::map<std::string_view, uint32_t> new_indexes = IndexesByUid(after);
  const LackFinder finder(before, after);
  const size_t count = after.operators_size();
  Lacks lacks = {.predecessors = std::vector<std::optional<uint32_t>>(count), .operators = OperatorSet(count)};
  OperatorSet has_history(count);
  OperatorSet retimed(count);
  for (const StateChange& change : changes) {
    if (change.new_uid.empty()) continue;
    const uint32_t index = new_indexes.at(change.new_uid);
    const bool is_source = after.operators(static_cast<int>(index)).inputs().empty();
    if (change.old_uid.empty()) {
      lacks.operators[index] = !is_source;
      continue;
    }
    const uint32_t old = lacks.predecessors[index].emplace(old_indexes.at(change.old_uid));
    has_history[index] = true;
    retimed[index] = is_source && finder.HasOtherWatermark(old, index);
    lacks.operators[index] = !is_source && finder.Differs(old, index, change);
  }
  has_history = WithDownstream(after, std::move(has_history));
  retimed = WithDownstream(after, std::move(retimed));
  for (size_t index = 0; index < count; ++index)
    lacks.operators[index] = has_history[index] && (lacks.operators[index] || (retimed[index] && finder.Waits(index)));
  lacks.operators = WithDownstream(after, std::move(lacks.operators));
  return lacks;
}

}  // namespace weir
