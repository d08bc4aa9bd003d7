#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "common/checkpoint/stored_types.h"
#include "common/data/type_proto.h"
#include "common/expr/aggregates/call.h"
#include "common/expr/expr.h"
#include "coordinator/evolution/verdict.h"

namespace weir {
namespace {

using CallChange = v1::StateMigration::CallChange;

struct KnownCall {
  const v1::AggregateCall* spec;
  uint64_t meaning;
  // A ROW.
  Type arguments;
  // Each is null if it has none.
  const Term* first_argument;
  const Term* filter;
  // As in SQL.
  std::string text;
};

std::vector<KnownCall> KnownCalls(const OperatorTraits& op, const Terms& input, const Type& type, TermPool& pool) {
  const auto field = [&](uint32_t column) { return column < type.fields().size() ? type.fields()[column] : Field(); };
  std::vector<KnownCall> calls;
  for (const v1::AggregateCall& call : *op.calls) {
    std::vector<Field> arguments;
    std::vector<std::string> names;
    for (const uint32_t column : call.arguments()) names.push_back(arguments.emplace_back(field(column)).name);
    calls.push_back(
        {&call, MeaningOfCall(call, input, pool), Type::Row(std::move(arguments)),
         call.arguments().empty() ? nullptr : pool.At(input, call.arguments(0)),
         call.has_filter() ? pool.At(input, call.filter()) : nullptr,
         fmt::format("{}({}{}){}", NameOf(call), call.distinct() ? "DISTINCT " : "",
                     names.empty() ? "*" : JoinText(names, ", "), call.has_filter() ? " FILTER (...)" : "")});
  }
  return calls;
}

StatusOr<AggregateFunction> FunctionOf(const KnownCall& call, bool retracts) {
  std::vector<Type> types;
  for (const Field& argument : call.arguments.fields()) types.push_back(argument.type);
  return MakeFunctionOf(*call.spec, types, retracts);
}

// Null if it is not known here, as for a user's function.
const Term* EmptyResultOf(const KnownCall& call, TermPool& pool) {
  const StatusOr<AggregateFunction> function = FunctionOf(call, /*retracts=*/false);
  if (!function.ok()) return nullptr;
  const std::vector<MutableColumnPtr> empty = MakeColumns(call.arguments);
  const StatusOr<ColumnPtr> result =
      AggregateRowLists(*function, std::vector<ColumnPtr>(empty.begin(), empty.end()), std::array{Rows()});
  return result.ok() ? pool.Literal(*result) : nullptr;
}

// Whether it would have skipped each row from before the edit, and skips their retractions.
bool SkipsEarlierRows(const KnownCall& call, const InputChange& change, TermPool& pool) {
  const StatusOr<AggregateFunction> function = FunctionOf(call, change.retracts);
  if (!function.ok()) return false;
  const auto is = [&](uint32_t column, const ExprPtr& value) {
    const Term* past = pool.At(change.past, column);
    // A retraction from a table may well have a value in a column that is new.
    if (!change.retracts) past = pool.ForEarlierRows(past);
    return !past->is_outdated && (past->is_null || (value && past->meaning == pool.Literal(value->literal)->meaning));
  };
  if (call.spec->has_filter() && is(call.spec->filter(), MakeBoolean(false))) return true;
  return function->required_arguments > 0 && !call.spec->arguments().empty() && is(call.spec->arguments(0), nullptr);
}

// Whether it is the same sum of integers as a DECIMAL, which is the cure for an overflow. Workers convert its state.
bool Widens(const KnownCall& old, const KnownCall& call) {
  const auto is_sum = [&](const KnownCall& known) {
    return known.spec->function() == old.spec->function() && !known.spec->distinct() && known.first_argument != nullptr;
  };
  const auto filter_of = [](const KnownCall& known) { return known.filter != nullptr ? known.filter->meaning : 0; };
  return (old.spec->function() == "SUM" || old.spec->function().ends_with("SUM0")) && is_sum(old) && is_sum(call) &&
         filter_of(old) == filter_of(call) && IsWidened(*old.first_argument, *call.first_argument);
}

bool CountsAllRows(const KnownCall& call) {
  const auto is_nullable = [](const Field& argument) { return argument.type.nullable(); };
  return call.spec->function() == "COUNT" && !call.spec->distinct() && !call.spec->has_filter() &&
         std::ranges::none_of(call.arguments.fields(), is_nullable);
}

// For a call that starts empty. `removed` are the old calls that no new one continues.
void JudgeEmptyStart(const KnownCall& call, std::span<const KnownCall> removed, bool in_windows,
                     const InputChange& change, TermPool& pool, Verdict& verdict) {
  const auto replaced =
      std::ranges::find(removed, NameOf(*call.spec), [](const KnownCall& old) { return NameOf(*old.spec); });
  const std::string added = call.text + " is added, and starts empty";
  if (SkipsEarlierRows(call, change, pool)) {
    verdict.notes.push_back(added + ", as earlier rows have no value for it.");
  } else if (replaced != removed.end()) {
    verdict.Warn(fmt::format("{} takes the place of {}, and starts empty: what was summed up so far is lost.",
                             call.text, replaced->text));
  } else if (in_windows) {
    verdict.Warn(added + ", so it is wrong in the windows that are open.");
  } else if (change.retracts) {
    verdict.Warn(added + ": it goes wrong in a group from which an earlier row is retracted.");
  } else {
    verdict.notes.push_back(added + ": it covers only rows from now on.");
  }
}

// Workers bind the old calls too, and have only the libraries of the new job.
void RebindUserCalls(CallChange& change, Verdict& verdict) {
  for (v1::AggregateCall& old : *change.mutable_before()->mutable_calls()) {
    if (!old.has_user()) continue;
    const std::string name = NameOf(old);
    const auto& calls = change.after().calls();
    const auto same = std::ranges::find_if(calls, [&](const auto& call) { return call.user().name() == name; });
    if (same == calls.end()) {
      verdict.obstacle = fmt::format("only the old job's library knows how {} is stored", name);
    } else {
      *old.mutable_user() = same->user();
    }
  }
}

}  // namespace

Terms JudgeAggregateCalls(const OperatorTraits& before, const OperatorTraits& after, const InputChange& change,
                          TermPool& pool, Verdict& verdict) {
  const std::vector<KnownCall> old_calls = KnownCalls(before, change.before, change.before_type, pool);
  const std::vector<KnownCall> new_calls = KnownCalls(after, change.after, change.after_type, pool);
  CallChange calls;
  Terms results(new_calls.size());
  std::vector<bool> is_taken(old_calls.size());
  bool moves = old_calls.size() != new_calls.size();
  for (size_t i = 0; i < new_calls.size(); ++i) {
    const KnownCall& call = new_calls[i];
    const auto continues = [&](const KnownCall& old) {
      return (old.meaning == call.meaning && KeepsEncoding(old.arguments, call.arguments)) || Widens(old, call);
    };
    const size_t old = i < old_calls.size() && continues(old_calls[i])
                           ? i
                           : std::ranges::find_if(old_calls, continues) - old_calls.begin();
    moves |= old != i || old == old_calls.size();
    if (old < old_calls.size()) {
      is_taken[old] = true;
      if (Widens(old_calls[old], call)) {
        moves = true;
        verdict.notes.push_back(old_calls[old].text + " goes on as a DECIMAL.");
      }
      calls.add_origins(static_cast<int32_t>(old));
    } else if (CountsAllRows(call)) {
      calls.add_origins(CallChange::ROW_COUNT);
      verdict.notes.push_back(call.text + " is added, and starts from the number of rows in each group.");
    } else {
      calls.add_origins(CallChange::EMPTY);
      results[i] = EmptyResultOf(call, pool);
    }
  }
  if (!moves) return results;
  std::vector<KnownCall> removed;
  for (size_t old = 0; old < old_calls.size(); ++old) {
    if (!is_taken[old]) removed.push_back(old_calls[old]);
  }
  for (size_t i = 0; i < new_calls.size(); ++i) {
    if (calls.origins(static_cast<int>(i)) == CallChange::EMPTY)
      JudgeEmptyStart(new_calls[i], removed, after.time.closes_windows, change, pool, verdict);
  }
  for (const KnownCall& old : removed) verdict.notes.push_back(old.text + " is removed.");
  if (verdict.notes.empty()) verdict.notes.emplace_back("The aggregates are reordered.");
  *calls.mutable_before()->mutable_calls() = *before.calls;
  *calls.mutable_after()->mutable_calls() = *after.calls;
  TypeToProto(change.before_type, calls.mutable_before()->mutable_input());
  TypeToProto(change.after_type, calls.mutable_after()->mutable_input());
  RebindUserCalls(calls, verdict);
  *verdict.migration.mutable_calls() = std::move(calls);
  return results;
}

}  // namespace weir
