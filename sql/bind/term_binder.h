// From expressions as written to typed ones.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "sql/bind/scope.h"
#include "sql/logical/plan.h"

namespace weir::sql {

// An aggregate call whose arguments are not yet columns.
struct BoundAggregate {
  std::string function;
  Exprs arguments;
  bool distinct = false;
  ExprPtr filter;
  Type result;
  // In place of `function`, which is then empty.
  UserFunctionPtr user;

  // For naming its column.
  std::string LowerCaseName() const;
  // Its FILTER guards its arguments, unless it shares their DISTINCT values with another call.
  AggregateCall Place(ColumnId id, Projector& projector, bool shares_values = false) const;
};

// Counts one level of the binder's recursion while it lives. The parser limits each expression and each FROM, but
// subqueries and views put them inside one another.
class BindLevel {
 public:
  explicit BindLevel(const PlanContext& context) : depth_(context.bind_depth) { ++depth_; }
  BindLevel(const BindLevel&) = delete;
  BindLevel& operator=(const BindLevel&) = delete;
  ~BindLevel() { --depth_; }

  // An error at `span` if this level is too deep.
  Status Check(const Span& span) const;

 private:
  int& depth_;
};

// Binds scalar expressions. Aggregates, window functions and subqueries mean something only in
// some clauses, so they are errors unless the clause's extension takes them.
class TermBinder {
 public:
  // Sees every term first, and gives null to leave it to the binder.
  using Extension = std::function<StatusOr<ExprPtr>(const ast::Term&)>;

  // `clause` is for messages, such as "WHERE". The context and the scope are borrowed.
  TermBinder(const PlanContext& context, const Scope& scope, std::string_view clause, Extension extension = nullptr)
      : context_(context), scope_(scope), clause_(clause), extension_(std::move(extension)) {}

  StatusOr<ExprPtr> Bind(const ast::Term& term) const;
  StatusOr<Exprs> BindAll(std::span<const ast::TermPtr> terms) const;
  // A BOOLEAN.
  StatusOr<ExprPtr> BindCondition(const ast::Term& term) const;
  // The call itself, with its arguments bound by this binder.
  StatusOr<BoundAggregate> BindAggregate(const ast::Term& call) const;
  // The ARRAY of the rows that a user's table function gives.
  StatusOr<ExprPtr> BindTableCall(const ast::Term& call) const;
  // Whether it calls an aggregate function, with or without OVER.
  bool IsAggregate(const ast::Term& term) const;

  // Constants. `what` begins a sentence, such as "the size of TUMBLE".
  StatusOr<int64_t> BindCount(const ast::Term& term, std::string_view what) const;
  StatusOr<Millis> BindDuration(const ast::Term& term, std::string_view what) const;

 private:
  StatusOr<ExprPtr> BindName(const ast::Term& name) const;
  StatusOr<ExprPtr> BindCall(const ast::Term& call) const;
  StatusOr<ExprPtr> BindUserCall(const ast::Term& call, const FunctionDefinition& function) const;
  StatusOr<ExprPtr> BindSimpleCase(const ast::Term& call) const;
  Status CheckScalarCall(const ast::Term& call) const;

  const PlanContext& context_;
  const Scope& scope_;
  std::string_view clause_;
  Extension extension_;
};

// MakeCall for a comparison, but rows are compared field by field.
StatusOr<ExprPtr> Compare(std::string_view comparison, const ExprPtr& left, const ExprPtr& right);

}  // namespace weir::sql
