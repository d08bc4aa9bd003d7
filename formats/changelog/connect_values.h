// Values as Kafka Connect's JSON converter spells them: decimals in base64, and dates and times as counts.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "common/format/table_options.h"
#include "formats/changelog/json_object.h"
#include "formats/json/json_row_parser.h"

namespace weir::changelog {

// What only a schema could tell otherwise.
struct ConnectOptions {
  ConnectOptions(std::string format_name, TableOptions& options);

  std::string format;
  // Whether a string for a DECIMAL is base64, at the column's scale.
  bool base64_decimals;
  // "millis", "micros", "nanos", "precision" for that of the column, or empty.
  std::string_view timestamp_unit;
  std::string_view time_unit;
};

class ConnectValues final : public JsonDialect {
 public:
  ConnectValues(ColumnFiller& row, JsonScanner& scanner, ConnectOptions options)
      : row_(row), scanner_(scanner), options_(std::move(options)), object_(scanner) {}

  // The valid JSON of the next event's schema, or anything but an object if it has none.
  void UseSchema(std::string_view schema);
  [[nodiscard]] std::string_view schema() const { return schema_; }

  Status Respell(const char* p, std::string_view text, const ColumnFiller& column, std::string& plain) override;

 private:
  // What a schema says of a value.
  struct Meaning {
    enum class Kind : uint8_t { kUnknown, kPlain, kBytes, kDecimal, kBits, kDays, kTimestamp, kTime };

    Kind kind = Kind::kUnknown;
    // The digits after the point: of a decimal, or of a count as seconds.
    int scale = 0;
  };

  void Learn(const char* schema, ColumnFiller& column);
  static Meaning MeaningOf(const JsonObject& schema, JsonScanner& scanner);
  Status RespellVariableScale(const char* object, std::string& plain);
  Status RespellNumber(std::string_view text, Meaning meaning, const Type& type, std::string& plain);
  Status RespellCount(int64_t count, Meaning meaning, const Type& type, std::string& plain) const;
  [[nodiscard]] StatusOr<Meaning> AssumeUnit(int64_t count, const Type& type) const;

  ColumnFiller& row_;
  JsonScanner& scanner_;
  ConnectOptions options_;
  std::string schema_;
  absl::flat_hash_map<const ColumnFiller*, Meaning> meanings_;
  JsonObject object_;
  std::string bytes_;
};

}  // namespace weir::changelog
