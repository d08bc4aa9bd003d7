#include "connectors/postgres/text_array.h"

#include <array>
#include <vector>

#include "common/base/strings.h"
#include "common/data/scalar_text.h"
#include "common/format/stored_text.h"
#include "connectors/postgres/big_endian.h"

namespace weir::jdbc {
namespace {

constexpr int32_t kTextTypeOid = 25;
constexpr size_t kWord = sizeof(int32_t);
// The number of dimensions, whether there may be NULLs, the elements' type, the size and the first index.
constexpr size_t kHeaderWords = 5;

// Spells values so that no setting of the server changes their meaning.
class ValueWriter {
 public:
  ValueWriter(const Attribute& attribute, const TimeZone& zone)
      : takes_instants_(attribute.scalar_type == "timestamptz"), zone_(zone) {}

  void Write(const Column& column, size_t row, std::string& out) {
    const Type& type = column.type();
    if (type.is_integer()) return WriteInteger(column.at<int64_t>(row), out);
    if (type.is_binary()) return WriteHex(column.at<std::string_view>(row), out);
    if (type.is_timestamp()) return WriteMoment(column, row, out);
    switch (type.id()) {
      case TypeId::kBoolean: out += column.at<bool>(row) ? "true" : "false"; break;
      case TypeId::kTime: WriteTime(column.at<int64_t>(row), 3, out); break;
      case TypeId::kArray: WriteArray(column, row, out); break;
      default: WriteValue(column, row, zone_, out);
    }
  }

 private:
  static void WriteHex(std::string_view bytes, std::string& out) { out.append("\\x").append(BytesToHex(bytes)); }

  void WriteMoment(const Column& column, size_t row, std::string& out) const {
    Timestamp time = TimestampAt(column, row);
    if (takes_instants_ != (column.type().id() == TypeId::kTimestampLtz)) {
      time.seconds = takes_instants_ ? zone_.ToInstant(time.seconds, 1) : zone_.ToWallClock(time.seconds, 1);
    }
    // The server would round further digits, perhaps into the next day.
    WriteTimestamp(time, std::min(column.type().precision(), 6), out);
    if (takes_instants_) out += "+00";
  }

  void WriteArray(const Column& column, size_t row, std::string& out) {
    const auto range = column.at<Range>(row);
    out += '{';
    for (uint32_t i = range.offset; i < range.offset + range.size; ++i) {
      if (i > range.offset) out += ',';
      if (column.child(0).IsNull(i)) {
        out += "NULL";
        continue;
      }
      element_.clear();
      Write(column.child(0), i, element_);
      out += '"';
      for (const char c : element_) {
        if (c == '"' || c == '\\') out += '\\';
        out += c;
      }
      out += '"';
    }
    out += '}';
  }

  bool takes_instants_;
  const TimeZone& zone_;
  std::string element_;
};

}  // namespace

TextArray::TextArray() : bytes_(kHeaderWords * kWord, '\0') {}

size_t TextArray::BeginElement() {
  ++size_;
  bytes_.append(kWord, '\xFF');
  return bytes_.size();
}

void TextArray::EndElement(size_t start) {
  StoreInt32(&bytes_[start - kWord], static_cast<int32_t>(bytes_.size() - start));
}

// An element begins with the size -1, which is a NULL's.
void TextArray::AddNull() { BeginElement(); }

void TextArray::Add(std::string_view text) {
  const size_t start = BeginElement();
  bytes_ += text;
  EndElement(start);
}

void TextArray::AddRows(const Column& column, Rows rows, const Attribute& attribute, const TimeZone& zone) {
  ValueWriter writer(attribute, zone);
  for (const uint32_t row : rows) {
    const size_t start = BeginElement();
    if (column.IsNull(row)) continue;
    writer.Write(column, row, bytes_);
    EndElement(start);
  }
}

std::string TextArray::Finish() && {
  size_t at = 0;
  for (const int32_t word : {1, 1, kTextTypeOid, size_, 1}) StoreInt32(&bytes_[kWord * at++], word);
  return std::move(bytes_);
}

std::vector<std::string> Finished(std::vector<TextArray> arrays) {
  std::vector<std::string> parameters;
  parameters.reserve(arrays.size());
  for (TextArray& array : arrays) parameters.push_back(std::move(array).Finish());
  return parameters;
}

std::vector<std::optional<std::string_view>> ElementsOf(std::string_view array) {
  ByteReader bytes(array);
  bytes.Bytes(kHeaderWords * kWord);
  std::vector<std::optional<std::string_view>> elements;
  while (!bytes.rest().empty()) {
    const int32_t size = TakeInt32(bytes);
    elements.push_back(size < 0 ? std::nullopt : std::optional(bytes.Bytes(size)));
  }
  return elements;
}

// Date styles other than ISO end in the zone's abbreviation, which the server may read as another zone's: CST is
// written in Shanghai, and read as Chicago. So it only chooses among the instants that have the wall-clock time.
StatusOr<std::string> FromServerSpelling(Connection& connection, const Attribute& attribute, std::string array) {
  if (attribute.scalar_type != "timestamptz" || attribute.is_array) return array;
  const std::string sql = fmt::format(R"(
      SELECT COALESCE((
          SELECT instant FROM regexp_match(u.c0, '^(.* [0-9:.]+(?: [0-9]+)?) ([A-Z]+)$') AS part,
                              generate_series(-4, 4) AS step,
                              LATERAL (SELECT part[1]::timestamptz + step * interval '30 min' AS instant) AS near
          WHERE instant::timestamp = part[1]::timestamp AND to_char(instant, 'TZ') = part[2] LIMIT 1),
        u.c0::timestamptz)::text
      FROM {} ORDER BY u.n)",
                                      ParameterRows(1));
  WEIR_RETURN_IF_ERROR(connection.Execute("SAVEPOINT spelling"));
  WEIR_RETURN_IF_ERROR(connection.Execute("SET LOCAL TimeZone TO DEFAULT"));
  WEIR_ASSIGN_OR_RETURN(const Answer answer, connection.Run(sql, std::array{std::move(array)}));
  WEIR_RETURN_IF_ERROR(connection.Execute("ROLLBACK TO spelling"));
  WEIR_RETURN_IF_ERROR(connection.Execute("RELEASE spelling"));
  TextArray respelled;
  for (size_t row = 0; row < answer.rows(); ++row) respelled.AddOrNull(answer.ValueOrNull(row, 0));
  return std::move(respelled).Finish();
}

std::string ParameterRows(size_t count) {
  std::vector<std::string> arrays;
  std::string names;
  for (size_t i = 0; i < count; ++i) {
    arrays.push_back(fmt::format("unnest(${}::text[])", i + 1));
    names += fmt::format("c{}, ", i);
  }
  return fmt::format("ROWS FROM ({}) WITH ORDINALITY AS u({}n)", JoinText(arrays, ", "), names);
}

}  // namespace weir::jdbc
