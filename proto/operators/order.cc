// Operators that choose among rows by their order, or put them in one.
#include "proto/operators/traits.h"

namespace weir {
namespace {

using First = OutputTraits::First;

OwnVerdict JudgeRanks(const v1::Operator& before, const v1::Operator& after, bool retracts) {
  if (!after.rank().has_window()) {
    const bool lacks_rows = before.rank().only_rises() && after.rank().last() > before.rank().last();
    return {.note = lacks_rows
                        ? "Its ranks changed. It has kept only the old ones, and lacks other groups until they change."
                        : "Its ranks changed, and the rows that it has emitted stay those of the old ones.",
            .warns = true,
            .retracts_unknown_rows = true};
  }
  if (after.rank().last() > before.rank().last() && !retracts) {
    return {.note = "It has kept only the old ranks, so the windows that are open lack rows of the new ones.",
            .warns = true};
  }
  return {.note = "The new ranks apply to the windows that close from now on."};
}

}  // namespace

OperatorTraits RankTraits(const v1::Operator& op) {
  const v1::RankSpec& spec = op.rank();
  const bool in_windows = spec.has_window();
  return {.retention = in_windows ? Retention::kTime : Retention::kTimeToLive,
          .advice_on_growth = ", or rank within a window",
          .keys = spec.keys(),
          .also_encoded = ColumnsOfOrder(spec.order()),
          .facets = {KeysFacet(spec.keys()), Facet("order").Order(spec.order()).Constant(spec.function()),
                     in_windows ? Facet("window").Window(spec.window()) : Facet("window")},
          .output = {.first = First::kInput},
          .time = {.heeds = TimeTraits::Heeds::kNoRows, .waits = in_windows, .closes_windows = in_windows},
          .edit = {.limits = Facet("ranks").Constant(spec.first()).Constant(spec.last()), .judge_limits = JudgeRanks}};
}

OperatorTraits DeduplicateTraits(const v1::Operator& op) {
  const v1::DeduplicateSpec& spec = op.deduplicate();
  Facet order = Facet("order").Constant(spec.keep_last());
  if (spec.has_time_column()) order.Column(spec.time_column());
  // The first row by arrival is emitted at once, and only its key is kept.
  const bool holds_first = !spec.keep_last() && spec.has_time_column();
  return {.inputs = {{spec.keep_last() ? RowUse::kRetractions
                      : holds_first    ? RowUse::kResults
                                       : RowUse::kNone}},
          .keys = spec.keys(),
          .facets = {KeysFacet(spec.keys()), order},
          .output = {.first = First::kInput},
          .time = {.heeds = holds_first ? TimeTraits::Heeds::kLateRows : TimeTraits::Heeds::kNoRows,
                   .waits = spec.has_time_column()}};
}

OperatorTraits SortTraits(const v1::Operator& op) {
  const v1::SortSpec& spec = op.sort();
  return {.retention = spec.by_event_time() ? Retention::kTime : Retention::kInput,
          .also_encoded = ColumnsOfOrder(spec.order()),
          .facets = {Facet("order").Order(spec.order()).Constant(spec.by_event_time())},
          .output = {.first = First::kInput, .keeps_origin = true},
          .time = {.waits = spec.by_event_time()}};
}

OperatorTraits UpsertMaterializeTraits(const v1::Operator& op) {
  const v1::UpsertMaterializeSpec& spec = op.upsert_materialize();
  return {.keys = spec.keys(),
          .facets = {KeysFacet(spec.keys())},
          .output = {.first = First::kInput},
          .time = kTimeless,
          .edit = {.needs_earlier_rows = EditTraits::NeedsEarlierRows::kForOldState}};
}

OperatorTraits FinalResultTraits(const v1::Operator& /*op*/) {
  return {.retention = Retention::kInput,
          .facets = {Facet("columns").AllColumns()},
          .output = {.first = First::kInput},
          .time = kTimeless,
          .edit = {.is_keyed_by_rows = true}};
}

}  // namespace weir
