#include "connectors/postgres/read/row_reader.h"

#include <algorithm>
#include <bit>

#include "common/base/strings.h"
#include "common/connector/dead_letters.h"
#include "common/data/calendar.h"
#include "common/data/decimal.h"
#include "common/data/scalar_text.h"
#include "connectors/postgres/big_endian.h"
#include "formats/text/text_value.h"

namespace weir::jdbc {
namespace {

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerDay = kSecondsPerDay * kMicrosPerSecond;
// PostgreSQL counts from here. Its infinities are the least and the greatest number.
constexpr int64_t kEpochDay = DaysFromCivil({.year = 2000});
constexpr int64_t kFirstDay = DaysFromCivil({.year = 1});
constexpr int64_t kLastDay = DaysFromCivil({.year = 9999, .month = 12, .day = 31});

std::string ExpressionFor(const Type& type, const Attribute& attribute) {
  const bool is_array = type.id() == TypeId::kArray;
  const Type& scalar = is_array ? type.child(0) : type;
  // A cast would take the padding off.
  if (scalar.is_text() && attribute.scalar_type == "bpchar" && is_array == attribute.is_array) {
    return fmt::format("{}::{}", attribute.Reference(), attribute.bare_type);
  }
  const char* const brackets = is_array ? "[]" : "";
  std::string value = fmt::format("{}::{}{}", attribute.Reference(), CarrierType(scalar, attribute), brackets);
  return scalar.id() == TypeId::kDecimal ? fmt::format("{}::text{}", value, brackets) : value;
}

// Appends the values of one attribute.
class ValueReader {
 public:
  ValueReader(const Attribute& attribute, const TimeZone& zone)
      : has_instants_(attribute.scalar_type == "timestamptz"), zone_(zone) {}

  Status Append(std::string_view value, Column& out) const {
    const Type& type = out.type();
    ByteReader bytes(value);
    switch (type.id()) {
      case TypeId::kBoolean: out.Append(value == "\1"); break;
      case TypeId::kFloat: out.Append<double>(std::bit_cast<float>(TakeInt32(bytes))); break;
      case TypeId::kDouble: out.Append(std::bit_cast<double>(TakeInt64(bytes))); break;
      case TypeId::kDecimal: return AppendDecimal(value, out);
      case TypeId::kDate: return AppendDate(TakeInt32(bytes), out);
      case TypeId::kTime: {
        const int64_t unit = PowerOfTen(std::max(3 - type.precision(), 0));
        // It may be 24:00.
        out.Append(std::min(TakeInt64(bytes) / 1000, kMillisPerDay - 1) / unit * unit);
        break;
      }
      case TypeId::kTimestamp:
      case TypeId::kTimestampLtz: return AppendTime(TakeInt64(bytes), out);
      case TypeId::kArray: return AppendArray(bytes, out);
      default:
        if (type.is_integer()) return AppendInteger(TakeInt64(bytes), out);
        out.AppendCopy(value);
    }
    return OkStatus();
  }

 private:
  static Status AppendInteger(int64_t value, Column& out) {
    const int64_t most = MaxOfInteger(out.type().id());
    if (value > most || value < ~most) return InvalidArgument("it holds {}; declare a wider type", value);
    out.Append(value);
    return OkStatus();
  }

  static Status AppendDecimal(std::string_view text, Column& out) {
    Int128 unscaled = 0;
    switch (ParseDecimal(text, out.type().precision(), out.type().scale(), unscaled)) {
      case DecimalParse::kOk: out.Append(unscaled); return OkStatus();
      case DecimalParse::kOverflow: return InvalidArgument("it holds {}; declare a wider type", Quoted(text));
      default: return InvalidArgument("it holds {}; declare it DOUBLE", Quoted(text));
    }
  }

  static Status OutsideTheCalendar() { return InvalidArgument("it holds a year outside 1 to 9999; declare it STRING"); }

  static Status AppendDate(int32_t stored, Column& out) {
    const int64_t day = stored == INT32_MIN ? kFirstDay : stored == INT32_MAX ? kLastDay : stored + kEpochDay;
    if (day < kFirstDay || day > kLastDay) return OutsideTheCalendar();
    out.Append(day);
    return OkStatus();
  }

  Status AppendTime(int64_t stored, Column& out) const {
    if (stored == INT64_MIN || stored == INT64_MAX) {
      AppendTimestamp(out, stored < 0 ? Timestamp{kFirstDay * kSecondsPerDay}
                                      : Timestamp{((kLastDay + 1) * kSecondsPerDay) - 1, 999'999'000});
      return OkStatus();
    }
    const int64_t day = FloorDiv(stored, kMicrosPerDay) + kEpochDay;
    if (day < kFirstDay || day > kLastDay) return OutsideTheCalendar();
    int64_t seconds = FloorDiv(stored, kMicrosPerSecond) + (kEpochDay * kSecondsPerDay);
    if (has_instants_ != (out.type().id() == TypeId::kTimestampLtz)) {
      seconds = has_instants_ ? zone_.ToWallClock(seconds, 1) : zone_.ToInstant(seconds, 1);
    }
    AppendTimestamp(out, {seconds, static_cast<int32_t>(FloorMod(stored, kMicrosPerSecond) * 1000)});
    return OkStatus();
  }

