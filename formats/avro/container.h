// Avro's object container files: a header with the schema, then blocks of records.
#pragma once

#include <memory>
#include <optional>

#include "common/format/bulk_format.h"
#include "formats/avro/codecs.h"
#include "formats/avro/record_writer.h"

namespace weir::avro {

// `declared` is as for RecordReader. `inferred` is the table's row type, if it was inferred.
StatusOr<std::unique_ptr<BulkReader>> MakeContainerReader(BulkRequest request, SchemaPtr declared,
                                                          std::optional<Type> inferred);

// REQUIRES: `writer` is for `schema`.
std::unique_ptr<Encoder> MakeContainerEncoder(const Schema& schema, RecordWriter writer, const Codec& codec);

StatusOr<SchemaPtr> SchemaOfContainer(const BulkFile& file);

}  // namespace weir::avro
