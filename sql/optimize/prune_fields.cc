#include <functional>
#include <map>
#include <utility>
#include <variant>
#include <vector>

#include "sql/optimize/optimizer.h"

namespace weir::sql {
namespace {

// What is read of a value.
struct FieldUse {
  bool whole = false;
  // By the index of the field.
  std::map<int64_t, FieldUse> fields;
};

Type Narrowed(const Type& type, const FieldUse& use) {
  if (use.whole || use.fields.empty()) return type;
  std::vector<Field> fields;
  fields.reserve(use.fields.size());
  for (const auto& [index, inner] : use.fields)
    fields.push_back({type.fields()[index].name, Narrowed(type.child(index), inner)});
  return Type::Row(std::move(fields)).WithNullable(type.nullable());
}

// Calls visit(expr) for each expression of a Scan or a Calc.
void ForEachExpr(Step& step, const std::function<void(ExprPtr&)>& visit) {
  if (auto* calc = std::get_if<step::Calc>(&step)) {
    for (ExprPtr& filter : calc->filters) visit(filter);
    for (Assignment& item : calc->items) visit(item.expr);
  } else if (auto* scan = std::get_if<step::Scan>(&step)) {
    for (Assignment& item : scan->computed) visit(item.expr);
    if (scan->watermark) visit(scan->watermark);
  }
}

// A scan's column that reaches any step but a Calc, or passes through one, counts as read whole.
class FieldPruner {
 public:
  FieldPruner(const Nodes& roots, ColumnTable& columns) : columns_(columns) {
    for (const NodePtr& node : InputsFirst(roots)) {
      if (const auto* scan = node->As<step::Scan>()) {
        for (const ColumnId id : scan->fields) uses_[id].whole |= Contains(scan->primary_key, id);
      }
      Step step = node->step;
      ForEachExpr(step, [&](const ExprPtr& expr) { Read(*expr); });
      if (node->As<step::Calc>() != nullptr) continue;
      for (const NodePtr& input : node->inputs) {
        for (const ColumnId id : input->outputs) Read(*columns.Ref(id));
      }
    }
    for (const auto& [id, use] : uses_) columns.SetType(id, Narrowed(columns.type(id), use));
  }

  ExprPtr Rewrite(const ExprPtr& expr) {
    return Replace(expr, [&](const ExprPtr& part) -> ExprPtr {
      if (IsColumn(*part))
        return uses_.contains(part->column) && !uses_[part->column].whole ? columns_.Ref(part->column) : part;
      const FieldUse* row = part->IsCall("FIELD") ? UseOf(*part->arguments[0]) : nullptr;
      if (row == nullptr || row->whole) return nullptr;
      const int64_t index = std::distance(row->fields.begin(), row->fields.find(*IntegerValue(*part->arguments[1])));
      return WithArguments(*part, {Rewrite(part->arguments[0]), MakeInteger(index, Type::Int())});
    });
  }

 private:
  // Null unless it is a scan's column or a field within one. Inside a value that is read whole, it is that value's.
  FieldUse* UseOf(const Expr& expr) {
    if (IsColumn(expr)) return uses_.contains(expr.column) ? &uses_[expr.column] : nullptr;
    FieldUse* row = expr.IsCall("FIELD") ? UseOf(*expr.arguments[0]) : nullptr;
    return row == nullptr || row->whole ? row : &row->fields[*IntegerValue(*expr.arguments[1])];
  }

  void Read(const Expr& expr) {
    if (FieldUse* use = UseOf(expr)) {
      use->whole = true;
      return;
    }
    for (const ExprPtr& argument : expr.arguments) Read(*argument);
  }

  ColumnTable& columns_;
  std::map<ColumnId, FieldUse> uses_;
};

}  // namespace

Nodes PruneFields(const Nodes& roots, ColumnTable& columns) {
  FieldPruner pruner(roots, columns);
  return *RewriteUpwards(roots, [&](const NodePtr& node, Nodes inputs) {
    Step step = node->step;
    ForEachExpr(step, [&](ExprPtr& expr) { expr = pruner.Rewrite(expr); });
    return MakeNode(std::move(step), std::move(inputs), node->origin);
  });
}

}  // namespace weir::sql
