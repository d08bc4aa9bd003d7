#include "sql/physical/specs.h"

#include <utility>
#include <variant>
#include <vector>

#include "common/data/type_proto.h"
#include "common/data/wire.h"

namespace weir::sql {
namespace {

// The enumerations of steps have the numbers of their counterparts here.
template <typename Proto, typename Enum>
Proto SameNumber(Enum value) {
  return static_cast<Proto>(value);
}

class SpecWriter {
 public:
  SpecWriter(const Node& node, const ColumnTable& columns, v1::Operator& op)
      : node_(node), columns_(columns), op_(op), input_(node.inputs.empty() ? node.outputs : node.inputs[0]->outputs) {}

  void operator()(const step::Scan& scan) {
    v1::SourceSpec& spec = *op_.mutable_source();
    TableToProto(scan.table, spec.mutable_table());
    spec.set_lookup(SameNumber<v1::SourceSpec::Lookup>(scan.lookup));
    TypeToProto(RowTypeOf(scan.fields, columns_), spec.mutable_read_type());
    for (const ColumnId id : scan.metadata) {
      v1::Field& field = *spec.add_metadata();
      field.set_name(columns_.name(id));
      TypeToProto(columns_.type(id), field.mutable_type());
    }
    // What is read comes first among the outputs, so one layout serves for both.
    for (size_t i = 0; i < scan.fields.size() + scan.metadata.size(); ++i)
      input_.Write(columns_.Ref(node_.outputs[i]), spec.add_projections());
    for (const Assignment& item : scan.computed) input_.Write(item.expr, spec.add_projections());
    if (!scan.watermark) return;
    input_.Write(scan.watermark, spec.mutable_watermark());
    spec.set_time_column(input_.Position(*scan.time));
    spec.set_watermark_on_event(scan.watermark_on_event);
    spec.set_idle_timeout_ms(scan.idle_timeout);
  }

  void operator()(const step::Values& values) { EncodeBatch(values.rows, *op_.mutable_values()->mutable_batch()); }
  void operator()(const step::Union& /*all*/) { op_.mutable_union_all(); }
  void operator()(const step::FinalResult& /*result*/) { op_.mutable_final_result(); }
  void operator()(const step::Normalize& normalize) {
    v1::NormalizeSpec& spec = *op_.mutable_normalize();
    input_.Write(normalize.keys, spec.mutable_keys());
    spec.set_marked(!normalize.marks.empty());
    if (normalize.version_time) spec.set_version_time(input_.Position(*normalize.version_time));
  }
  void operator()(const step::Remember& remember) {
    v1::RememberSpec& spec = *op_.mutable_remember();
    input_.Write(remember.keys, spec.mutable_keys());
    input_.Write(remember.identity, spec.mutable_identity());
    input_.Write(remember.columns, spec.mutable_columns());
  }
  void operator()(const step::UpsertMaterialize& materialize) {
    input_.Write(materialize.keys, op_.mutable_upsert_materialize()->mutable_keys());
  }

  void operator()(const step::Write& write) {
    if (write.table) return TableToProto(*write.table, op_.mutable_sink()->mutable_table());
    op_.mutable_collect();
  }

  void operator()(const step::User& user) {
    v1::UserSpec& spec = *op_.mutable_user();
    spec.set_library(user.library);
    spec.set_node(user.number);
    for (size_t i = 0; i < user.inputs.size(); ++i) {
      const step::User::Input& input = user.inputs[i];
      const RowLayout layout(node_.inputs[i]->outputs);
      v1::UserSpec::Input& written = *spec.add_inputs();
      written.set_width(input.record.size());
      if (input.time) written.set_time_column(layout.Position(*input.time));
      if (input.key) written.add_keys(layout.Position(*input.key));
    }
    for (const ColumnIds& output : user.outputs) spec.add_output_widths(output.size());
    spec.set_timed(user.time.has_value());
    spec.set_owns_watermarks(user.node->owns_watermarks);
    spec.set_keeps_state(user.node->keeps_state_after_end);
  }

  void operator()(const step::Calc& calc) {
    v1::CalcSpec& spec = *op_.mutable_calc();
    if (!calc.filters.empty()) input_.Write(JoinConjuncts(calc.filters), spec.mutable_filter());
    for (const Assignment& item : calc.items) input_.Write(item.expr, spec.add_projections());
  }

  void operator()(const step::Aggregate& aggregate) {
    const auto fill = [&](auto& spec) {
      input_.Write(aggregate.keys, spec.mutable_keys());
      for (const AggregateCall& call : aggregate.calls) Write(call, *spec.add_calls());
    };
    if (aggregate.window) {
      fill(*op_.mutable_window_aggregate());
      return Write(*aggregate.window, input_, *op_.mutable_window_aggregate()->mutable_window());
    }
    fill(*op_.mutable_group_aggregate());
    op_.mutable_group_aggregate()->set_emit_when_empty(aggregate.emit_when_empty);
  }

  void operator()(const step::WindowAssign& assign) {
    Write(assign.window, input_, *op_.mutable_window_assign()->mutable_window());
    input_.Write(assign.keys, op_.mutable_window_assign()->mutable_keys());
  }

