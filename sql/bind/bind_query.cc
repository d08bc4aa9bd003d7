// WITH, VALUES, set operations, ORDER BY and LIMIT.
#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "common/base/strings.h"
#include "sql/bind/binder.h"
#include "sql/bind/select_binder.h"
#include "sql/script_limits.h"

namespace weir::sql {
namespace {

// `input` with its columns cast to `types`.
StatusOr<BoundQuery> CastColumns(const BoundQuery& input, std::span<const Type> types, ColumnTable& columns) {
  BoundQuery result;
  Assignments items;
  for (size_t i = 0; i < types.size(); ++i) {
    WEIR_ASSIGN_OR_RETURN(ExprPtr value, MakeCast(input.columns[i].Ref(), types[i]));
    items.push_back({columns.Add(input.columns[i].name, types[i]), std::move(value)});
    result.columns.push_back({input.columns[i].name, items.back().id, types[i]});
  }
  result.node = Project(input.node, std::move(items));
  return result;
}

BoundQuery UnionAll(std::span<const BoundQuery> inputs, const Origin& origin, ColumnTable& columns) {
  BoundQuery result{.columns = inputs[0].columns};
  for (NamedColumn& column : result.columns) column.id = columns.Add(column.name, column.type);
  step::Union all{.ids = IdsOf(result.columns)};
  Nodes nodes;
  for (const BoundQuery& input : inputs) {
    all.sources.push_back(IdsOf(input.columns));
    nodes.push_back(input.node);
  }
  result.node = MakeNode(std::move(all), std::move(nodes), origin);
  return result;
}

BoundQuery Distinct(const BoundQuery& input, const Origin& origin) {
  return {MakeNode(step::Aggregate{.keys = IdsOf(input.columns)}, {input.node}, origin), input.columns};
}

BoundQuery SemiOrAntiJoin(const BoundQuery& left, const BoundQuery& right, bool intersects, const Origin& origin) {
  step::Join join{.kind = intersects ? step::Join::Kind::kSemi : step::Join::Kind::kAnti};
  for (size_t i = 0; i < left.columns.size(); ++i)
    join.keys.push_back({left.columns[i].id, right.columns[i].id, /*null_safe=*/true});
  return {MakeNode(std::move(join), {left.node, right.node}, origin), left.columns};
}

// INTERSECT ALL and EXCEPT ALL count each row on both sides, and repeat it as often as is left.
BoundQuery CountAndRepeat(std::array<BoundQuery, 2> sides, bool intersects, const Origin& origin,
                          ColumnTable& columns) {
  for (size_t side = 0; side < 2; ++side) {
    const ColumnId is_left = columns.Add("is_left", Type::Boolean());
    sides[side].node = Extend(sides[side].node, {{is_left, MakeBoolean(side == 0)}}, columns);
    sides[side].columns.push_back({"is_left", is_left, Type::Boolean()});
  }
  BoundQuery both = UnionAll(sides, origin, columns);
  const ColumnId is_left = both.columns.back().id;
  both.columns.pop_back();
  const ColumnId left = columns.Add("left_count", Type::BigInt());
  const ColumnId total = columns.Add("total_count", Type::BigInt());
  const NodePtr counted = MakeNode(step::Aggregate{.keys = IdsOf(both.columns),
                                                   .calls = {{.id = left, .function = "COUNT", .filter = is_left},
                                                             {.id = total, .function = "COUNT"}}},
                                   {both.node}, origin);
  const ExprPtr right = KnownCall("-", {columns.Ref(total), columns.Ref(left)});
  const ExprPtr copies = KnownCall("$REPLICATE", {KnownCall(intersects ? "LEAST" : "-", {columns.Ref(left), right})});
  const step::Unnest repeat{.collection = columns.Add("copies", copies->type),
                            .ids = {columns.Add("copy", copies->type.child(0))}};
  return {MakeNode(repeat, {Extend(counted, {{repeat.collection, copies}}, columns)}, origin), both.columns};
}

// Makes each of `types` hold that column of another input too.
Status Widen(std::vector<Type>& types, std::span<const Type> others, std::string_view what, const Span& span) {
  if (others.size() != types.size()) {
    return SqlError(span, fmt::format("the parts of {} have {} and {} columns", what, types.size(), others.size()));
  }
  for (size_t i = 0; i < types.size(); ++i) {
    const std::optional<Type> common = CommonType(types[i], others[i]);
    if (!common) {
      return SqlError(
          span, fmt::format("column {} of {} mixes {} and {}", i + 1, what, types[i].ToString(), others[i].ToString()),
          "CAST one of them");
    }
    types[i] = *common;
  }
  return OkStatus();
}

}  // namespace

Status CheckColumnCount(size_t count, const Span& span) {
  if (count <= kMaxColumns) return OkStatus();
  return SqlError(span, fmt::format("this query has more than {} columns", kMaxColumns));
}

Status ApplyColumnNames(std::span<const ast::Name> names, NamedColumns& columns) {
  if (!names.empty() && names.size() != columns.size()) {
    return SqlError(names.front().span.Through(names.back().span),
                    fmt::format("{} names are given for {} columns", names.size(), columns.size()));
  }
  std::set<std::string_view> seen;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!seen.insert(names[i].text).second)
      return SqlError(names[i].span, fmt::format("the name {} is given twice", Quoted(names[i].text)));
    columns[i].name = names[i].text;
  }
  return OkStatus();
}

