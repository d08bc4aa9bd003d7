// Between SQL's types and Avro's.
#pragma once

#include "common/data/type.h"
#include "formats/avro/schema.h"

namespace weir::avro {

// The schema that Flink derives from a table's columns. With `legacy_timestamps`, a TIMESTAMP is an Avro timestamp, and
// otherwise a local one. Unsupported for a type that Avro lacks.
StatusOr<SchemaPtr> SchemaOf(const Type& row_type, bool legacy_timestamps);

// InvalidArgument unless Avro allows the names of all fields, without which other programs refuse a schema.
Status CheckFieldNames(const Type& type);

// The columns for a schema's records.
StatusOr<Type> RowTypeOf(const Schema& schema, bool legacy_timestamps);

}  // namespace weir::avro
