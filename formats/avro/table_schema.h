// What the options of both Avro formats say about a table's schema.
#pragma once

#include "common/format/format.h"
#include "formats/avro/record_writer.h"

namespace weir::avro {

// The options that a TableSchema reads.
inline constexpr DeclaredOption kSchemaOption =
    declare::Text(
        "schema",
        "The schema of what is written, and of bare messages, in place of the one derived from the columns: they go to "
        "the fields of their names, and other fields get their defaults. For reading, it gives defaults and aliases.")
        .Formerly("schema-registry.schema");
inline constexpr DeclaredOption kLegacyTimestampsOption =
    declare::Switch("timestamp_mapping.legacy",
                    "Whether a `TIMESTAMP` is an Avro `timestamp-*`, rather than a `local-timestamp-*`.")
        .Default("true");

class TableSchema {
 public:
  TableSchema(const FormatSpec& spec, TableOptions& options);

  // That of the option 'schema', or null.
  const SchemaPtr& declared() const { return declared_; }
  // That one, or else the one of the columns.
  StatusOr<SchemaPtr> Own() const;
  // For Own(). If the schema is `published`, other programs must be able to parse it.
  StatusOr<RecordWriter> MakeWriter(bool published) const;

  bool legacy_timestamps() const { return legacy_timestamps_; }

 private:
  Type row_type_;
  std::string key_;
  bool legacy_timestamps_;
  SchemaPtr declared_;
};

// An error of RecordReader with the other way out, which a connector of messages offers.
Status WithDeadLetterCure(const Status& error);

}  // namespace weir::avro
