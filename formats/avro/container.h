// Avro's object container files: a header with the schema, then blocks of records.
#pragma once

#include <memory>
#include <string_view>

#include "common/format/format.h"
#include "formats/avro/codecs.h"
#include "formats/avro/record_writer.h"

namespace weir::avro {

// `declared` is as for RecordReader, and `state` as for Format::MakeDecoder. `inferred` is the table's row type, if it
// was inferred.
StatusOr<std::unique_ptr<Decoder>> MakeContainerDecoder(BatchFiller& out, SchemaPtr declared,
                                                        std::optional<Type> inferred, std::string_view state);

// REQUIRES: `writer` is for `schema`.
std::unique_ptr<Encoder> MakeContainerEncoder(const Schema& schema, RecordWriter writer, const Codec& codec);

// From the first bytes of a file.
StatusOr<SchemaPtr> SchemaOfContainer(std::string_view start);

}  // namespace weir::avro
