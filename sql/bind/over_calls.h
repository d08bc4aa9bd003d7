// Functions with OVER.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "sql/bind/term_binder.h"

namespace weir::sql {

// While a SELECT is bound, each such call stands as a column. Steps supply those afterwards.
class OverCalls {
 public:
  OverCalls(PlanContext& context, std::span<const ast::NamedWindow> named) : context_(context), named_(named) {}

  // `terms` binds the arguments and the window.
  StatusOr<ExprPtr> Bind(const ast::Term& call, const TermBinder& terms);
  ColumnSet ids() const;
  Status RewriteInputs(const std::function<StatusOr<ExprPtr>(const ExprPtr&)>& rewrite);
  // Adds the calls' columns. An error if they need too many steps.
  StatusOr<NodePtr> Apply(NodePtr node) const;

 private:
  struct BoundWindow {
    Exprs keys;
    Exprs order_values;
    // Their columns are yet to be set.
    std::vector<SortKey> order;
    step::Over::Frame frame;
    Span span;
  };
  struct Call {
    ColumnId id = 0;
    BoundAggregate function;
    int64_t offset = 0;
    BoundWindow window;
  };

  StatusOr<ast::WindowSpec> WithBase(ast::WindowSpec spec, size_t visible) const;
  StatusOr<BoundWindow> BindWindow(const ast::WindowSpec& written, const TermBinder& terms) const;
  StatusOr<ExprPtr> BindNeighbour(const ast::Term& call, const BoundWindow& window, const TermBinder& terms);
  StatusOr<ExprPtr> BindDistribution(const ast::Term& call, BoundWindow window, const TermBinder& terms);
  ExprPtr Add(BoundAggregate function, const BoundWindow& window, int64_t offset = 0);

  PlanContext& context_;
  std::span<const ast::NamedWindow> named_;
  std::vector<Call> calls_;
};

}  // namespace weir::sql
