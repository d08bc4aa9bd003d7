// Subqueries in expressions.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "sql/bind/binder.h"

namespace weir::sql {

// While a clause is bound, each of its subqueries stands as a column. Joins supply those afterwards.
class Subqueries {
 public:
  // The scope is that of the clause, and is borrowed.
  Subqueries(Binder& binder, const Scope& scope) : binder_(binder), scope_(scope) {}

  // Null unless the term is a subquery. `terms` binds the left side of IN and the like.
  StatusOr<ExprPtr> Bind(const ast::Term& term, const TermBinder& terms);
  // For a clause that has no other extension.
  TermBinder::Extension AsExtension();

  bool empty() const { return pending_.empty(); }
  // Changes the expressions by which the subqueries compare with the outer row.
  Status RewriteOperands(const std::function<StatusOr<ExprPtr>(const ExprPtr&)>& rewrite);
  // Adds the columns of the subqueries so far, but for those that read any of `unavailable`.
  StatusOr<NodePtr> AttachThoseOver(NodePtr node, const ColumnSet& unavailable = {});

  // Filters by a condition of WHERE, with semi and anti joins where they serve.
  StatusOr<NodePtr> FilterBy(NodePtr node, const ast::Term& condition);

 private:
  struct Pending {
    ColumnId result = 0;
    NodePtr inner;
    // The value of a scalar subquery. Without it, `result` is TRUE if a row passes `condition`, and otherwise NULL.
    std::optional<ColumnId> value;
    ExprPtr condition;
    Span span;
  };
  struct Comparison {
    BoundQuery inner;
    Exprs operands;
    ExprPtr condition;
  };

  StatusOr<Comparison> BindComparison(const ast::Term& term, const TermBinder& terms);
  ExprPtr Exists(const NodePtr& inner, const ExprPtr& condition, const Span& span);
  // Whether the comparison is NULL for some row.
  ExprPtr SomeUnknown(const Comparison& comparison, const Span& span);
  StatusOr<NodePtr> Attach(const NodePtr& node, const Pending& subquery);

  Binder& binder_;
  const Scope& scope_;
  std::vector<Pending> pending_;
};

}  // namespace weir::sql
