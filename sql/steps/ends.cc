// Where rows enter and leave a plan.
#include "common/data/type_proto.h"
#include "common/data/wire.h"
#include "sql/steps/toolkit.h"

namespace weir::sql::step {
namespace {

std::string FieldsOf(const Type& type) {
  if (type.id() != TypeId::kRow) return "";
  return "(" + ListOf(type.fields(), [](const Field& field) { return field.name + FieldsOf(field.type); }) + ")";
}

}  // namespace

ColumnIds Scan::Outputs(const Node& /*node*/) const { return Concatenate({fields, metadata, IdsOf(computed)}); }

bool Scan::HeedsArrivalOrder() const { return watermark != nullptr; }

void Scan::Derive(const Node& /*node*/, Traits& out) const {
  out.updating = change_mode != ChangeMode::kInsertOnly;
  out.bounded = bounded;
  out.late_rows_path = table.Option(kLateRowsPath);
  if (!primary_key.empty()) out.unique_keys = {SetOf(primary_key)};
  if (time) out.time_roles[*time] = {};
  out.unmatched = by_key;
  out.unstable = SetOf(unstable);
  AddUnstable(computed, out);
}

void Scan::ToSpec(const SpecWriter& writer, v1::Operator& op) const {
  v1::SourceSpec& spec = *op.mutable_source();
  TableToProto(table, spec.mutable_table());
  spec.set_lookup(SameNumber<v1::SourceSpec::Lookup>(lookup));
  TypeToProto(RowTypeOf(fields, writer.columns), spec.mutable_read_type());
  for (const ColumnId id : metadata) {
    v1::Field& field = *spec.add_metadata();
    field.set_name(writer.columns.name(id));
    TypeToProto(writer.columns.type(id), field.mutable_type());
  }
  // What is read comes first among the outputs, so one layout serves for both.
  for (size_t i = 0; i < fields.size() + metadata.size(); ++i)
    writer.input.Write(writer.columns.Ref(writer.node.outputs[i]), spec.add_projections());
  for (const Assignment& item : computed) writer.input.Write(item.expr, spec.add_projections());
  for (const auto& [condition, filter] : filters) {
    v1::SourceSpec::ColumnFilter& written = *spec.add_filters();
    written.set_column(filter.column);
    written.set_test(static_cast<uint32_t>(filter.test));
    EncodeBatch({.size = filter.values->size(), .columns = {filter.values}}, *written.mutable_values());
  }
  if (!watermark) return;
  writer.input.Write(watermark, spec.mutable_watermark());
  spec.set_time_column(writer.input.Position(*time));
  spec.set_watermark_on_event(watermark_on_event);
  spec.set_idle_timeout_ms(idle_timeout);
}

Description Scan::Describe(const Node& /*node*/, const Wording& words) const {
  const std::string read =
      ListOf(fields, [&](ColumnId id) { return words.Name(id) + FieldsOf(words.table().type(id)); });
  const bool keeps_table = diffs || lookup == Lookup::kReplayed || (lookup != Lookup::kNone && !primary_key.empty());
  const auto condition_of = [&](const Filter& filter) { return words.Text(filter.condition); };
  return {lookup == Lookup::kNone ? "Source" : "LookupSource", table.name,
          Clause("read", read) + Clause("skipping unless", ListOf(filters, condition_of, " AND ")) +
              Clause("watermark", watermark ? words.Text(watermark) : ""),
          keeps_table ? "the table's rows" : "", "as long as the table has them"};
}

ColumnIds Values::Outputs(const Node& /*node*/) const { return ids; }

void Values::Derive(const Node& /*node*/, Traits& out) const {
  if (rows.size <= 1) out.unique_keys = {ColumnSet()};
}

void Values::ToSpec(const SpecWriter& /*writer*/, v1::Operator& op) const {
  EncodeBatch(rows, *op.mutable_values()->mutable_batch());
}

Description Values::Describe(const Node& /*node*/, const Wording& /*words*/) const {
  return {"Values", "", Clause("rows", std::to_string(rows.size))};
}

ColumnIds Write::Outputs(const Node& /*node*/) const { return columns; }

ColumnSet Write::Reads() const { return ColumnsIn(columns); }

bool Write::NeedsWatermark() const {
  // A sink may commit partitions by it.
  return table && !table->partition_keys.empty();
}

bool Write::HeedsArrivalOrder() const { return !primary_key.empty(); }

void Write::ToSpec(const SpecWriter& /*writer*/, v1::Operator& op) const {
  if (table) return TableToProto(*table, op.mutable_sink()->mutable_table());
  op.mutable_collect();
}

Description Write::Describe(const Node& /*node*/, const Wording& /*words*/) const {
  return {table ? "Sink" : "Results", table ? table->name : ""};
}

}  // namespace weir::sql::step
