// Joins of every strategy.
#include "proto/operators/traits.h"

namespace weir {
namespace {

constexpr std::string_view kTableOfTheMoment = "processing time, as it looks up its table as that is at the moment";

OperatorTraits TraitsOfAnyJoin(const v1::JoinCondition& condition, Retention retention) {
  Facet keys = KeysFacet(condition.left_keys()).Columns(condition.right_keys(), 1);
  for (const bool null_safe : condition.null_safe()) keys.Constant(null_safe);
  return {.retention = retention,
          .inputs = {{}, {}},
          .keys = condition.left_keys(),
          .facets = {keys, Facet("kind of join").Constant(condition.kind())},
          .join = &condition,
          .output = {.first = OutputTraits::First::kPairs},
          .time = kTimeless};
}

}  // namespace

OperatorTraits JoinTraits(const v1::Operator& op) {
  const v1::JoinCondition& condition = op.join().condition();
  OperatorTraits traits = TraitsOfAnyJoin(condition, Retention::kTimeToLive);
  traits.advice_on_growth = ", or bound the join's times with BETWEEN";
  // Each row is stored with the number of rows that met the condition.
  if (condition.kind() != v1::JoinCondition::INNER)
    traits.facets.push_back(Facet("condition").Condition(condition.residual()));
  const bool asks_existence =
      condition.kind() == v1::JoinCondition::SEMI || condition.kind() == v1::JoinCondition::ANTI;
  if (asks_existence && !condition.has_residual()) traits.inputs[1].rows = RowUse::kNone;
  traits.edit.meets_earlier_rows = true;
  return traits;
}

OperatorTraits IntervalJoinTraits(const v1::Operator& op) {
  const v1::IntervalJoinSpec& spec = op.interval_join();
  OperatorTraits traits = TraitsOfAnyJoin(spec.condition(), Retention::kTime);
  Facet& interval = traits.facets.emplace_back("interval").Constant(spec.lower_ms()).Constant(spec.upper_ms());
  if (!spec.processing_time()) interval.Column(spec.left_time()).Column(spec.right_time(), 1);
  traits.time = {.waits = true};
  traits.edit.goes_by = ClockIf(spec.processing_time());
  return traits;
}

OperatorTraits WindowJoinTraits(const v1::Operator& op) {
  const v1::WindowJoinSpec& spec = op.window_join();
  OperatorTraits traits = TraitsOfAnyJoin(spec.condition(), Retention::kTime);
  traits.facets.push_back(Facet("window").Window(spec.left_window()).Window(spec.right_window(), 1));
  traits.time = {.heeds = TimeTraits::Heeds::kNoRows, .waits = true, .closes_windows = true};
  return traits;
}

OperatorTraits TemporalJoinTraits(const v1::Operator& op) {
  const v1::TemporalJoinSpec& spec = op.temporal_join();
  OperatorTraits traits = TraitsOfAnyJoin(spec.condition(), Retention::kTime);
  traits.inputs[1].retracts_by_key = true;
  traits.facets.push_back(Facet("time columns").Column(spec.left_time()).Column(spec.right_time(), 1));
  traits.output.keeps_origin = true;
  traits.time = {.waits = true};
  traits.edit = {.is_keyed_by_rows = TakesRetractions(op), .meets_earlier_rows = true};
  return traits;
}

OperatorTraits LookupJoinTraits(const v1::Operator& op) {
  using enum EditTraits::NeedsEarlierRows;
  const v1::LookupJoinSpec& spec = op.lookup_join();
  OperatorTraits traits =
      TraitsOfAnyJoin(spec.condition(), spec.remembers_matches() ? Retention::kTimeToLive : Retention::kInput);
  traits.advice_on_growth.reset();
  traits.facets.push_back(Facet("way of looking up").Constant(spec.remembers_matches()));
  traits.output.keeps_origin = true;
  traits.edit.holds_lookup_table = true;
  traits.edit.goes_by = kTableOfTheMoment;
  if (spec.remembers_matches()) {
    traits.edit.is_keyed_by_rows = true;
    return traits;
  }
  traits.inputs = {{RowUse::kWaiting}, {RowUse::kNone}};
  traits.edit.passes_on_retractions = true;
  const bool emits_each_row_once = spec.condition().kind() == v1::JoinCondition::LEFT && spec.unique_keys();
  traits.edit.needs_earlier_rows = emits_each_row_once ? kNever : kForOldState;
  return traits;
}

// Only for an updating input does it keep anything: the encoded rows that each row met.
OperatorTraits KeyLookupJoinTraits(const v1::Operator& op) {
  const v1::KeyLookupJoinSpec& spec = op.key_lookup_join();
  const Facet table = Facet("table").Constant(spec.right().table().name());
  v1::SourceSpec columns = spec.right();
  columns.clear_table();
  return {.retention = TakesRetractions(op) ? Retention::kTimeToLive : Retention::kNoState,
          .advice_on_growth = std::nullopt,
          .facets = {KeysFacet(spec.condition().left_keys()), table,
                     Facet("columns to look up").Constant(columns.SerializeAsString())},
          .join = &spec.condition(),
          .output = {.first = OutputTraits::First::kInput,
                     .rest = OutputTraits::Rest::kByNameAlone,
                     .rest_depends_on = table,
                     .keeps_origin = true},
          .time = kTimeless,
          .edit = {.is_keyed_by_rows = true, .goes_by = kTableOfTheMoment}};
}

}  // namespace weir
