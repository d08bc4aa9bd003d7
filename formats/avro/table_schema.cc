#include "formats/avro/table_schema.h"

#include "formats/avro/type_mapping.h"

namespace weir::avro {

TableSchema::TableSchema(const FormatSpec& spec, TableOptions& options)
    : row_type_(spec.row_type),
      key_(spec.name + ".schema"),
      legacy_timestamps_(options.Switch(spec.name + ".timestamp_mapping.legacy")) {
  const std::optional<std::string> text = options.Text(key_);
  if (!text) return;
  const StatusOr<SchemaPtr> schema = Schema::Parse(*text);
  options.Fail(Annotate(schema.status(), fmt::format("the option '{}' is not an Avro schema", key_)));
  declared_ = schema.value_or(nullptr);
}

StatusOr<SchemaPtr> TableSchema::Own() const { return declared_ ? declared_ : SchemaOf(row_type_, legacy_timestamps_); }

StatusOr<RecordWriter> TableSchema::MakeWriter(bool published) const {
  if (published && !declared_) WEIR_RETURN_IF_ERROR(CheckFieldNames(row_type_));
  WEIR_ASSIGN_OR_RETURN(SchemaPtr schema, Own());
  StatusOr<RecordWriter> writer = RecordWriter::Make(row_type_, std::move(schema));
  if (writer.ok()) return writer;
  return Annotate(writer.status(), fmt::format("the table does not fit the option '{}'", key_));
}

Status WithDeadLetterCure(const Status& error) {
  return InvalidArgument("{}, or set 'dead-letter.path' to put bad messages aside", Message(error));
}

}  // namespace weir::avro
