#include "coordinator/evolution/history.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/data/edges.h"
#include "coordinator/evolution/change_logs.h"

namespace weir {

HistoryJudge::History HistoryJudge::HistoryInto(size_t index) const {
  History all;
  for (const v1::Edge& edge : MainInputs(after_.op(index))) {
    const History& one = histories_[edge.from()];
    all.has_rows |= one.has_rows;
    all.retracts |= one.retracts && edge.updating();
    all.retracts_unknown_rows |= one.retracts_unknown_rows && edge.updating();
  }
  return all;
}

bool HistoryJudge::EmitsRetractions(size_t index) const {
  for (size_t next = index + 1; next < after_.size(); ++next) {
    for (const v1::Edge& edge : after_.op(next).inputs()) {
      if (edge.from() == index) return edge.updating();
    }
  }
  return false;
}

bool HistoryJudge::FeedsOldState(size_t index) const {
  std::vector<bool> is_fed(after_.size());
  is_fed[index] = true;
  for (size_t next = index + 1; next < after_.size(); ++next) {
    is_fed[next] = std::ranges::any_of(after_.op(next).inputs(), [&](const auto& edge) { return is_fed[edge.from()]; });
    if (is_fed[next] && continued_[next]) return true;
  }
  return false;
}

bool HistoryJudge::NeedsEarlierRows(size_t index) const {
  switch (after_.traits(index).edit.needs_earlier_rows) {
    case EditTraits::NeedsEarlierRows::kAlways: return true;
    case EditTraits::NeedsEarlierRows::kNever: return false;
    case EditTraits::NeedsEarlierRows::kForOldState: return FeedsOldState(index);
    case EditTraits::NeedsEarlierRows::kAfterOrdering: break;
  }
  const v1::Operator& input = after_.op(after_.op(index).inputs(0).from());
  return input.has_source() && !UnorderedChangeLogsOf(before_.graph()).contains(input.source().table().name());
}

std::pair<bool, bool> HistoryJudge::IsBoundedAndRefiltered(size_t index, int input) const {
  const uint32_t from = after_.InputOf(index, input);
  bool is_bounded = true;
  bool is_refiltered = before_[before_.InputOf(*continued_[index], input)].filters != after_[from].filters;
  std::vector<bool> feeds(from + 1);
  feeds[from] = true;
  for (size_t at = from + 1; at-- > 0;) {
    if (!feeds[at]) continue;
    for (const v1::Edge& edge : after_.op(at).inputs()) feeds[edge.from()] = true;
    if (after_.op(at).has_source()) is_bounded &= IsBounded(after_.op(at).source());
    if (continued_[at]) is_refiltered |= before_[*continued_[at]].input_filters != after_[at].input_filters;
  }
  return {is_bounded, is_refiltered};
}

// A table that is joined to a stream has soon been read, and a filter that applies from then on never does.
void HistoryJudge::JudgeJoinedTables(size_t index, Verdict& verdict) const {
  const auto [left_ends, left_changed] = IsBoundedAndRefiltered(index, 0);
  const auto [right_ends, right_changed] = IsBoundedAndRefiltered(index, 1);
  if (left_ends != right_ends && (left_ends ? left_changed : right_changed))
    verdict.Warn("It holds the rows of a bounded table that the old filter passed, and gets no others.");
}

void HistoryJudge::Follow(const std::vector<Terms>& pasts, Verdict& verdict) {
  const size_t index = histories_.size();
  const v1::Operator& op = after_.op(index);
  const OperatorTraits& traits = after_.traits(index);
  const bool passes_on = !traits.has_state() || traits.edit.passes_on_retractions;
  const History in = HistoryInto(index);
  History& out = histories_.emplace_back(passes_on ? in : History{.has_rows = in.has_rows});
  if (!continued_[index]) return;
  const size_t old = *continued_[index];
  const bool updates = EmitsRetractions(index);
  const OperatorChange change = {before_.op(old), op, traits, before_[old], after_[index], in.retracts, updates};
  verdict.retracts_unknown_rows = passes_on && in.retracts_unknown_rows;
  if (!traits.edit.migrates_itself) JudgeConditions(change, verdict);
  if (traits.edit.meets_earlier_rows && op.inputs_size() == 2) JudgeJoinedTables(index, verdict);
  if (op.has_sink() && !op.inputs().empty() && !change.was.inputs.empty())
    JudgeSink(change, pasts[after_.InputOf(index, 0)], verdict);
  out = {.has_rows = true, .retracts = updates, .retracts_unknown_rows = verdict.retracts_unknown_rows};
}

StateChange HistoryJudge::New(size_t index) const {
  const v1::Operator& op = after_.op(index);
  const History in = HistoryInto(index);
  StateChange change = {.kind = StateChange::Kind::kNew, .new_uid = op.uid(), .name = op.name()};
  if (op.inputs().empty()) {
    change.detail = "It reads its table as a new job would.";
  } else if (op.has_sink()) {
    change.guards_sink = in.retracts && NeedsExactRetractions(op);
    change.detail = fmt::format("It gets only rows from now on{}.",
                                change.guards_sink ? ", and keeps them, to leave out retractions of others" : "");
  } else if (in.retracts && NeedsEarlierRows(index)) {
    change.detail = "It starts empty, so it lacks the earlier rows, and goes wrong when one of them changes.";
    change.loses_state = true;
  } else if (after_.traits(index).edit.meets_earlier_rows && op.inputs_size() == 2 &&
             histories_[op.inputs(1).from()].has_rows) {
    change.detail = "It starts empty, so rows find no match among those that its right side has read before.";
    change.loses_state = true;
  } else {
    change.detail = "It starts empty, and sees only rows from now on.";
  }
  return change;
}

}  // namespace weir