SortKey SortKeyOf(const ast::OrderItem& item, ColumnId column) {
  return {column, item.descending, item.nulls_first.value_or(!item.descending)};
}

StatusOr<std::optional<size_t>> OrdinalOf(const ast::Term& term, size_t count) {
  if (term.kind != ast::Term::Kind::kLiteral || !term.literal->type.is_integer()) return std::nullopt;
  const int64_t position = IntegerValue(*term.literal).value_or(0);
  if (position >= 1 && std::cmp_less_equal(position, count)) return position - 1;
  return SqlError(term.span, fmt::format("there is no column {} among the {} that are selected", position, count));
}

NodePtr OrderAndLimit(NodePtr node, std::vector<SortKey> order, const ast::Query& query, Binder::Level level,
                      const ColumnTable& columns) {
  const Origin origin{query.order_by.empty() ? query.span : query.order_by[0].term->span};
  const bool limits = query.limit || query.offset > 0;
  if (query.limit == 0) return Filter(std::move(node), {MakeBoolean(false)}, columns);
  if (limits) {
    const int64_t last = query.limit ? SaturatingAdd(query.offset, *query.limit) : step::Rank::kUnlimited;
    node = MakeNode(step::Rank{.order = order, .first = SaturatingAdd(query.offset, 1), .last = last}, {node}, origin);
  }
  if (order.empty() || level == Binder::Level::kNested) return node;
  return MakeNode(step::Sort{.order = std::move(order), .only_in_batch_mode = limits}, {std::move(node)}, origin);
}

BoundQuery Binder::Rename(const BoundQuery& query) {
  BoundQuery renamed{.columns = query.columns};
  Assignments items;
  for (NamedColumn& column : renamed.columns) {
    items.push_back({columns().Add(column.name, column.type), column.Ref()});
    column.id = items.back().id;
  }
  renamed.node = Project(query.node, std::move(items));
  return renamed;
}

StatusOr<BoundQuery> Binder::BindQuery(const ast::Query& query, const Scope* outer, Level level) {
  if (++nesting_ > kMaxNesting)
    return SqlError(query.span, fmt::format("queries and views nest more than {} deep", kMaxNesting));
  const size_t visible = common_tables_.size();
  for (const ast::CommonTable& table : query.with) {
    WEIR_ASSIGN_OR_RETURN(BoundQuery bound, BindQuery(*table.query, outer));
    WEIR_RETURN_IF_ERROR(ApplyColumnNames(table.columns, bound.columns));
    common_tables_.emplace_back(table.name.text, std::move(bound));
  }
  WEIR_ASSIGN_OR_RETURN(BoundQuery bound, BindBody(query, outer, level));
  common_tables_.resize(visible);
  --nesting_;
  WEIR_RETURN_IF_ERROR(CheckColumnCount(bound.columns.size(), query.span));
  if (bound.node->depth > kMaxPlanDepth || columns().fields().size() > kMaxPlanColumns) {
    return SqlError(query.span, "this statement is too large to plan", "split it into several jobs");
  }
  return bound;
}

StatusOr<BoundQuery> Binder::BindBody(const ast::Query& query, const Scope* outer, Level level) {
  if (std::holds_alternative<ast::Select>(query.body)) return BindSelect(*this, query, outer, level);
  const auto* values = std::get_if<ast::Values>(&query.body);
  const auto* operation = std::get_if<ast::SetOperation>(&query.body);
  WEIR_ASSIGN_OR_RETURN(BoundQuery bound, values != nullptr ? BindValues(*values, outer)
                                          : operation != nullptr
                                              ? BindSetOperation(*operation, outer)
                                              : BindQuery(*std::get<ast::QueryPtr>(query.body), outer,
                                                          query.order_by.empty() ? level : Level::kNested));

  const Scope scope = Scope::Of({}, bound.columns, outer);
  Projector projector(bound.node, columns());
  std::vector<SortKey> order;
  for (const ast::OrderItem& item : query.order_by) {
    WEIR_ASSIGN_OR_RETURN(const std::optional<size_t> ordinal, OrdinalOf(*item.term, bound.columns.size()));
    WEIR_ASSIGN_OR_RETURN(const ExprPtr key, ordinal ? bound.columns[*ordinal].Ref()
                                                     : TermBinder(context_, scope, "ORDER BY").Bind(*item.term));
    order.push_back(SortKeyOf(item, projector.Add(key)));
  }
  bound.node = OrderAndLimit(projector.Finish(), std::move(order), query, level, columns());
  return bound;
}

