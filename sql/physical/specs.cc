#include "sql/physical/specs.h"

#include <utility>
#include <variant>
#include <vector>

#include "common/data/type_proto.h"

namespace weir::sql {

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

void RowLayout::Write(const Window& window, v1::Window& out) const {
  out.set_kind(SameNumber<v1::Window::Kind>(window.kind));
  out.set_size_ms(window.size);
  out.set_slide_ms(window.slide);
  out.set_offset_ms(window.offset);
  out.set_processing_time(window.processing_time);
  out.set_local_zone(window.local_zone);
  if (window.kind == Window::Kind::kAttached) {
    out.set_start_column(Position(window.start));
    out.set_end_column(Position(window.end));
  } else if (!window.processing_time) {
    out.set_time_column(Position(window.time));
  }
}

void SpecWriter::Write(const AggregateCall& call, v1::AggregateCall& out) const {
  if (call.user != nullptr) {
    *out.mutable_user() = *call.user;
  } else {
    out.set_function(call.function);
  }
  input.Write(call.arguments, out.mutable_arguments());
  out.set_distinct(call.distinct);
  if (call.filter) out.set_filter(input.Position(*call.filter));
  TypeToProto(columns.type(call.id), out.mutable_result_type());
}

void SpecWriter::Write(const std::vector<SortKey>& order, google::protobuf::RepeatedPtrField<v1::SortKey>& out) const {
  for (const SortKey& key : order) {
    v1::SortKey& written = *out.Add();
    written.set_column(input.Position(key.column));
    written.set_descending(key.descending);
    written.set_nulls_first(key.nulls_first);
  }
}

Type RowTypeOf(const ColumnIds& ids, const ColumnTable& columns) {
  std::vector<Field> fields;
  fields.reserve(ids.size());
  for (const ColumnId id : ids) fields.push_back({columns.name(id), columns.type(id)});
  return Type::Row(std::move(fields));
}

void WriteSpec(const Node& node, const ColumnTable& columns, v1::Operator& op) {
  const SpecWriter writer = {node, columns, RowLayout(node.inputs.empty() ? node.outputs : node.inputs[0]->outputs)};
  const auto write = [&](const auto& step) {
    step.ToSpec(writer, op);
    if constexpr (requires { step.final_only; }) op.set_final_only(step.final_only);
  };
  std::visit(write, node.step);
}

}  // namespace weir::sql
