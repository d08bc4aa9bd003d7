// The format 'avro-confluent'. A message is a zero byte, the big-endian id of its schema in a Schema Registry, and a
// record.
#include <map>

#include "common/base/strings.h"
#include "formats/avro/record_reader.h"
#include "formats/avro/schema_registry.h"
#include "formats/avro/table_schema.h"
#include "formats/text/padded_message_decoder.h"

namespace weir {
namespace avro {
namespace {

constexpr size_t kFrameSize = 1 + sizeof(uint32_t);

class ConfluentDecoder final : public PaddedMessageDecoder {
 public:
  ConfluentDecoder(BatchFiller& out, RegistryOptions registry, SchemaPtr declared)
      : PaddedMessageDecoder(out, /*ignore_errors=*/false),
        registry_(std::move(registry)),
        declared_(std::move(declared)) {}

 private:
  struct Known {
    // Or why the id is of no use.
    StatusOr<RecordReader> reader;
    Millis asked_at = 0;
  };

  Status DecodePadded(std::string_view message) override {
    if (message.size() < kFrameSize || message[0] != 0) {
      return WithDeadLetterCure(InvalidArgument(
          "the message does not begin with a zero byte and a schema's id\nuse the format 'avro' for bare records"));
    }
    const uint32_t id = be32toh(Load<uint32_t>(message.data() + 1));
    if (reader_ == nullptr || id != id_) [[unlikely]]
      WEIR_RETURN_IF_ERROR(Choose(id));
    Input input(message.substr(kFrameSize));
    const Status status = reader_->Read(input, out().AddRow());
    return status.ok() ? OkStatus() : WithDeadLetterCure(Annotate(status, fmt::format("schema {}", id)));
  }

  Status Choose(uint32_t id) {
    // Junk can hold any id, and a registry's replica may learn of a new one late.
    constexpr size_t kMostIds = 1000;
    constexpr Millis kAskAgainAfter = 5'000;
    reader_ = nullptr;
    auto known = known_.find(id);
    if (known == known_.end() ||
        (!known->second.reader.ok() && SteadyMillis() - known->second.asked_at > kAskAgainAfter)) {
      const StatusOr<SchemaPtr> schema = registry_.Fetch(id);
      if (!schema.ok() && !absl::IsInvalidArgument(schema.status())) return schema.status();
      if (known_.size() >= kMostIds) known_.clear();
      Known made = {schema.ok() ? RecordReader::Make(*schema, declared_, out()) : schema.status(), SteadyMillis()};
      known = known_.insert_or_assign(id, std::move(made)).first;
    }
    if (StatusOr<RecordReader>& reader = known->second.reader; !reader.ok()) {
      return WithDeadLetterCure(InvalidArgument("{}\ncheck which registry the writer uses", Message(reader.status())));
    }
    id_ = id;
    reader_ = &*known->second.reader;
    return OkStatus();
  }

  SchemaRegistry registry_;
  SchemaPtr declared_;
  std::map<uint32_t, Known> known_;
  // Of the last message.
  uint32_t id_ = 0;
  RecordReader* reader_ = nullptr;
};

class ConfluentEncoder final : public MessageEncoder {
 public:
  ConfluentEncoder(RegistryOptions registry, std::string subject, SchemaPtr schema, RecordWriter writer)
      : registry_(std::move(registry)),
        subject_(std::move(subject)),
        schema_(std::move(schema)),
        writer_(std::move(writer)) {}

  Status Encode(const Batch& batch, Rows rows, EncodedMessages& out) override {
    if (frame_.empty() && !rows.empty()) {
      WEIR_ASSIGN_OR_RETURN(const uint32_t id, registry_.IdOf(subject_, *schema_));
      frame_ += '\0';
      PutFixed(frame_, htobe32(id));
    }
    for (const uint32_t row : rows) {
      out.bytes() += frame_;
      writer_.Write(batch, row, out.bytes());
      out.EndMessage();
    }
    return writer_.status();
  }

 private:
  SchemaRegistry registry_;
  std::string subject_;
  SchemaPtr schema_;
  RecordWriter writer_;
  std::string frame_;
};

Status OnlyForMessages() {
  return Unsupported("the format 'avro-confluent' is for messages, as in Kafka; files take the format 'avro'");
}

class ConfluentFormat final : public Format {
 public:
  ConfluentFormat(const FormatSpec& spec, TableOptions& options)
      : schema_(spec, options),
        registry_(RegistryOptions::Read(spec.name, options)),
        subject_(options.Text(spec.name + ".subject").value_or(spec.use.default_subject)) {}

  StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const override { return OnlyForMessages(); }

  StatusOr<std::unique_ptr<MessageDecoder>> MakeMessageDecoder(BatchFiller& out,
                                                               const TimeZone& /*zone*/) const override {
    return std::make_unique<ConfluentDecoder>(out, registry_, schema_.declared());
  }
  StatusOr<std::unique_ptr<MessageEncoder>> MakeMessageEncoder() const override {
    if (subject_.empty())
      return InvalidArgument("the option '{}.subject' is required; add it to WITH", registry_.format);
    WEIR_ASSIGN_OR_RETURN(RecordWriter writer, schema_.MakeWriter(/*published=*/true));
    return std::make_unique<ConfluentEncoder>(registry_, subject_, *schema_.Own(), std::move(writer));
  }

 private:
  TableSchema schema_;
  RegistryOptions registry_;
  std::string subject_;
};

std::shared_ptr<const Format> MakeConfluentAvroFormat(const FormatSpec& spec, TableOptions& options) {
  if (!spec.use.messages) options.Fail(OnlyForMessages());
  return std::make_shared<ConfluentFormat>(spec, options);
}

}  // namespace
}  // namespace avro

FormatFactory ConfluentAvroFactory() {
  using namespace declare;
  return {"avro-confluent",
          avro::MakeConfluentAvroFormat,
          {
              Text("url", "Of one or more registries, with commas between them. The first that answers is used.")
                  .Required()
                  .TakesReferences()
                  .Formerly("schema-registry.url"),
              Text("subject", "For a sink. Without it, `<topic>-value`, or `<topic>-key` for `key.format`.")
                  .Formerly("schema-registry.subject"),
              avro::kSchemaOption,
              avro::kLegacyTimestampsOption,
              Text("basic-auth.user-info", "`USER:PASSWORD`, which the URL may hold instead.").Secret(),
              Text("basic-auth.credentials-source", "`USER_INFO` or `URL`. Others are refused."),
              Text("bearer-auth.token", "A token to log in with.").Secret(),
              Text("bearer-auth.credentials-source", "`STATIC_TOKEN`. Others are refused."),
              Text("ssl.truststore.location", "A PEM file of the certificates to trust."),
              Text("ssl.truststore.password", "It is not needed, as certificates in PEM are not encrypted.").Secret(),
              Text("ssl.keystore.location", "A PEM file of both the client's certificate and its key."),
              Text("ssl.keystore.password", "For that key.").Secret(),
              Text("ssl.*.type", "`PEM`. JKS and PKCS12 are refused."),
              Switch("properties.auto.register.schemas", "If `false`, the subject must have the schema already.")
                  .Default("true"),
              Text("properties.*", "The login and the stores, under the names of Confluent's client."),
          }};
}

}  // namespace weir
