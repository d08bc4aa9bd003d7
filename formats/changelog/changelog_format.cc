#include "formats/changelog/changelog_format.h"

#include "common/format/change_metadata.h"
#include "formats/text/row_encoders.h"

namespace weir::changelog {
namespace {

class ChangelogFormat final : public StreamFormat {
 public:
  ChangelogFormat(Type row_type, JsonOptions options, ChangelogSpec log)
      : row_type_(std::move(row_type)), options_(std::move(options)), log_(std::move(log)) {}

  bool is_changelog() const override { return true; }
  std::vector<Field> metadata() const override {
    std::vector<Field> fields = {{kTruncatesKey, Type::Boolean().WithNullable(false)},
                                 {kUnchangedKey, Type::Array(Type::String())},
                                 {kLogPositionKey, Type::Bytes()}};
    for (const EventMetadata& metadata : log_.metadata) fields.push_back(metadata.field);
    return fields;
  }

  StatusOr<std::unique_ptr<Decoder>> MakeDecoder(BatchFiller& out, const TimeZone& zone,
                                                 std::string_view state) const override {
    return MakeJsonDecoder(out, ReadOptions(out), zone, state, log_.make_envelope);
  }
  StatusOr<std::unique_ptr<Encoder>> MakeEncoder() const override {
    WEIR_RETURN_IF_ERROR(log_.writable);
    return std::make_unique<LineEncoder<JsonRecordWriter>>(MakeWriter());
  }
  StatusOr<std::unique_ptr<MessageDecoder>> MakeMessageDecoder(BatchFiller& out, const TimeZone& zone) const override {
    return MakeJsonMessageDecoder(out, ReadOptions(out), zone, log_.make_envelope);
  }
  StatusOr<std::unique_ptr<MessageEncoder>> MakeMessageEncoder() const override {
    WEIR_RETURN_IF_ERROR(log_.writable);
    return std::make_unique<RowMessageEncoder<JsonRecordWriter>>(MakeWriter());
  }

 private:
  JsonReadOptions ReadOptions(BatchFiller& out) const {
    JsonReadOptions options = options_.read;
    // To pass over a change, or a part of one, would leave the table wrong for good.
    options.cure = "correct it, or set 'dead-letter.path' to put bad events aside";
    // A retraction is then found by its values, and may spell a zero otherwise than its insert did.
    options.style.unsigned_zero = !IsReadByKey(out);
    return options;
  }
  JsonRecordWriter MakeWriter() const { return {row_type_, options_.write, log_.insertion, log_.deletion}; }

  Type row_type_;
  JsonOptions options_;
  ChangelogSpec log_;
};

}  // namespace

std::shared_ptr<const Format> MakeChangelogFormat(const FormatSpec& spec, TableOptions& options, ChangelogSpec log) {
  return std::make_shared<ChangelogFormat>(spec.row_type, ReadJsonOptions(spec.name, spec.row_type, options),
                                           std::move(log));
}

}  // namespace weir::changelog
