#include "sql/optimize/key_lookup.h"

#include <algorithm>
#include <utility>

#include "common/base/strings.h"
#include "common/connector/key_lookup.h"

namespace weir::sql {
namespace {

// A chain of Calcs, in terms of the Scan below it.
struct Flattened {
  NodePtr scan;
  Substitution values;
  Exprs filters;
};

// An error at `span` if an expression grows too large, as it can double with each Calc.
StatusOr<Flattened> Flatten(const NodePtr& node, const Span& span) {
  const auto* calc = node->As<step::Calc>();
  if (calc == nullptr) return Flattened{node};
  WEIR_ASSIGN_OR_RETURN(Flattened below, Flatten(node->inputs[0], span));
  for (const ExprPtr& filter : calc->filters) {
    below.filters.push_back(Substitute(filter, below.values));
    WEIR_RETURN_IF_ERROR(CheckSize(*below.filters.back(), span));
  }
  Substitution values;
  for (const auto& [id, expr] : calc->items) {
    values[id] = Substitute(expr, below.values);
    WEIR_RETURN_IF_ERROR(CheckSize(*values[id], span));
  }
  below.values = std::move(values);
  return below;
}

bool IsExact(const Type& type) { return type.is_integer() || type.id() == TypeId::kDecimal; }

// Whether values that differ still do after the cast, and keep their meaning.
bool Widens(const Type& from, const Type& to) {
  if (from.is_integer() && to.id() == TypeId::kVarchar) return to.precision() == kMaxLength;
  const bool same_kind = from.id() == to.id() || (IsExact(from) && to.is_numeric()) ||
                         (from.is_floating() && to.is_floating()) || (from.is_text() && to.id() == TypeId::kVarchar);
  return same_kind && CommonType(from, to) == to;
}

// See LookupRequest::keys.
bool IsAskable(const Expr& value, const step::Scan& scan) {
  if (IsColumn(value)) return !value.type.is_nested() && Contains(scan.fields, value.column);
  if (!value.IsCall("CAST")) return false;
  const Expr& inner = *value.arguments[0];
  return Widens(inner.type, value.type) && IsAskable(inner, scan);
}

// `c.region = 'eu'` narrows what is fetched, and may complete the columns of an index.
void AddConstantKeys(step::Join& join, Nodes& inputs, Assignments& right, const Flattened& table,
                     ColumnTable& columns) {
  Projector left(inputs[0], columns);
  for (const ExprPtr& condition : join.conditions) {
    if (!condition->IsCall("=")) continue;
    const size_t constant = IsLiteral(*condition->arguments[0]) ? 0 : 1;
    const ExprPtr value = Substitute(condition->arguments[1 - constant], table.values);
    const std::optional<Type> type = CommonType(value->type, condition->arguments[constant]->type);
    if (!IsLiteral(*condition->arguments[constant]) || !type ||
        !IsSubset(ColumnsOf(*condition), SetOf(inputs[1]->outputs))) {
      continue;
    }
    const StatusOr<ExprPtr> asked = MakeCast(condition->arguments[constant], *type);
    const StatusOr<ExprPtr> compared = MakeCast(value, *type);
    if (!asked.ok() || !compared.ok() || !IsAskable(**compared, *table.scan->As<step::Scan>())) continue;
    right.push_back({columns.AddFor(**compared), *compared});
    join.keys.push_back({left.Add(*asked), right.back().id});
  }
  inputs[0] = left.Finish();
}

NodePtr OwnScan(const Node& node, const step::Join& join) {
  step::Scan scan = *node.As<step::Scan>();
  scan.lookup = step::Scan::Lookup::kByKey;
  scan.watermark = nullptr;
  if (join.miss_attempts > 0) {
    scan.table.options[kLookupMissAttempts] = std::to_string(join.miss_attempts);
    scan.table.options[kLookupMissDelay] = fmt::format("{} ms", join.miss_delay);
  }
  return MakeNode(std::move(scan), {}, node.origin);
}

}  // namespace

bool ServesKeys(const NodePtr& node) {
  if (node->As<step::Calc>() != nullptr) return ServesKeys(node->inputs[0]);
  const auto* scan = node->As<step::Scan>();
  return scan != nullptr && scan->serves_keys;
}

Status CompleteKeyLookup(step::Join& join, Nodes& inputs, const Span& span, ColumnTable& columns) {
  WEIR_ASSIGN_OR_RETURN(const Flattened table, Flatten(inputs[1], span));
  const auto value_of = [&](ColumnId id) { return Substitute(columns.Ref(id), table.values); };
  const auto is_askable = [&](ColumnId id) { return IsAskable(*value_of(id), *table.scan->As<step::Scan>()); };
  std::erase_if(join.keys, [&](const step::Join::Key& key) {
    if (!key.null_safe && is_askable(key.right)) return false;
    join.conditions.push_back(
        KnownCall(key.null_safe ? "IS NOT DISTINCT FROM" : "=", {columns.Ref(key.left), columns.Ref(key.right)}));
    return true;
  });

  // Filters become a column that the join tests. They still guard what could fail.
  const ExprPtr passes = JoinConjuncts(table.filters);
  Assignments right;
  for (const ColumnId id : inputs[1]->outputs) {
    ExprPtr value = value_of(id);
    if (passes && !is_askable(id))
      value = CanFail(*value) ? KnownCall("CASE", {passes, value, MakeNull(value->type)}) : Guarded(passes, value);
    right.push_back({id, std::move(value)});
  }
  AddConstantKeys(join, inputs, right, table, columns);
  if (join.keys.empty()) {
    return SqlError(span,
                    fmt::format("the lookup join to {} needs an equality on one of the table's stored columns",
                                Quoted(join.versioned_table)),
                    "move functions and casts to the left side, or leave out FOR SYSTEM_TIME AS OF");
  }
  if (passes) {
    right.push_back({columns.Add("passes", Type::Boolean()), passes});
    join.conditions.insert(join.conditions.begin(), columns.Ref(right.back().id));
  }
  join.strategy = step::Join::Strategy::kKeyLookup;
  // A retraction has to go where its row went.
  join.broadcast &= !inputs[0]->traits.updating;
  inputs[1] = Project(OwnScan(*table.scan, join), std::move(right));
  return OkStatus();
}

}  // namespace weir::sql