  void operator()(const step::Expand& expand) {
    for (const Exprs& variant : expand.variants) {
      v1::ExpandSpec::Projections& projections = *op_.mutable_expand()->add_variants();
      for (const ColumnId id : node_.inputs[0]->outputs) input_.Write(columns_.Ref(id), projections.add_expressions());
      for (const ExprPtr& value : variant) input_.Write(value, projections.add_expressions());
    }
  }

  void operator()(const step::Unnest& unnest) {
    v1::UnnestSpec& spec = *op_.mutable_unnest();
    spec.set_column(input_.Position(unnest.collection));
    spec.set_with_ordinality(unnest.with_ordinality);
    spec.set_outer(unnest.outer);
  }

  void operator()(const step::Join& join) {
    const RowLayout right(node_.inputs[1]->outputs);
    v1::JoinCondition condition;
    condition.set_kind(SameNumber<v1::JoinCondition::Kind>(join.kind));
    for (const step::Join::Key& key : join.keys) {
      condition.add_left_keys(input_.Position(key.left));
      condition.add_right_keys(right.Position(key.right));
      condition.add_null_safe(key.null_safe);
    }
    ColumnIds both = node_.inputs[0]->outputs;
    Append(both, node_.inputs[1]->outputs);
    if (!join.conditions.empty()) RowLayout(both).Write(JoinConjuncts(join.conditions), condition.mutable_residual());
    const auto fill_times = [&](auto& spec) {
      *spec.mutable_condition() = condition;
      if (join.processing_time) return;
      spec.set_left_time(input_.Position(join.left_time));
      spec.set_right_time(right.Position(join.right_time));
    };
    switch (join.strategy) {
      case step::Join::Strategy::kRegular: *op_.mutable_join()->mutable_condition() = condition; break;
      case step::Join::Strategy::kTemporal: fill_times(*op_.mutable_temporal_join()); break;
      case step::Join::Strategy::kLookup:
        *op_.mutable_lookup_join()->mutable_condition() = condition;
        op_.mutable_lookup_join()->set_broadcast(join.broadcast);
        op_.mutable_lookup_join()->set_unique_keys(node_.inputs[1]->traits.IsUniqueOn(join.RightKeys()));
        op_.mutable_lookup_join()->set_remembers_matches(node_.traits.updating && !node_.inputs[1]->traits.bounded);
        break;
      case step::Join::Strategy::kKeyLookup:
        *op_.mutable_key_lookup_join()->mutable_condition() = condition;
        WriteKeyedTable(*node_.inputs[1], *op_.mutable_key_lookup_join()->mutable_right());
        break;
      case step::Join::Strategy::kInterval:
        fill_times(*op_.mutable_interval_join());
        op_.mutable_interval_join()->set_lower_ms(join.lower);
        op_.mutable_interval_join()->set_upper_ms(join.upper);
        op_.mutable_interval_join()->set_processing_time(join.processing_time);
        break;
      case step::Join::Strategy::kWindow:
        *op_.mutable_window_join()->mutable_condition() = condition;
        Write(join.left_window, input_, *op_.mutable_window_join()->mutable_left_window());
        Write(join.right_window, right, *op_.mutable_window_join()->mutable_right_window());
        break;
    }
  }

  void operator()(const step::Over& over) {
    v1::OverSpec& spec = *op_.mutable_over();
    input_.Write(over.keys, spec.mutable_keys());
    spec.set_order_kind(SameNumber<v1::OverSpec::Order>(over.order_kind));
    WriteOrder(over.order, spec);
    spec.mutable_frame()->set_rows(over.frame.rows);
    if (over.frame.lower) spec.mutable_frame()->set_lower(*over.frame.lower);
    if (over.frame.upper) spec.mutable_frame()->set_upper(*over.frame.upper);
    for (const AggregateCall& call : over.calls) {
      v1::OverSpec::Call& written = *spec.add_calls();
      Write(call, *written.mutable_call());
      written.set_offset(call.offset);
    }
  }

  void operator()(const step::Rank& rank) {
    v1::RankSpec& spec = *op_.mutable_rank();
    spec.set_function(SameNumber<v1::RankSpec::Function>(rank.function));
    input_.Write(rank.keys, spec.mutable_keys());
    WriteOrder(rank.order, spec);
    spec.set_first(rank.first);
    spec.set_last(rank.last);
    spec.set_emit_rank(rank.rank.has_value());
    if (rank.window) Write(*rank.window, input_, *spec.mutable_window());
  }

  void operator()(const step::Deduplicate& deduplicate) {
    v1::DeduplicateSpec& spec = *op_.mutable_deduplicate();
    input_.Write(deduplicate.keys, spec.mutable_keys());
    spec.set_keep_last(deduplicate.keep_last);
    if (deduplicate.time) spec.set_time_column(input_.Position(*deduplicate.time));
  }

  void operator()(const step::Sort& sort) {
    WriteOrder(sort.order, *op_.mutable_sort());
    op_.mutable_sort()->set_by_event_time(sort.by_event_time);
  }

