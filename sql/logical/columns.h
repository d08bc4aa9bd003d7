// A plan names columns by ids that hold for the whole statement, and turns them into positions only
// at the very end. So a rewrite can move a step or drop a column without renumbering anything, and a
// subquery's reference to its outer query is simply an id that its input does not produce.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "common/expr/expr.h"

namespace weir::sql {

// What Expr::column holds in a plan.
using ColumnId = uint32_t;
using ColumnIds = std::vector<ColumnId>;
using ColumnSet = std::set<ColumnId>;
using Exprs = std::vector<ExprPtr>;
using Substitution = std::map<ColumnId, ExprPtr>;

// The name and type of every column of one statement. Names are for people, and may repeat.
class ColumnTable {
 public:
  ColumnId Add(std::string name, Type type) {
    fields_.push_back({std::move(name), std::move(type)});
    return fields_.size() - 1;
  }
  // A new column like `id`.
  ColumnId Copy(ColumnId id) { return Add(name(id), type(id)); }
  // A new column that is named after the expression that it will hold.
  ColumnId AddFor(const Expr& expr);
  void SetType(ColumnId id, Type type) { fields_[id].type = std::move(type); }

  std::string name(ColumnId id) const { return fields_[id].name; }
  Type type(ColumnId id) const { return fields_[id].type; }
  ExprPtr Ref(ColumnId id) const { return MakeColumnRef(id, type(id)); }
  // Indexed by id.
  std::span<const Field> fields() const { return fields_; }

 private:
  std::vector<Field> fields_;
};

inline ColumnSet SetOf(const ColumnIds& ids) { return {ids.begin(), ids.end()}; }
bool Contains(const ColumnIds& ids, ColumnId id);
bool IsSubset(const ColumnSet& part, const ColumnSet& whole);
bool Overlap(const ColumnSet& a, const ColumnSet& b);

template <typename T>
void Append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

inline bool IsColumn(const Expr& expr) { return expr.kind == Expr::Kind::kColumn; }
inline bool IsLiteral(const Expr& expr) { return expr.kind == Expr::Kind::kLiteral; }
bool IsTrue(const Expr& expr);
// The value of a literal of the layout kInt64, unless it is NULL.
std::optional<int64_t> IntegerValue(const Expr& expr);
bool ContainsCall(const Expr& expr, std::string_view function);

void CollectColumns(const Expr& expr, ColumnSet& columns);
ColumnSet ColumnsOf(const Expr& expr);
// Whether it has at most `nodes` nodes and `depth` levels. It looks no further than that.
bool FitsIn(const Expr& expr, size_t nodes, int depth);

// Replaces the outermost parts for which `replacement` gives anything, with values of the same type.
ExprPtr Replace(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& replacement);
ExprPtr Substitute(const ExprPtr& expr, const Substitution& substitution);

// MakeCall, for arguments that are known to suit the function.
ExprPtr KnownCall(std::string_view function, Exprs arguments);
void SplitConjuncts(const ExprPtr& condition, Exprs& conjuncts);
// A filter that passes the rows that pass all `conjuncts`, in which each one guards the later ones
// from failing. Null if there are none.
ExprPtr JoinConjuncts(const Exprs& conjuncts);

}  // namespace weir::sql
