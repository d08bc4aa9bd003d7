#include "worker/operators/match/pattern.h"

#include <algorithm>
#include <numeric>

#include "common/base/cancel.h"
#include "common/expr/aggregates/call.h"
#include "worker/operators/failed_rows.h"

namespace weir {
namespace {

using Reference = v1::MatchSpec::Reference;

// For rows that are not all loaded. A fold needs only a batch of them at a time.
StatusOr<ColumnPtr> AggregateByWalk(const BoundCall& call, MatchRows& rows, Range positions) {
  std::vector<MutableColumnPtr> state;
  if (call.is_plain_fold()) AppendEmptyState(call.function.fold->StateTypes(), 1, state);
  BatchBuilder gathered(call.argument_types);
  std::vector<uint32_t> chosen;
  int64_t sequence = 0;
  WEIR_RETURN_IF_ERROR(rows.Walk(positions, [&](const Batch& part) {
    FirstRowNumbers(part.size, chosen);
    call.Choose(part, chosen);
    const Batch arguments = part.Select(call.arguments);
    if (!call.is_plain_fold()) return gathered.AppendRows(arguments, chosen);
    const std::vector<uint32_t> groups(part.size, 0);
    call.function.fold->Add(
        state, {.arguments = arguments.columns, .rows = chosen, .groups = groups.data(), .first_sequence = sequence});
    sequence += std::ssize(groups);
  }));
  if (call.is_plain_fold()) return call.function.fold->Result(state, std::vector<uint32_t>{0});
  FirstRowNumbers(gathered.size(), chosen);
  return AggregateRowLists(call.function, gathered.Finish().columns, std::vector<Rows>{chosen}, call.distinct);
}

// Takes ranges off the front of `ranges`, and gives their results. Matches overlap, so all together can be far longer
// than the rows that are loaded.
StatusOr<ColumnPtr> AggregateSome(const BoundCall& call, MatchRows& rows, std::span<const Range>& ranges) {
  constexpr size_t kEnoughRows = 100'000;
  WEIR_RETURN_IF_ERROR(CheckCancelled());
  std::vector<std::vector<uint32_t>> lists;
  for (size_t listed = 0; !ranges.empty() && listed < kEnoughRows; ranges = ranges.subspan(1)) {
    if (!rows.AreLoaded(ranges[0])) break;
    std::vector<uint32_t>& list = lists.emplace_back(ranges[0].size);
    if (!list.empty()) std::iota(list.begin(), list.end(), rows.RowAt(ranges[0].offset));
    listed += list.size();
    call.Choose(rows.loaded(), list);
  }
  if (lists.empty()) return AggregateByWalk(call, rows, std::exchange(ranges, ranges.subspan(1))[0]);
  return AggregateRowLists(call.function, call.ArgumentsIn(rows.loaded()),
                           std::vector<Rows>(lists.begin(), lists.end()), call.distinct);
}

}  // namespace

Range PartialMatch::RowsOf(size_t variable) const {
  if (variable > current()) return {end, 0};
  return {starts[variable], (variable == current() ? end : starts[variable + 1]) - starts[variable]};
}

PartialMatch PartialMatch::Extended(size_t variable) const {
  PartialMatch longer = *this;
  longer.starts.resize(variable + 1, end);
  ++longer.end;
  return longer;
}

StatusOr<Pattern> Pattern::Make(OperatorContext& context) {
  const v1::MatchSpec& spec = context.spec.match();
  const auto variable_count = static_cast<uint32_t>(spec.variables_size());
  if (spec.skip_variable() >= variable_count)
    return InvalidArgument("malformed job graph: the pattern lacks a variable");
  Pattern pattern(context);
  pattern.reach_ = 1;
  std::vector<Field> fields;
  for (const Reference& reference : spec.references()) {
    if (reference.kind() == Reference::AGGREGATE) {
      WEIR_ASSIGN_OR_RETURN(BoundCall call, BoundCall::Make(reference.aggregate(), context.input_types[0],
                                                            /*retracts=*/false, context.eval.wraps));
      const Type type = call.function.result;
      pattern.aggregates_.emplace(fields.size(), std::move(call));
      fields.push_back({NameOf(reference.aggregate()) + "(...)", type});
    } else {
      WEIR_ASSIGN_OR_RETURN(const Type type, context.ColumnType(0, reference.column()));
      fields.push_back({context.input_types[0].fields()[reference.column()].name, type.WithNullable(true)});
      pattern.reach_ = std::max(*pattern.reach_, std::min<uint32_t>(reference.offset(), INT32_MAX) + 1);
    }
  }
  pattern.reference_type_ = Type::Row(std::move(fields));
  Type result;
  for (const v1::MatchSpec::Variable& variable : spec.variables()) {
    pattern.conditions_.emplace_back();
    if (!variable.has_condition()) continue;
    WEIR_ASSIGN_OR_RETURN(pattern.conditions_.back(),
                          pattern.Compile({&variable.condition(), &variable.condition() + 1}, context.eval, result));
    if (result.child(0).layout() != Layout::kBool)
      return InvalidArgument("malformed job graph: a condition is no BOOLEAN");
    for (const uint32_t reference : pattern.conditions_.back().references) {
      if (pattern.aggregates_.contains(reference)) pattern.reach_.reset();
    }
  }
  WEIR_ASSIGN_OR_RETURN(pattern.measures_, pattern.Compile(spec.measures(), context.eval, result));
  WEIR_ASSIGN_OR_RETURN(const Type key_type, context.ColumnsType(0, SpanOf(spec.keys())));
  fields.assign(key_type.fields().begin(), key_type.fields().end());
  fields.insert(fields.end(), result.fields().begin(), result.fields().end());
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  return pattern;
}

StatusOr<Pattern::Expressions> Pattern::Compile(const google::protobuf::RepeatedPtrField<v1::Expression>& expressions,
                                                const EvalContext& context, Type& result) const {
  Expressions compiled;
  WEIR_ASSIGN_OR_RETURN(compiled.evaluator, CompileProtos(nullptr, expressions, reference_type_, context, &result));
  for (const v1::Expression& expression : expressions) {
    for (const v1::Expression::Node& node : expression.nodes()) {
      if (node.has_column()) compiled.references.insert(node.column());
    }
  }
  return compiled;
}

bool Pattern::HasRoom(const PartialMatch& match) const {
  const v1::MatchSpec::Variable& variable = spec_->variables(match.current());
  return !variable.has_max_count() || match.RowsOf(match.current()).size < variable.max_count();
}

std::pair<size_t, size_t> Pattern::NextVariables(const PartialMatch& match) const {
  size_t last = match.current();
  while (last + 1 < conditions_.size() && match.RowsOf(last).size >= spec_->variables(last).min_count()) ++last;
  return {match.current() + (HasRoom(match) || IsGreedy(match.current()) ? 0 : 1), last + 1};
}

bool Pattern::IsGreedy(size_t variable) const {
  const v1::MatchSpec::Variable& spec = spec_->variables(variable);
  return !spec.reluctant() && (!spec.has_max_count() || spec.max_count() > std::max(spec.min_count(), 1U));
}

bool Pattern::CanEnd(const PartialMatch& match) const {
  for (size_t variable = match.current(); variable < conditions_.size(); ++variable) {
    if (match.RowsOf(variable).size < spec_->variables(variable).min_count()) return false;
  }
  return match.end > match.first();
}

bool Pattern::MustEnd(const PartialMatch& match) const {
  if (!CanEnd(match)) return false;
  for (auto [variable, end] = NextVariables(match); variable < end; ++variable) {
    if (IsGreedy(variable) && (variable > match.current() || HasRoom(match))) return false;
  }
  return true;
}

StatusOr<uint32_t> Pattern::ResumeAt(const PartialMatch& match) const {
  if (spec_->skip() == v1::MatchSpec::TO_NEXT_ROW) return match.first() + 1;
  if (spec_->skip() == v1::MatchSpec::PAST_LAST_ROW) return match.end;
  const Range rows = match.RowsOf(spec_->skip_variable());
  if (rows.size == 0) {
    return InvalidArgument(
        "AFTER MATCH SKIP cannot go to {}, which matched no row; skip to a variable that is required",
        spec_->variables(spec_->skip_variable()).name());
  }
  return std::max(match.first() + 1,
                  spec_->skip() == v1::MatchSpec::TO_FIRST ? rows.offset : rows.offset + rows.size - 1);
}

StatusOr<ColumnPtr> Pattern::Resolve(uint32_t index, MatchRows& rows,
                                     std::span<const PartialMatch* const> matches) const {
  const Reference& reference = spec_->references(index);
  const auto range_of = [&](const PartialMatch* match) {
    return reference.has_variable() ? match->RowsOf(reference.variable())
                                    : Range{match->first(), match->end - match->first()};
  };
  std::vector<uint32_t> chosen;
  if (reference.kind() != Reference::AGGREGATE) {
    for (const PartialMatch* match : matches) {
      const Range range = range_of(match);
      const uint32_t step =
          reference.kind() == Reference::FIRST ? reference.offset() : range.size - 1 - reference.offset();
      chosen.push_back(reference.offset() < range.size ? rows.RowAt(range.offset + step) : kNullRow);
    }
    return rows.loaded().column(reference.column()).Take(chosen);
  }
  const BoundCall& call = aggregates_.at(index);
  std::vector<Range> ranges(matches.size());
  std::ranges::transform(matches, ranges.begin(), range_of);
  MutableColumnPtr results = Column::Make(call.function.result);
  for (std::span<const Range> rest = ranges; !rest.empty();) {
    WEIR_ASSIGN_OR_RETURN(ColumnPtr some, AggregateSome(call, rows, rest));
    if (some->size() == ranges.size()) return some;
    results->AppendRange(*some, 0, some->size());
  }
  return results;
}

StatusOr<Batch> Pattern::Evaluate(const Expressions& expressions, MatchRows& rows,
                                  std::vector<const PartialMatch*>& matches,
                                  uint32_t (PartialMatch::*blame)() const) const {
  Batch references{.size = matches.size()};
  for (const uint32_t index : expressions.references) {
    WEIR_ASSIGN_OR_RETURN(const ColumnPtr column, Resolve(index, rows, matches));
    // It also stands in for the columns before it that these expressions do not read.
    references.columns.resize(index + 1, column);
  }
  std::vector<uint32_t> failed;
  std::set<uint32_t> blamed;
  const auto set_aside = [&](const RowFailure& failure) {
    failed.push_back(failure.row);
    const uint32_t row = rows.RowAt((matches[failure.row]->*blame)());
    if (!blamed.insert(row).second) return OkStatus();
    return SetAsideOrFail(*context_, LetterOfRow(context_->input_types[0], rows.loaded(), row,
                                                 ReasonOf(failure, reference_type_.fields())));
  };
  StatusOr<Batch> results = expressions.evaluator->Evaluate(references, set_aside);
  EraseAt(failed, matches);
  return results;
}

Status Pattern::Test(MatchRows& rows, std::span<const PartialMatch> matches, std::vector<uint8_t>& passed) {
  passed.assign(matches.size(), 1);
  std::vector<const PartialMatch*> tested;
  for (size_t variable = 0; variable < conditions_.size(); ++variable) {
    tested.clear();
    for (const PartialMatch& match : matches) {
      if (match.current() == variable) tested.push_back(&match);
    }
    if (tested.empty() || !conditions_[variable].evaluator) continue;
    for (const PartialMatch* match : tested) passed[match - matches.data()] = 0;
    WEIR_ASSIGN_OR_RETURN(const Batch result, Evaluate(conditions_[variable], rows, tested, &PartialMatch::last));
    for (size_t i = 0; i < tested.size(); ++i)
      passed[tested[i] - matches.data()] = !result.column(0).IsNull(i) && result.column(0).at<bool>(i) ? 1 : 0;
  }
  return OkStatus();
}

StatusOr<Batch> Pattern::Measure(MatchRows& rows, std::span<const PartialMatch> matches) {
  std::vector<const PartialMatch*> all;
  all.reserve(matches.size());
  for (const PartialMatch& match : matches) all.push_back(&match);
  WEIR_ASSIGN_OR_RETURN(const Batch measures, Evaluate(measures_, rows, all, &PartialMatch::first));
  std::vector<uint32_t> first_rows(all.size());
  std::ranges::transform(all, first_rows.begin(),
                         [&](const PartialMatch* match) { return rows.RowAt(match->first()); });
  Batch output = rows.loaded().Select(SpanOf(spec_->keys())).Take(first_rows);
  output.columns.insert(output.columns.end(), measures.columns.begin(), measures.columns.end());
  return output;
}

}  // namespace weir
