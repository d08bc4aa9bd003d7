// The format 'avro'. Files carry their schema. A message is a bare record of the table's schema.
#include "formats/avro/container.h"
#include "formats/avro/inference.h"
#include "formats/avro/record_reader.h"
#include "formats/avro/table_schema.h"
#include "formats/avro/type_mapping.h"
#include "formats/text/padded_message_decoder.h"
#include "formats/text/row_encoders.h"

namespace weir {
namespace avro {
namespace {

// As in Flink, bytes after the record are ignored, so writers may append fields.
class BareRecordDecoder final : public PaddedMessageDecoder {
 public:
  BareRecordDecoder(BatchFiller& out, RecordReader reader)
      : PaddedMessageDecoder(out, /*ignore_errors=*/false), reader_(std::move(reader)) {}

 private:
  Status DecodePadded(std::string_view message) override {
    Input input(message);
    const Status status = reader_.Read(input, out().AddRow());
    return status.ok() ? OkStatus() : WithDeadLetterCure(status);
  }

  RecordReader reader_;
};

class PlainFormat final : public BulkFormat {
 public:
  PlainFormat(TableSchema schema, const Codec& codec, std::optional<Type> inferred)
      : schema_(std::move(schema)), codec_(codec), inferred_(std::move(inferred)) {}

  StatusOr<std::unique_ptr<BulkReader>> MakeReader(BulkRequest request) const override {
    return MakeContainerReader(std::move(request), schema_.declared(), schema_.declared() ? std::nullopt : inferred_);
  }
  StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const override {
    WEIR_ASSIGN_OR_RETURN(RecordWriter writer, schema_.MakeWriter(/*published=*/true));
    return MakeContainerEncoder(**schema_.Own(), std::move(writer), codec_);
  }

  StatusOr<std::unique_ptr<MessageDecoder>> MakeMessageDecoder(BatchFiller& out,
                                                               const TimeZone& /*zone*/) const override {
    WEIR_ASSIGN_OR_RETURN(SchemaPtr schema, schema_.Own());
    WEIR_ASSIGN_OR_RETURN(RecordReader reader, RecordReader::Make(std::move(schema), nullptr, out));
    return std::make_unique<BareRecordDecoder>(out, std::move(reader));
  }
  StatusOr<std::unique_ptr<MessageEncoder>> MakeMessageEncoder() const override {
    WEIR_ASSIGN_OR_RETURN(RecordWriter writer, schema_.MakeWriter(/*published=*/false));
    return std::make_unique<RowMessageEncoder<RecordWriter>>(std::move(writer));
  }

  [[nodiscard]] StatusOr<Type> InferRowType(std::span<const BulkFile> files) const override {
    if (schema_.declared()) return RowTypeOf(*schema_.declared(), schema_.legacy_timestamps());
    Type all = Type::Row({});
    for (const BulkFile& file : files) {
      WEIR_ASSIGN_OR_RETURN(const SchemaPtr schema, SchemaOfContainer(file));
      WEIR_ASSIGN_OR_RETURN(const Type type, RowTypeOf(*schema, schema_.legacy_timestamps()));
      all = Widen(all, type);
    }
    return all;
  }

 private:
  TableSchema schema_;
  const Codec& codec_;
  std::optional<Type> inferred_;
};

std::shared_ptr<const Format> MakeAvroFormat(const FormatSpec& spec, TableOptions& options) {
  const std::string encoding_key = spec.name + ".encoding";
  if (options.Choice(encoding_key) == "json")
    options.Fail(Unsupported("'{}' = 'json' is not supported; use 'binary', or the format 'json'", encoding_key));
  const std::string_view codec = options.Choice(spec.name + ".codec");
  return std::make_shared<PlainFormat>(TableSchema(spec, options), *FindCodec(codec),
                                       spec.inferred ? std::optional(spec.row_type) : std::nullopt);
}

}  // namespace
}  // namespace avro

FormatFactory AvroFactory() {
  using namespace declare;
  return {"avro",
          avro::MakeAvroFormat,
          {
              Choice("codec", "snappy|null|deflate|zstandard|bzip2|xz", "How files are packed. All are read.")
                  .Default("snappy"),
              Choice("encoding", "binary|json", "`json` is refused.").Default("binary"),
              avro::kSchemaOption,
              avro::kLegacyTimestampsOption,
          }};
}

}  // namespace weir