StatusOr<BoundQuery> Binder::BindValues(const ast::Values& values, const Scope* outer) {
  const Scope scope{.outer = outer};
  std::vector<Exprs> rows;
  std::vector<Type> types;
  for (const ast::TermPtr& row : values.rows) {
    WEIR_ASSIGN_OR_RETURN(rows.emplace_back(), TermBinder(context_, scope, "VALUES").BindAll(row->arguments));
    std::vector<Type> own;
    for (const ExprPtr& value : rows.back()) own.push_back(value->type);
    if (rows.size() == 1) types = own;
    WEIR_RETURN_IF_ERROR(Widen(types, own, "VALUES", row->span));
  }
  const auto new_columns = [&] {
    NamedColumns named;
    for (const Type& type : types) {
      const std::string name = fmt::format("EXPR${}", named.size());
      named.push_back({name, columns().Add(name, type), type});
    }
    return named;
  };

  // Rows that are not constant are each a query of their own.
  std::vector<BoundQuery> parts(1);
  std::vector<Field> fields;
  fields.reserve(types.size());
  for (const Type& type : types) fields.push_back({"", type});
  BatchBuilder constants(Type::Row(std::move(fields)));
  for (size_t r = 0; r < rows.size(); ++r) {
    for (size_t i = 0; i < types.size(); ++i) {
      WEIR_ASSIGN_OR_RETURN(const ExprPtr cast, At(values.rows[r]->span, MakeCast(rows[r][i], types[i])));
      rows[r][i] = FoldConstants(cast, context_.evaluation);
    }
    if (std::ranges::all_of(rows[r], [](const ExprPtr& value) { return IsLiteral(*value); })) {
      for (size_t i = 0; i < types.size(); ++i) constants.column(i).AppendRow(*rows[r][i]->literal, 0);
      constants.EndRow();
      continue;
    }
    BoundQuery& part = parts.emplace_back(BoundQuery{.columns = new_columns()});
    Assignments items;
    for (size_t i = 0; i < types.size(); ++i) items.push_back({part.columns[i].id, rows[r][i]});
    part.node = Project(SingleRow(), std::move(items));
  }
  parts[0].columns = new_columns();
  parts[0].node = MakeNode(step::Values{IdsOf(parts[0].columns), constants.Finish()}, {});
  return parts.size() == 1 ? parts[0] : UnionAll(parts, {values.rows[0]->span}, columns());
}

StatusOr<BoundQuery> Binder::BindSetOperation(const ast::SetOperation& operation, const Scope* outer) {
  const Origin origin{operation.name.span};
  std::vector<BoundQuery> inputs;
  std::vector<Type> types;
  for (const ast::QueryPtr& query : operation.inputs) {
    WEIR_ASSIGN_OR_RETURN(inputs.emplace_back(), BindQuery(*query, outer));
    std::vector<Type> own;
    for (const NamedColumn& column : inputs.back().columns) own.push_back(column.type);
    if (inputs.size() == 1) types = own;
    WEIR_RETURN_IF_ERROR(Widen(types, own, operation.name.text, query->span));
  }
  for (BoundQuery& input : inputs) {
    WEIR_ASSIGN_OR_RETURN(input, At(origin.span, CastColumns(input, types, columns())));
  }
  const bool intersects = operation.name.text == "INTERSECT";
  BoundQuery result = inputs[0];
  if (operation.name.text == "UNION") {
    result = UnionAll(inputs, origin, columns());
    return operation.all ? result : Distinct(result, origin);
  }
  if (!operation.all) result = Distinct(result, origin);
  for (size_t i = 1; i < inputs.size() && result.node->depth <= kMaxPlanDepth; ++i) {
    result = operation.all ? CountAndRepeat({result, inputs[i]}, intersects, origin, columns())
                           : SemiOrAntiJoin(result, inputs[i], intersects, origin);
  }
  return result;
}

}  // namespace weir::sql
