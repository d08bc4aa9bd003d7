#include "formats/json/json_format.h"

#include "formats/json/json_decoder.h"
#include "formats/json/json_inference.h"
#include "formats/text/row_encoders.h"

namespace weir {
namespace {

// No string holds a line break, and inside a value, a comma would come between two objects.
StatusOr<std::optional<uint64_t>> FindJsonRecordStart(const ReadRange& read, uint64_t from) {
  constexpr size_t kWindowBytes = 1 << 20;
  WEIR_ASSIGN_OR_RETURN(const std::string window, read(from, kWindowBytes));
  for (size_t at = 0; (at = window.find("\n{", at)) != std::string::npos; ++at) {
    const size_t before = window.find_last_not_of(" \t\r\n", at);
    if (before != std::string::npos && window[before] == '}') return from + at + 1;
  }
  return std::nullopt;
}

Status CheckJsonType(const Type& type) {
  if ((type.id() == TypeId::kMap || type.id() == TypeId::kMultiset) && !type.child(0).is_text()) {
    return Unsupported("JSON cannot hold a {}, as its keys are not strings", type.ToString());
  }
  for (const Field& field : type.fields()) WEIR_RETURN_IF_ERROR(CheckJsonType(field.type));
  return OkStatus();
}

class JsonFormat final : public StreamFormat {
 public:
  JsonFormat(Type row_type, JsonOptions options) : row_type_(std::move(row_type)), options_(std::move(options)) {}

  StatusOr<std::unique_ptr<Decoder>> MakeDecoder(BatchFiller& out, const TimeZone& zone,
                                                 std::string_view state) const override {
    return MakeJsonDecoder(out, options_.read, zone, state);
  }
  StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const override {
    return std::make_unique<LineEncoder<JsonRecordWriter>>(JsonRecordWriter(row_type_, options_.write));
  }
  StatusOr<std::unique_ptr<MessageDecoder>> MakeMessageDecoder(BatchFiller& out, const TimeZone& zone) const override {
    return MakeJsonMessageDecoder(out, options_.read, zone);
  }
  StatusOr<std::unique_ptr<MessageEncoder>> MakeMessageEncoder() const override {
    return std::make_unique<RowMessageEncoder<JsonRecordWriter>>(JsonRecordWriter(row_type_, options_.write));
  }

  [[nodiscard]] StatusOr<std::optional<uint64_t>> FindRecordStart(const ReadRange& read, uint64_t from,
                                                                  std::string_view state) const override {
    if (!IsOutsideJsonArray(state)) return std::nullopt;
    return FindJsonRecordStart(read, from);
  }

  [[nodiscard]] StatusOr<Type> InferRowType(std::span<const DecodeInput> samples) const override {
    return InferJsonRowType(samples);
  }

 private:
  Type row_type_;
  JsonOptions options_;
};

std::shared_ptr<const Format> MakeJsonFormat(const FormatSpec& spec, TableOptions& options) {
  JsonOptions json = ReadJsonOptions(spec.name, spec.row_type, options);
  json.read.fail_on_missing_field = options.Switch(spec.name + ".fail-on-missing-field");
  if (json.read.fail_on_missing_field && json.read.ignore_errors) {
    options.Reject(spec.name + ".fail-on-missing-field",
                   fmt::format("cannot be combined with '{}.ignore-parse-errors'", spec.name));
  }
  if (spec.inferred) json.read.inferred_type = std::exchange(json.read.declared_type, std::nullopt);
  json.read.style.exact = spec.inferred;
  return std::make_shared<JsonFormat>(spec.row_type, std::move(json));
}

}  // namespace

std::vector<DeclaredOption> JsonOptionsAnd(std::initializer_list<DeclaredOption> more) {
  using namespace declare;
  std::vector<DeclaredOption> options = {
      kIgnoreParseErrorsOption,
      Choice("timestamp-format.standard", "SQL|ISO-8601", "How timestamps are written. Both are read.").Default("SQL"),
      Choice("map-null-key.mode", "FAIL|DROP|LITERAL", "What to do when a map to write has a NULL key.")
          .Default("FAIL"),
      Text("map-null-key.literal", "What `LITERAL` writes for that key.").Default("null"),
      Switch("encode.decimal-as-plain-number", "Whether a `DECIMAL` is never written as `1E+5`.").Default("false"),
      Switch("encode.ignore-null-fields", "Whether NULL fields are left out.").Default("false"),
  };
  options.insert(options.end(), more);
  return options;
}

JsonOptions ReadJsonOptions(const std::string& format, const Type& row_type, TableOptions& options) {
  options.Fail(CheckJsonType(row_type));
  JsonOptions json = {.read = {.cure = CureForBadRecord(format), .declared_type = row_type},
                      .write = {.format = format}};
  json.read.ignore_errors = IgnoresParseErrors(format, options);
  // Readers take both standards.
  if (options.Choice(format + ".timestamp-format.standard") != "SQL") {
    json.write.time_separator = 'T';
  }
  json.write.scientific_decimals = !options.Switch(format + ".encode.decimal-as-plain-number");
  json.write.omit_null_fields = options.Switch(format + ".encode.ignore-null-fields");
  const std::string_view null_key = options.Choice(format + ".map-null-key.mode");
  if (null_key == "DROP") json.write.null_key = JsonWriteOptions::NullKey::kDrop;
  if (null_key == "LITERAL") json.write.null_key = JsonWriteOptions::NullKey::kLiteral;
  json.write.null_key_literal = options.Text(format + ".map-null-key.literal").value();
  return json;
}

FormatFactory JsonFactory() {
  using namespace declare;
  return {"json", MakeJsonFormat,
          JsonOptionsAnd({
              Switch("fail-on-missing-field", "Whether a record that lacks a field is bad.").Default("false"),
              OnlyTunesFlink("decode.json-parser.enabled"),
          })};
}

}  // namespace weir