  Status AppendArray(ByteReader& bytes, Column& out) const {
    const int32_t dimensions = TakeInt32(bytes);
    if (dimensions > 1) return InvalidArgument("it holds an array of {} dimensions; declare it STRING", dimensions);
    // Past the flags, the elements' type, and each dimension's size and first index.
    bytes.Bytes(dimensions == 0 ? 8 : 16);
    Column& elements = out.mutable_child(0);
    const auto first = static_cast<uint32_t>(elements.size());
    while (!bytes.rest().empty()) {
      if (const int32_t size = TakeInt32(bytes); size >= 0) {
        WEIR_RETURN_IF_ERROR(Append(bytes.Bytes(size), elements));
      } else if (elements.type().nullable()) {
        elements.AppendNull();
      } else {
        return InvalidArgument("it holds a NULL element; leave out NOT NULL");
      }
    }
    out.Append(Range{first, static_cast<uint32_t>(elements.size()) - first});
    return OkStatus();
  }

  bool has_instants_;
  const TimeZone& zone_;
};

Status ReadValues(const Answer& answer, size_t index, size_t first, size_t count, const ValueReader& reader,
                  Column& out) {
  out.Reserve(count);
  for (size_t row = first; row < first + count; ++row) {
    const std::string_view value = answer.Value(row, index);
    if (!value.empty() || !answer.IsNull(row, index)) {
      WEIR_RETURN_IF_ERROR(reader.Append(value, out));
    } else if (out.type().nullable()) {
      out.AppendNull();
    } else {
      return InvalidArgument("it holds a NULL; leave out NOT NULL or the PRIMARY KEY");
    }
  }
  return OkStatus();
}

}  // namespace

std::string CarrierType(const Type& type, const Attribute& attribute) {
  if (type.is_integer()) return "int8";
  if (type.is_binary()) return "bytea";
  if (type.is_timestamp()) return attribute.scalar_type == "timestamptz" ? "timestamptz" : "timestamp";
  switch (type.id()) {
    case TypeId::kBoolean: return "bool";
    case TypeId::kFloat: return "float4";
    case TypeId::kDouble: return "float8";
    case TypeId::kDecimal: return "numeric";
    case TypeId::kDate: return "date";
    case TypeId::kTime: return "time";
    default: return "text";
  }
}

StatusOr<RowReader> RowReader::Make(const Relation& relation, const Type& row_type, const TimeZone& zone) {
  RowReader reader;
  reader.row_type_ = row_type;
  reader.zone_ = zone;
  WEIR_ASSIGN_OR_RETURN(reader.attributes_, relation.Match(row_type.fields()));
  for (size_t i = 0; i < reader.attributes_.size(); ++i) {
    const Type& type = row_type.child(i);
    if ((type.id() == TypeId::kArray ? type.child(0) : type).is_nested()) {
      return InvalidArgument("malformed job graph: {} cannot be read from PostgreSQL", type.ToString());
    }
    reader.expressions_.push_back(ExpressionFor(type, reader.attributes_[i]));
  }
  return reader;
}

StatusOr<ColumnPtr> RowReader::ReadColumn(const Answer& answer, size_t index, size_t first, size_t count) const {
  const auto& [name, type] = row_type_.fields()[index];
  MutableColumnPtr column = Column::Make(type);
  const Status read = ReadValues(answer, index, first, count, ValueReader(attributes_[index], zone_), *column);
  if (read.ok()) return column;
  return InvalidArgument("column {} is declared {}, but {}", Quoted(name), type.ToString(), Message(read));
}

StatusOr<Batch> RowReader::ReadRows(const Answer& answer, size_t first, size_t count) const {
  Batch batch = {.size = count};
  for (size_t i = 0; i < attributes_.size(); ++i) {
    WEIR_ASSIGN_OR_RETURN(batch.columns.emplace_back(), ReadColumn(answer, i, first, count));
  }
  return batch;
}

DeadLetter RowReader::LetterOf(const Answer& answer, size_t row, const Status& error) const {
  std::vector<ColumnPtr> values;
  values.reserve(attributes_.size());
  for (size_t i = 0; i < attributes_.size(); ++i)
    values.push_back(ReadColumn(answer, i, row, 1).value_or(Column::MakeNulls(row_type_.child(i), 1)));
  return {.reason = std::string(Message(error)), .row = Column::MakeNested(row_type_, 1, std::move(values))};
}

StatusOr<Batch> RowReader::Read(const Answer& answer, const std::function<void(size_t, DeadLetter)>& bad) const {
  StatusOr<Batch> all = ReadRows(answer, 0, answer.rows());
  if (all.ok()) return all;
  BatchBuilder good(row_type_);
  for (size_t row = 0; row < answer.rows(); ++row) {
    const StatusOr<Batch> one = ReadRows(answer, row, 1);
    if (one.ok()) {
      good.AppendBatch(*one);
    } else if (bad) {
      bad(row, LetterOf(answer, row, one.status()));
    } else {
      return UnwantedRow(LetterOf(answer, row, one.status()), zone_);
    }
  }
  return good.Finish();
}

}  // namespace weir::jdbc
