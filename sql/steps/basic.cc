// Steps that take each row by itself.
#include <algorithm>

#include "sql/steps/toolkit.h"

namespace weir::sql::step {
namespace {

std::string ItemsText(const Assignments& items, const Wording& words) {
  return ListOf(items, [&](const Assignment& item) {
    const std::string text = words.Text(item.expr);
    return text == words.Name(item.id) ? text : text + " AS " + words.Name(item.id);
  });
}

}  // namespace

ColumnIds Calc::Outputs(const Node& /*node*/) const { return IdsOf(items); }

ColumnSet Calc::Reads() const { return ColumnsIn(filters, items); }

bool Calc::NeedsWatermark() const {
  return std::ranges::any_of(filters, AsksForWatermark) ||
         std::ranges::any_of(items, AsksForWatermark, &Assignment::expr);
}

void Calc::Derive(const Node& node, Traits& out) const {
  AddUnstable(items, out);
  std::map<ColumnId, ColumnId> renamed;
  out.time_roles.clear();
  for (const auto& [id, expr] : items) {
    if (expr->IsCall("PROCTIME")) out.time_roles[id] = {.processing = true};
    // A sink's primary key is checked like this, and is no less unique for it.
    if (expr->IsCall("$NOT_NULL") && IsColumn(*expr->arguments[0])) renamed.emplace(expr->arguments[0]->column, id);
    if (!IsColumn(*expr)) continue;
    renamed.emplace(expr->column, id);
    const auto role = node.input_traits().time_roles.find(expr->column);
    if (role != node.input_traits().time_roles.end()) out.time_roles[id] = role->second;
  }
  out.unique_keys.clear();
  for (const ColumnSet& key : node.input_traits().unique_keys) {
    ColumnSet kept;
    for (const ColumnId id : key) {
      if (renamed.contains(id)) kept.insert(renamed[id]);
    }
    if (kept.size() == key.size()) out.unique_keys.push_back(std::move(kept));
  }
}

void Calc::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  v1::CalcSpec& spec = *op.mutable_calc();
  if (!filters.empty()) writer.input.Write(JoinConjuncts(filters), spec.mutable_filter());
  for (const Assignment& item : items) writer.input.Write(item.expr, spec.add_projections());
}

Description Calc::Describe(const Node& /*node*/, const Wording& words) const {
  return {"Calc", "", Clause("select", ItemsText(items, words)) + words.Where(filters)};
}

ColumnIds Union::Outputs(const Node& /*node*/) const { return ids; }

ColumnSet Union::Reads() const { return ColumnsIn(sources); }

void Union::Derive(const Node& node, Traits& out) const {
  out.unique_keys.clear();
  out.time_roles.clear();
  for (const NodePtr& other : node.inputs) out.unmatched |= other->traits.unmatched;
  for (size_t column = 0; column < ids.size(); ++column) {
    std::optional<TimeRole> common;
    for (size_t i = 0; i < sources.size(); ++i) {
      if (node.input_traits(i).unstable.contains(sources[i][column])) out.unstable.insert(ids[column]);
      const auto role = node.input_traits(i).time_roles.find(sources[i][column]);
      const bool agrees = role != node.input_traits(i).time_roles.end() && (i == 0 || role->second == common);
      const bool is_attribute = role != node.input_traits(i).time_roles.end() && role->second.is_attribute() &&
                                common && common->is_attribute() && common->processing == role->second.processing;
      common = agrees         ? std::optional(role->second)
               : is_attribute ? std::optional(TimeRole{.processing = common->processing})
                              : std::nullopt;
    }
    if (common) out.time_roles[ids[column]] = *common;
  }
}

void Union::ToSpec(const SpecWriter& /*writer*/, v1::Operator& op) const { op.mutable_union_all(); }

Description Union::Describe(const Node& /*node*/, const Wording& /*words*/) const { return {"Union"}; }

ColumnIds Expand::Outputs(const Node& node) const { return Concatenate({node.inputs[0]->outputs, ids}); }

ColumnSet Expand::Reads() const { return ColumnsIn(variants); }

void Expand::Derive(const Node& /*node*/, Traits& out) const { out.unique_keys.clear(); }

void Expand::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  for (const Exprs& variant : variants) {
    v1::ExpandSpec::Projections& projections = *op.mutable_expand()->add_variants();
    for (const ColumnId id : writer.node.inputs[0]->outputs)
      writer.input.Write(writer.columns.Ref(id), projections.add_expressions());
    for (const ExprPtr& value : variant) writer.input.Write(value, projections.add_expressions());
  }
}

Description Expand::Describe(const Node& /*node*/, const Wording& /*words*/) const {
  return {"Expand", "", Clause("grouping sets", std::to_string(variants.size()))};
}

ColumnIds Unnest::Outputs(const Node& node) const {
  ColumnIds others = node.inputs[0]->outputs;
  std::erase(others, collection);
  return Concatenate({others, ids});
}

ColumnSet Unnest::Reads() const { return ColumnsIn(collection); }

void Unnest::Derive(const Node& /*node*/, Traits& out) const { out.unique_keys.clear(); }

void Unnest::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  v1::UnnestSpec& spec = *op.mutable_unnest();
  spec.set_column(writer.input.Position(collection));
  spec.set_with_ordinality(with_ordinality);
  spec.set_outer(outer);
}

Description Unnest::Describe(const Node& /*node*/, const Wording& words) const {
  return {"Unnest", words.Name(collection)};
}

}  // namespace weir::sql::step
