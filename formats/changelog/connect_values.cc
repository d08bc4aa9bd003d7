#include "formats/changelog/connect_values.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "common/data/calendar.h"
#include "common/data/decimal.h"
#include "common/data/scalar_text.h"
#include "common/format/stored_text.h"

namespace weir::changelog {
namespace {

constexpr int64_t kFirstSecond = DaysFromCivil({.year = 0}) * kSecondsPerDay;
constexpr int64_t kEndSecond = DaysFromCivil({.year = 10'000}) * kSecondsPerDay;
// Bounds the work for one decimal. PostgreSQL's widest declared one takes 416.
constexpr size_t kMostDecimalBytes = 512;
constexpr std::string_view kSchemaCure = "have Kafka Connect send schemas, with value.converter.schemas.enable";

// `bytes` is the unscaled value in big-endian two's complement, of any width.
void WriteUnscaled(std::string_view bytes, int64_t scale, std::string& out) {
  const bool negative = static_cast<signed char>(bytes.front()) < 0;
  // The least digit comes first, until the end.
  const auto multiply_and_add = [&](unsigned factor, unsigned carry) {
    for (size_t i = 0; i < out.size() || carry != 0; ++i, carry /= 10) {
      if (i == out.size()) out += '0';
      carry += (out[i] - '0') * factor;
      out[i] = static_cast<char>('0' + (carry % 10));
    }
  };
  out = "0";
  for (const char byte : bytes) multiply_and_add(256, static_cast<uint8_t>(negative ? ~byte : byte));
  if (negative) multiply_and_add(1, 1);
  const bool has_point = scale > 0 && scale <= kMaxDecimalPrecision;
  if (has_point) {
    out.resize(std::max<size_t>(out.size(), scale + 1), '0');
    out.insert(scale, 1, '.');
  }
  if (negative) out += '-';
  std::ranges::reverse(out);
  if (has_point || scale == 0) return;
  out += 'E';
  WriteInteger(-scale, out);
}

bool ReadUnscaled(std::string_view base64, std::string& bytes) {
  return base64.size() % 4 == 0 && ReadBase64(base64, bytes) && !bytes.empty() && bytes.size() <= kMostDecimalBytes;
}

Status NotBase64(std::string_view text) {
  return InvalidArgument("{} is not a number in base64\ncheck the connector's decimal.handling.mode", Quoted(text));
}

}  // namespace

ConnectOptions::ConnectOptions(std::string format_name, TableOptions& options)
    : format(std::move(format_name)),
      base64_decimals(options.Choice(format + ".decimal-encoding") == "base64"),
      timestamp_unit(options.Choice(format + ".timestamp-unit")),
      time_unit(options.Choice(format + ".time-unit")) {}

void ConnectValues::UseSchema(std::string_view schema) {
  if (!schema.starts_with('{')) schema = {};
  if (schema == schema_) return;
  schema_ = schema;
  meanings_.clear();
  std::vector<const char*> members;
  object_.Read(schema.data());
  FindElements(object_.Find("fields"), scanner_, members);
  for (const char* member : members) {
    object_.Read(member);
    if (object_.Text("field") == "before" || object_.Text("field") == "after") Learn(member, row_);
  }
}

void ConnectValues::Learn(const char* schema, ColumnFiller& column) {
  JsonObject object(scanner_);
  object.Read(schema);
  const Type& type = column.type();
  if (!type.is_nested()) {
    meanings_[&column] = MeaningOf(object, scanner_);
  } else if (type.id() == TypeId::kArray) {
    Learn(object.Find("items"), column.child(0));
  } else if (type.id() != TypeId::kRow) {
    Learn(object.Find("values"), column.child(1));
  } else {
    std::vector<const char*> members;
    FindElements(object.Find("fields"), scanner_, members);
    for (const char* member : members) {
      object.Read(member);
      if (const std::optional<size_t> field = type.FindField(object.Text("field"))) Learn(member, column.child(*field));
    }
  }
}

ConnectValues::Meaning ConnectValues::MeaningOf(const JsonObject& schema, JsonScanner& scanner) {
  using enum Meaning::Kind;
  static constexpr auto kNames = std::to_array<std::pair<std::string_view, Meaning>>({
      {"io.debezium.data.Bits", {kBits}},
      {"io.debezium.time.Date", {kDays}},
      {"io.debezium.time.Time", {kTime, 3}},
      {"io.debezium.time.MicroTime", {kTime, 6}},
      {"io.debezium.time.NanoTime", {kTime, 9}},
      {"io.debezium.time.MicroDuration", {kTime, 6}},
      {"io.debezium.time.NanoDuration", {kTime, 9}},
      {"io.debezium.time.Timestamp", {kTimestamp, 3}},
      {"io.debezium.time.MicroTimestamp", {kTimestamp, 6}},
      {"io.debezium.time.NanoTimestamp", {kTimestamp, 9}},
      {"org.apache.kafka.connect.data.Date", {kDays}},
      {"org.apache.kafka.connect.data.Time", {kTime, 3}},
      {"org.apache.kafka.connect.data.Timestamp", {kTimestamp, 3}},
  });
  const std::string_view name = schema.Text("name");
  for (const auto& [known, meaning] : kNames) {
    if (name == known) return meaning;
  }
  if (name == "org.apache.kafka.connect.data.Decimal") {
    JsonObject parameters(scanner);
    parameters.Read(schema.Find("parameters"));
    const std::optional<int64_t> scale = parameters.Integer("scale");
    return scale && std::in_range<int>(*scale) ? Meaning{kDecimal, static_cast<int>(*scale)} : Meaning{};
  }
  if (schema.Find("type") == nullptr) return {};
  return {schema.Text("type") == "bytes" ? kBytes : kPlain};
}

Status ConnectValues::Respell(const char* p, std::string_view text, const ColumnFiller& column, std::string& plain) {
  const Type& type = column.type();
  const auto meaning = [&] {
    const auto known = meanings_.find(&column);
    return known == meanings_.end() ? Meaning() : known->second;
  };
  if (type.is_numeric()) {
    if (*p == '{') return RespellVariableScale(p, plain);
    return *p == '"' ? RespellNumber(text, meaning(), type, plain) : OkStatus();
  }
  const bool is_day_or_time = type.id() == TypeId::kDate || type.id() == TypeId::kTime;
  if (*p == '"') {
    // Debezium's dates and times of day as text are in UTC.
    if (is_day_or_time && text.ends_with('Z')) plain = text.substr(0, text.size() - 1);
    return OkStatus();
  }
  if (!is_day_or_time && !type.is_timestamp() && !type.is_interval()) return OkStatus();
  const std::optional<int64_t> count = ToInteger(text);
  return count ? RespellCount(*count, meaning(), type, plain) : OkStatus();
}

Status ConnectValues::RespellVariableScale(const char* object, std::string& plain) {
  object_.Read(object);
  const std::optional<int64_t> scale = object_.Integer("scale");
  if (!scale || !std::in_range<int>(*scale)) return OkStatus();
  const std::string_view text = object_.Text("value");
  if (!ReadUnscaled(text, bytes_)) return NotBase64(text);
  WriteUnscaled(bytes_, *scale, plain);
  return OkStatus();
}

Status ConnectValues::RespellNumber(std::string_view text, Meaning meaning, const Type& type, std::string& plain) {
  using enum Meaning::Kind;
  if (meaning.kind == kUnknown && type.id() == TypeId::kDecimal && options_.base64_decimals)
    meaning = {kDecimal, type.scale()};
  if (meaning.kind == kUnknown) {
    if (text.find_first_not_of("0123456789+-.eE") == std::string_view::npos && ParseDouble(text)) return OkStatus();
    if (text == "Infinity" || !ReadUnscaled(text, bytes_)) return OkStatus();
    return InvalidArgument(
        "{} is not a valid {}; it may be in base64, but no schema tells its scale\nif the column is a DECIMAL with the "
        "database's scale, set '{}.decimal-encoding' = 'base64'; or {}; or set the connector's decimal.handling.mode "
        "to string",
        Quoted(text), type.WithNullable(true).ToString(), options_.format, kSchemaCure);
  }
  if (meaning.kind == kBytes) return InvalidArgument("the schema says that it holds bytes\ndeclare it as BYTES");
  if (meaning.kind != kDecimal && meaning.kind != kBits) return OkStatus();
  if (!ReadUnscaled(text, bytes_)) return NotBase64(text);
  if (meaning.kind == kBits) {
    // They are little-endian, and have no sign.
    bytes_ += '\0';
    std::ranges::reverse(bytes_);
  }
  WriteUnscaled(bytes_, meaning.scale, plain);
  return OkStatus();
}

StatusOr<ConnectValues::Meaning> ConnectValues::AssumeUnit(int64_t count, const Type& type) const {
  using enum Meaning::Kind;
  if (type.id() == TypeId::kDate) return Meaning{kDays};
  const Meaning::Kind kind = type.is_timestamp() ? kTimestamp : kTime;
  const std::string_view unit = kind == kTimestamp ? options_.timestamp_unit : options_.time_unit;
  if (unit == "precision") return Meaning{kind, std::max(3, (type.precision() + 2) / 3 * 3)};
  if (!unit.empty() || count == 0) return Meaning{kind, unit == "millis" ? 3 : unit == "micros" ? 6 : 9};
  return InvalidArgument(
      "no schema tells the unit of the time {}\nset '{}.{}-unit' to 'millis', 'micros' or 'nanos', or to 'precision' "
      "if "
      "each column has the database's precision; or {}",
      count, options_.format, kind == kTimestamp ? "timestamp" : "time", kSchemaCure);
}

Status ConnectValues::RespellCount(int64_t count, Meaning meaning, const Type& type, std::string& plain) const {
  using enum Meaning::Kind;
  if (meaning.kind == kUnknown || meaning.kind == kPlain) {
    if (type.is_interval()) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(meaning, AssumeUnit(count, type));
  }
  const auto refuse = [&](std::string_view problem) {
    return InvalidArgument("{} is {} {}\ndeclare the column as the database has it, or as a BIGINT", count, problem,
                           type.WithNullable(true).ToString());
  };
  const bool is_point = type.is_timestamp() || type.id() == TypeId::kDate;
  const bool suits = is_point ? meaning.kind == kDays || meaning.kind == kTimestamp
                              : meaning.kind == kTime && type.id() != TypeId::kIntervalMonths;
  if (!suits) return refuse("by its schema no");

  constexpr int64_t kNanosPerSecond = 1'000'000'000;
  const int64_t unit = meaning.kind == kDays ? kSecondsPerDay * kNanosPerSecond : PowerOfTen(9 - meaning.scale);
  const Int128 nanos = Int128{count} * unit;
  const Int128 seconds = FloorDiv(nanos, kNanosPerSecond);
  if (is_point) {
    if (seconds < kFirstSecond || seconds >= kEndSecond) return refuse("out of the range of");
    WriteTimestamp({static_cast<int64_t>(seconds), static_cast<int32_t>(FloorMod(nanos, kNanosPerSecond))}, 9, plain);
    plain += 'Z';
  } else if (type.is_interval()) {
    WriteInteger(static_cast<int64_t>(nanos / 1'000'000), plain);
  } else {
    if (seconds < 0 || seconds >= kSecondsPerDay) return refuse("out of the range of");
    WriteTime(static_cast<int64_t>(nanos / 1'000'000), 3, plain);
  }
  return OkStatus();
}

}  // namespace weir::changelog