  void operator()(const step::Match& match) {
    v1::MatchSpec& spec = *op_.mutable_match();
    input_.Write(match.keys, spec.mutable_keys());
    WriteOrder(match.order, spec);
    ColumnIds reference_ids;
    for (const step::Match::Reference& reference : match.references) {
      reference_ids.push_back(reference.id);
      v1::MatchSpec::Reference& written = *spec.add_references();
      written.set_kind(SameNumber<v1::MatchSpec::Reference::Kind>(reference.kind));
      if (reference.variable) written.set_variable(*reference.variable);
      written.set_offset(reference.offset);
      reference.kind == step::Match::Reference::Kind::kAggregate
          ? Write(reference.aggregate, *written.mutable_aggregate())
          : written.set_column(input_.Position(reference.column));
    }
    const RowLayout references(reference_ids);
    for (const step::Match::Variable& variable : match.variables) {
      v1::MatchSpec::Variable& written = *spec.add_variables();
      written.set_name(variable.name);
      if (variable.condition) references.Write(variable.condition, written.mutable_condition());
      written.set_min_count(variable.min_count);
      if (variable.max_count) written.set_max_count(*variable.max_count);
      written.set_reluctant(variable.reluctant);
    }
    for (const Assignment& measure : match.measures) references.Write(measure.expr, spec.add_measures());
    spec.set_skip(SameNumber<v1::MatchSpec::Skip>(match.skip));
    spec.set_skip_variable(match.skip_variable);
    spec.set_within_ms(match.within);
  }

 private:
  // The Scan below `right`, with projections that also do what the Calcs above it do.
  void WriteKeyedTable(const Node& right, v1::SourceSpec& spec) const {
    Exprs values;
    for (const ColumnId id : right.outputs) values.push_back(columns_.Ref(id));
    const auto expand = [&](const Assignments& items) {
      const Substitution substitution = SubstitutionOf(items);
      for (ExprPtr& value : values) value = Substitute(value, substitution);
    };
    const Node* node = &right;
    for (; !node->inputs.empty(); node = node->inputs[0].get()) expand(node->As<step::Calc>()->items);
    const step::Scan& scan = *node->As<step::Scan>();
    expand(scan.computed);
    TableToProto(scan.table, spec.mutable_table());
    TypeToProto(RowTypeOf(scan.fields, columns_), spec.mutable_read_type());
    for (const ExprPtr& value : values) RowLayout(scan.fields).Write(value, spec.add_projections());
  }

  void Write(const AggregateCall& call, v1::AggregateCall& out) const {
    out.set_function(call.function);
    input_.Write(call.arguments, out.mutable_arguments());
    out.set_distinct(call.distinct);
    if (call.filter) out.set_filter(input_.Position(*call.filter));
    TypeToProto(columns_.type(call.id), out.mutable_result_type());
  }

  static void Write(const Window& window, const RowLayout& layout, v1::Window& out) {
    out.set_kind(SameNumber<v1::Window::Kind>(window.kind));
    out.set_size_ms(window.size);
    out.set_slide_ms(window.slide);
    out.set_offset_ms(window.offset);
    out.set_processing_time(window.processing_time);
    out.set_local_zone(window.local_zone);
    if (window.kind == Window::Kind::kAttached) {
      out.set_start_column(layout.Position(window.start));
      out.set_end_column(layout.Position(window.end));
    } else if (!window.processing_time) {
      out.set_time_column(layout.Position(window.time));
    }
  }

  template <typename Spec>
  void WriteOrder(const std::vector<SortKey>& order, Spec& spec) const {
    for (const SortKey& key : order) {
      v1::SortKey& written = *spec.add_order();
      written.set_column(input_.Position(key.column));
      written.set_descending(key.descending);
      written.set_nulls_first(key.nulls_first);
    }
  }

  const Node& node_;
  const ColumnTable& columns_;
  v1::Operator& op_;
  const RowLayout input_;
};

}  // namespace

RowLayout::RowLayout(const ColumnIds& ids) {
  for (size_t position = 0; position < ids.size(); ++position) positions_.emplace(ids[position], position);
}

void RowLayout::Write(const ColumnIds& ids, google::protobuf::RepeatedField<uint32_t>* out) const {
  for (const ColumnId id : ids) out->Add(Position(id));
}

void RowLayout::Write(const ExprPtr& expr, v1::Expression* out) const {
  ExprToProto(*Replace(expr,
                       [&](const ExprPtr& part) {
                         return IsColumn(*part) ? MakeColumnRef(Position(part->column), part->type) : nullptr;
                       }),
              out);
}

Type RowTypeOf(const ColumnIds& ids, const ColumnTable& columns) {
  std::vector<Field> fields;
  fields.reserve(ids.size());
  for (const ColumnId id : ids) fields.push_back({columns.name(id), columns.type(id)});
  return Type::Row(std::move(fields));
}

void WriteSpec(const Node& node, const ColumnTable& columns, v1::Operator& op) {
  std::visit(SpecWriter(node, columns, op), node.step);
}

}  // namespace weir::sql
