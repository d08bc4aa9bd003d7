// GROUP BY, and the aggregates of a SELECT.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sql/bind/term_binder.h"

namespace weir::sql {

// Clauses after GROUP BY are bound over the input's columns, with a column standing for each aggregate.
// Regroup then moves such an expression onto the groups.
class Grouping {
 public:
  using KeyBinder = std::function<StatusOr<ExprPtr>(const ast::Term&)>;

  // `terms` binds over the input, and is borrowed.
  Grouping(PlanContext& context, const TermBinder& terms) : context_(context), terms_(terms) {}

  Status BindKeys(std::span<const ast::GroupItem> items, const KeyBinder& bind_key);
  // Null unless the term is an aggregate, GROUPING, or a bound of the group window.
  StatusOr<ExprPtr> Bind(const ast::Term& term);
  // Remembers where a column is named, in case it turns out not to be grouped.
  void NoteUse(const Expr& value, const Span& span);
  bool has_aggregates() const { return !aggregates_.empty(); }

  NodePtr Apply(const NodePtr& input, const Origin& origin);
  // REQUIRES: Apply has run.
  StatusOr<ExprPtr> Regroup(const ExprPtr& expr) const;

 private:
  // Indexes of keys.
  using KeySet = std::set<size_t>;
  using KeySets = std::vector<KeySet>;
  struct GroupWindow {
    std::string function;
    Exprs arguments;
    Window window;
    Span span;
  };

  StatusOr<KeySets> BindItem(const ast::GroupItem& item, const KeyBinder& bind_key);
  StatusOr<KeySet> BindTerms(std::span<const ast::TermPtr> terms, const KeyBinder& bind_key);
  Status BindGroupWindow(const ast::Term& call);
  StatusOr<ExprPtr> BindWindowBound(const ast::Term& call);
  StatusOr<ExprPtr> BindGroupingMask(const ast::Term& call);
  std::optional<size_t> FindKey(const Expr& expr) const;
  NodePtr ExpandSets(NodePtr input);

  PlanContext& context_;
  const TermBinder& terms_;
  Exprs keys_;
  KeySets sets_ = {{}};
  std::optional<GroupWindow> window_;
  // Holds the number of the grouping set, from 1.
  std::optional<ColumnId> set_number_;
  std::vector<std::pair<ColumnId, BoundAggregate>> aggregates_;
  std::map<ColumnId, Span> uses_;
  // Set by Apply.
  ColumnIds key_ids_;
  ColumnSet input_columns_;
};

}  // namespace weir::sql
