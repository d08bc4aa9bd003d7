// MATCH_RECOGNIZE.
#include "sql/steps/toolkit.h"

namespace weir::sql::step {

ColumnIds Match::Outputs(const Node& /*node*/) const { return Concatenate({keys, IdsOf(measures)}); }

ColumnSet Match::Reads() const {
  ColumnSet read = ColumnsIn(keys, order);
  for (const Reference& reference : references)
    read.merge(reference.kind == Reference::Kind::kAggregate ? ColumnsIn(reference.aggregate)
                                                             : ColumnsIn(reference.column));
  return read;
}

bool Match::NeedsWatermark() const { return !order.empty(); }

void Match::Derive(const Node& /*node*/, Traits& out) const {
  out.unique_keys.clear();
  out.time_roles.clear();
  for (const auto& [id, expr] : measures) {
    if (expr->IsCall("PROCTIME")) out.time_roles[id] = {.processing = true};
  }
  for (const ColumnId id : time_measures) out.time_roles[id] = {.processing = order.empty()};
}

void Match::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  v1::MatchSpec& spec = *op.mutable_match();
  writer.input.Write(keys, spec.mutable_keys());
  writer.Write(order, *spec.mutable_order());
  ColumnIds reference_ids;
  for (const Reference& reference : references) {
    reference_ids.push_back(reference.id);
    v1::MatchSpec::Reference& written = *spec.add_references();
    written.set_kind(SameNumber<v1::MatchSpec::Reference::Kind>(reference.kind));
    if (reference.variable) written.set_variable(*reference.variable);
    written.set_offset(reference.offset);
    reference.kind == Reference::Kind::kAggregate ? writer.Write(reference.aggregate, *written.mutable_aggregate())
                                                  : written.set_column(writer.input.Position(reference.column));
  }
  const RowLayout referenced(reference_ids);
  for (const Variable& variable : variables) {
    v1::MatchSpec::Variable& written = *spec.add_variables();
    written.set_name(variable.name);
    if (variable.condition) referenced.Write(variable.condition, written.mutable_condition());
    written.set_min_count(variable.min_count);
    if (variable.max_count) written.set_max_count(*variable.max_count);
    written.set_reluctant(variable.reluctant);
  }
  for (const Assignment& measure : measures) referenced.Write(measure.expr, spec.add_measures());
  spec.set_skip(SameNumber<v1::MatchSpec::Skip>(skip));
  spec.set_skip_variable(skip_variable);
  spec.set_within_ms(within);
}

Description Match::Describe(const Node& /*node*/, const Wording& words) const {
  const std::string pattern = ListOf(variables, [](const Variable& variable) { return variable.name; }, " ");
  return {"Match", words.By(keys) + Clause("pattern", pattern), "", "the rows of partial matches",
          "for " + DurationText(within)};
}

}  // namespace weir::sql::step
