// The FROM clause: aliases, joins, UNNEST and window table functions.
#include <algorithm>
#include <array>
#include <set>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "sql/bind/binder.h"
#include "sql/bind/decorrelate.h"
#include "sql/bind/match_binder.h"
#include "sql/bind/subqueries.h"
#include "sql/bind/windows.h"

namespace weir::sql {
namespace {

using JoinKind = step::Join::Kind;

Status ApplyAlias(const ast::Relation& relation, Scope& scope) {
  if (!relation.alias) return OkStatus();
  NamedColumns columns = scope.columns;
  WEIR_RETURN_IF_ERROR(ApplyColumnNames(relation.column_aliases, columns));
  scope = Scope::Of({relation.alias->text}, columns, scope.outer);
  return OkStatus();
}

StatusOr<Scope> SideBySide(Scope left, const Scope& right, const Span& span) {
  for (const Scope::Table& table : right.tables) {
    if (!table.name.empty() && std::ranges::find(left.tables, table.name, &Scope::Table::name) != left.tables.end()) {
      return SqlError(span, fmt::format("FROM has two tables named {}", Quoted(table.name.back())),
                      "give each an alias of its own");
    }
  }
  Append(left.tables, right.tables);
  Append(left.columns, right.columns);
  return left;
}

std::vector<ast::Name> SharedNames(const ast::Relation& relation, const Scope& left, const Scope& right) {
  const auto& join = std::get<ast::Join>(relation.node);
  std::vector<ast::Name> names = join.using_columns;
  for (const NamedColumn& column : left.columns) {
    if (join.natural && right.HasColumn(column.name)) names.push_back({column.name, relation.span});
  }
  return names;
}

// The columns of USING or NATURAL appear once, and first. Gives what the join must then compute.
StatusOr<Assignments> MergeSharedColumns(std::span<const ast::Name> names, std::array<Scope, 2> sides, step::Join& join,
                                         Scope& joined, ColumnTable& columns) {
  Assignments merged;
  for (const ast::Name& name : names) {
    Exprs values;
    for (Scope& side : sides) {
      side.outer = nullptr;
      WEIR_ASSIGN_OR_RETURN(values.emplace_back(), side.Resolve({{name}}));
      std::erase_if(joined.columns, [&](const NamedColumn& column) { return column.id == values.back()->column; });
    }
    WEIR_ASSIGN_OR_RETURN(join.conditions.emplace_back(), At(name.span, Compare("=", values[0], values[1])));
    WEIR_ASSIGN_OR_RETURN(ExprPtr value, join.kind == JoinKind::kFull ? At(name.span, MakeCall("COALESCE", values))
                                                                      : values[join.kind == JoinKind::kRight ? 1 : 0]);
    const NamedColumn column{name.text, columns.Add(name.text, value->type), value->type};
    joined.columns.insert(joined.columns.begin() + merged.size(), column);
    merged.push_back({column.id, std::move(value)});
  }
  return merged;
}

const ast::Name* HintValue(const ast::Hint& hint, std::string_view key) {
  const auto found = std::ranges::find(hint.arguments, key, [](const ast::Property& one) { return one.key.text; });
  return found == hint.arguments.end() ? nullptr : &found->value;
}

// LOOKUP('retry-predicate' = 'lookup_miss', ...).
Status BindMissRetries(const ast::Hint& hint, step::Join& join) {
  const auto is = [&](std::string_view key, std::string_view value) {
    return HintValue(hint, key) != nullptr && EqualsIgnoreCase(HintValue(hint, key)->text, value);
  };
  if (HintValue(hint, "retry-predicate") == nullptr) return OkStatus();
  const ast::Name* delay = HintValue(hint, "fixed-delay");
  const ast::Name* attempts = HintValue(hint, "max-attempts");
  join.miss_attempts = attempts != nullptr ? ToInteger(attempts->text).value_or(0) : 0;
  if (!is("retry-predicate", "lookup_miss") || !is("retry-strategy", "fixed_delay") || delay == nullptr ||
      join.miss_attempts < 1) {
    return SqlError(hint.name.span, "the hint LOOKUP does not say how to retry",
                    "write 'retry-predicate' = 'lookup_miss', 'retry-strategy' = 'fixed_delay', "
                    "'fixed-delay' = '1 s', 'max-attempts' = '3'");
  }
  WEIR_ASSIGN_OR_RETURN(join.miss_delay, At(delay->span, ParseDuration(delay->text)));
  return OkStatus();
}

// SHUFFLE_HASH(t), or Flink's LOOKUP('table' = 't', ...), where `names` are those of the right side.
Status BindLookupHint(const ast::Hint& hint, std::span<const std::string> names, step::Join& join) {
  const auto is_named = [&](const ast::Name& name) { return std::ranges::count(names, name.text) > 0; };
  if (hint.name.text == "SHUFFLE_HASH" && std::ranges::any_of(hint.arguments, is_named, &ast::Property::key))
    join.broadcast = false;
  const ast::Name* table = HintValue(hint, "table");
  if (hint.name.text != "LOOKUP" || table == nullptr || !is_named(*table)) return OkStatus();
  const ast::Name* shuffle = HintValue(hint, "shuffle");
  if (shuffle != nullptr && EqualsIgnoreCase(shuffle->text, "true")) join.broadcast = false;
  return BindMissRetries(hint, join);
}

Status BindVersion(const ast::Relation& right, const Scope& left, const PlanContext& context,
                   std::span<const ast::Hint> hints, step::Join& join) {
  WEIR_ASSIGN_OR_RETURN(const ExprPtr time, TermBinder(context, left, "FOR SYSTEM_TIME AS OF").Bind(*right.as_of));
  if (!IsColumn(*time) || !time->type.is_timestamp()) {
    return NotSupported(right.as_of->span, "FOR SYSTEM_TIME AS OF anything but a time attribute of the left side");
  }
  if (join.pads_left()) return NotSupported(right.span, "a RIGHT or FULL temporal join");
  const auto* table = std::get_if<ast::TableName>(&right.node);
  join.strategy = step::Join::Strategy::kTemporal;
  join.left_time = time->column;
  join.versioned_table =
      table != nullptr ? table->path.ToString() : right.alias.value_or(ast::Name{"the subquery"}).text;
  const std::array names = {join.versioned_table, right.alias.value_or(ast::Name()).text};
  join.broadcast = true;
  for (const ast::Hint& hint : hints) WEIR_RETURN_IF_ERROR(BindLookupHint(hint, names, join));
  return OkStatus();
}

// Null unless the relation calls one.
const FunctionDefinition* TemporalFunctionOf(const ast::Relation& relation, const PlanContext& context) {
  const auto* unnest = std::get_if<ast::Unnest>(&relation.node);
  if (unnest == nullptr || !unnest->is_function) return nullptr;
  const FunctionDefinition* function = context.functions->Find(unnest->collection->function);
  return function != nullptr && function->role == FunctionRole::kTemporal ? function : nullptr;
}

std::vector<Field> UnnestedFields(const Type& collection) {
  if (collection.id() == TypeId::kMap) return {{"KEY", collection.child(0)}, {"VALUE", collection.child(1)}};
  const Type& element = collection.child(0);
  if (element.id() == TypeId::kRow) return {element.fields().begin(), element.fields().end()};
  return {{"EXPR$0", element}};
}

}  // namespace

StatusOr<Origin> Binder::OriginOf(const Span& span, const Scope& scope, std::span<const ast::Hint> hints) {
  const auto hint = std::ranges::find_if(hints, [](const ast::Hint& one) { return one.name.text == "STATE_TTL"; });
  if (hint == hints.end()) return Origin{span};
  std::set<Millis> lives;
  for (const Scope::Table& table : scope.tables) {
    Millis ttl = context_.options.Integer(opt::kStateTtl);
    for (const ast::Property& argument : hint->arguments) {
      if (table.name.empty() || argument.key.text != table.name.back()) continue;
      WEIR_ASSIGN_OR_RETURN(ttl, At(argument.key.span, ParseDuration(argument.value.text)));
    }
    lives.insert(ttl == 0 ? kMaxTime : ttl);
  }
  if (lives.size() > 1)
    context_.warnings.push_back(
        {hint->name.span, "warning: all inputs of a step keep their state for the longest of their STATE_TTLs"});
  return Origin{span, lives.empty() || *lives.rbegin() == kMaxTime ? 0 : *lives.rbegin()};
}

StatusOr<BoundFrom> Binder::BindFrom(const ast::Relation& relation, const Scope* outer,
                                     std::span<const ast::Hint> hints) {
  const BindLevel level(context_);
  WEIR_RETURN_IF_ERROR(level.Check(relation.span));
  const auto unnamed = [&](StatusOr<BoundQuery> query) -> StatusOr<BoundFrom> {
    WEIR_RETURN_IF_ERROR(query.status());
    return BoundFrom{query->node, Scope::Of({}, query->columns, outer)};
  };
  if (std::holds_alternative<ast::Unnest>(relation.node))
    return BindUnnest(relation, {SingleRow(), {.outer = outer}}, /*keeps_empty=*/false);
  WEIR_ASSIGN_OR_RETURN(
      BoundFrom from,
      std::visit(
          Overloaded{
              [&](const ast::TableName& name) { return BindTableName(name, outer); },
              [&](const ast::Subquery& subquery) { return unnamed(BindQuery(*subquery.query, outer)); },
              [&](const ast::WindowFunction& function) { return unnamed(BindWindowFunction(function, outer)); },
              [&](const ast::MatchRecognize& match) { return unnamed(BindMatch(*this, match, relation.span, outer)); },
              [&](const auto&) { return BindJoin(relation, outer, hints); }},
          relation.node));
  WEIR_RETURN_IF_ERROR(ApplyAlias(relation, from.scope));
  return from;
}

StatusOr<BoundFrom> Binder::BindJoin(const ast::Relation& relation, const Scope* outer,
                                     std::span<const ast::Hint> hints) {
  const auto& syntax = std::get<ast::Join>(relation.node);
  step::Join join{.kind = static_cast<JoinKind>(syntax.kind)};
  if (syntax.left->as_of)
    return NotSupported(syntax.left->as_of->span, "FOR SYSTEM_TIME AS OF on the left side of a join");
  WEIR_ASSIGN_OR_RETURN(BoundFrom left, BindFrom(*syntax.left, outer, hints));
  const bool temporal = TemporalFunctionOf(*syntax.right, context_) != nullptr;
  if (!temporal && std::holds_alternative<ast::Unnest>(syntax.right->node)) {
    if (join.pads_left() || syntax.natural || !syntax.using_columns.empty())
      return NotSupported(relation.span, "this kind of join to UNNEST");
    WEIR_ASSIGN_OR_RETURN(BoundFrom joined, BindUnnest(*syntax.right, std::move(left), join.pads_right()));
    if (!syntax.condition) return joined;
    WEIR_ASSIGN_OR_RETURN(const ExprPtr condition,
                          TermBinder(context_, joined.scope, "ON").BindCondition(*syntax.condition));
    if (join.pads_right() && !IsTrue(*FoldConstants(condition, context_.evaluation))) {
      return NotSupported(syntax.condition->span, "LEFT JOIN UNNEST on anything but TRUE");
    }
    return BoundFrom{Filter(joined.node, {condition}, columns()), joined.scope};
  }

  const auto* subquery = std::get_if<ast::Subquery>(&syntax.right->node);
  const bool lateral = subquery != nullptr && subquery->lateral;
  if (lateral && join.pads_left()) return NotSupported(relation.span, "a RIGHT or FULL join to a LATERAL query");
  WEIR_ASSIGN_OR_RETURN(BoundFrom right, temporal ? BindTemporalFunction(*syntax.right, left.scope, join)
                                                  : BindFrom(*syntax.right, lateral ? &left.scope : outer));
  if (syntax.right->as_of) WEIR_RETURN_IF_ERROR(BindVersion(*syntax.right, left.scope, context_, hints, join));
  if (join.pads_left()) left.scope.MakeNullable();
  if (join.pads_right()) right.scope.MakeNullable();
  WEIR_ASSIGN_OR_RETURN(Scope scope, SideBySide(left.scope, right.scope, syntax.right->span));
  WEIR_ASSIGN_OR_RETURN(const Origin origin, OriginOf(relation.span, scope, hints));
  WEIR_ASSIGN_OR_RETURN(const Assignments merged,
                        MergeSharedColumns(SharedNames(relation, left.scope, right.scope), {left.scope, right.scope},
                                           join, scope, columns()));

  Subqueries subqueries(*this, scope);
  ExprPtr condition = MakeBoolean(true);
  if (syntax.condition) {
    WEIR_ASSIGN_OR_RETURN(condition,
                          TermBinder(context_, scope, "ON", subqueries.AsExtension()).BindCondition(*syntax.condition));
  }
  SplitConjuncts(condition, join.conditions);
  // A subquery that looks at one side only becomes a column of that side.
  WEIR_ASSIGN_OR_RETURN(left.node, subqueries.AttachThoseOver(left.node, SetOf(right.node->outputs)));
  WEIR_ASSIGN_OR_RETURN(right.node, subqueries.AttachThoseOver(right.node, SetOf(left.node->outputs)));
  Exprs later;
  if (!subqueries.empty()) {
    if (join.kind != JoinKind::kInner)
      return NotSupported(syntax.condition->span, "a subquery over both sides in the ON of an outer join");
    later = std::exchange(join.conditions, {});
  }
  WEIR_ASSIGN_OR_RETURN(NodePtr node, CorrelatedJoin(std::move(join), left.node, right.node, origin, columns()));
  WEIR_ASSIGN_OR_RETURN(node, subqueries.AttachThoseOver(node));
  return BoundFrom{Extend(Filter(node, later, columns()), merged, columns()), std::move(scope)};
}

StatusOr<BoundFrom> Binder::BindUnnest(const ast::Relation& relation, BoundFrom left, bool keeps_empty) {
  const auto& syntax = std::get<ast::Unnest>(relation.node);
  const TermBinder terms(context_, left.scope, syntax.is_function ? "a table function" : "UNNEST");
  WEIR_ASSIGN_OR_RETURN(const ExprPtr collection,
                        syntax.is_function ? terms.BindTableCall(*syntax.collection) : terms.Bind(*syntax.collection));
  if (collection->type.layout() != Layout::kList) {
    return SqlError(syntax.collection->span,
                    fmt::format("UNNEST takes an ARRAY, a MAP or a MULTISET, not {}", collection->type.ToString()));
  }
  std::vector<Field> fields = UnnestedFields(collection->type);
  if (fields.size() == 1 && relation.alias && collection->type.child(0).id() != TypeId::kRow)
    fields[0].name = relation.alias->text;
  if (syntax.with_ordinality) fields.push_back({"ORDINALITY", Type::Int()});
  NamedColumns elements;
  for (const auto& [name, type] : fields)
    elements.push_back({name, columns().Add(name, type.WithNullable(true)), type.WithNullable(true)});
  const step::Unnest unnest{columns().AddFor(*collection), IdsOf(elements), syntax.with_ordinality, keeps_empty};
  Scope own = Scope::Of({}, elements);
  WEIR_RETURN_IF_ERROR(ApplyAlias(relation, own));
  WEIR_ASSIGN_OR_RETURN(Scope scope, SideBySide(std::move(left.scope), own, relation.span));
  return BoundFrom{MakeNode(unnest, {Extend(left.node, {{unnest.collection, collection}}, columns())}, {relation.span}),
                   std::move(scope)};
}

StatusOr<BoundFrom> Binder::BindTemporalFunction(const ast::Relation& relation, const Scope& left, step::Join& join) {
  const FunctionDefinition& function = *TemporalFunctionOf(relation, context_);
  const ast::Term& call = *std::get<ast::Unnest>(relation.node).collection;
  if (call.arguments.size() != 1)
    return SqlError(call.span, fmt::format("{} takes one argument, a time attribute of the left side", call.function));
  const ast::Relation version{.span = relation.span, .as_of = call.arguments[0], .alias = ast::Name{call.function}};
  WEIR_RETURN_IF_ERROR(BindVersion(version, left, context_, {}, join));
  WEIR_ASSIGN_OR_RETURN(BoundFrom table, BindTableName({function.table}, nullptr));
  step::Deduplicate latest{.keep_last = true};
  for (const ast::Name& name : function.primary_key) {
    WEIR_ASSIGN_OR_RETURN(const ExprPtr key, table.scope.Resolve({{name}}));
    latest.keys.push_back(key->column);
  }
  if (function.time) {
    WEIR_ASSIGN_OR_RETURN(const ExprPtr time, table.scope.Resolve({{*function.time}}));
    if (!table.node->traits.IsProcessingTime(time->column)) latest.time = time->column;
  }
  table = {MakeNode(std::move(latest), {table.node}, {call.span}), Scope::Of({}, table.scope.columns)};
  WEIR_RETURN_IF_ERROR(ApplyAlias(relation, table.scope));
  return table;
}

StatusOr<BoundQuery> Binder::BindWindowFunction(const ast::WindowFunction& function, const Scope* outer) {
  WEIR_ASSIGN_OR_RETURN(BoundFrom input, BindFrom(*function.input, outer));
  input.scope.outer = nullptr;
  const TermBinder terms(context_, input.scope, function.function.text);
  WEIR_ASSIGN_OR_RETURN(const ExprPtr time, terms.Bind(*function.time_column));
  if (!IsColumn(*time)) return SqlError(function.time_column->span, "DESCRIPTOR takes the name of a column");
  WEIR_ASSIGN_OR_RETURN(const Window window,
                        BindWindow(function.function, time, function.time_column->span, function.intervals, context_));
  if (!function.partition_by.empty() && window.kind != Window::Kind::kSession) {
    return SqlError(function.partition_by[0]->span, function.function.text + " takes no PARTITION BY");
  }
  WEIR_ASSIGN_OR_RETURN(const Exprs keys, terms.BindAll(function.partition_by));
  Projector projector(input.node, columns());
  const step::WindowAssign assign{window, projector.AddAll(keys)};
  BoundQuery result{MakeNode(assign, {projector.Finish()}, {function.time_column->span}), input.scope.columns};
  for (const ColumnId id : {window.start, window.end, window.last_instant}) {
    // The bounds of an earlier window give way, as the two could not be told apart.
    std::erase_if(result.columns, [&](const NamedColumn& column) { return column.name == columns().name(id); });
    result.columns.push_back({columns().name(id), id, columns().type(id)});
  }
  return result;
}

}  // namespace weir::sql
