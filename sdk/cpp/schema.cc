#include "weir/detail/schema.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "weir/detail/bytes.h"

namespace weir::inline sdk {
namespace detail {
namespace {

using Kind = abi::Kind;

constexpr char kTypeFormatVersion = 1;

std::string Enclosed(std::string_view text, char quote) {
  std::string enclosed(1, quote);
  for (const char c : text) enclosed.append(c == quote ? 2 : 1, c);
  return enclosed + quote;
}

void PutTypeTree(std::string& out, const abi::Type& type) {
  PutRaw(out, type.kind);
  PutRaw(out, type.precision);
  PutRaw(out, static_cast<uint8_t>(type.scale));
  PutKeyText(out, type.name);
  for (const abi::Type& field : type.fields) PutTypeTree(out += '\1', field);
  out.push_back(0);
}

abi::Type TakeTypeTree(std::string_view& in) {
  abi::Type type;
  type.kind = TakeRaw<Kind>(in);
  type.precision = TakeRaw<int32_t>(in);
  type.scale = TakeRaw<uint8_t>(in);
  TakeKeyText(in, type.name);
  while (TakeFlag(in)) type.fields.push_back(TakeTypeTree(in));
  return type;
}

bool MayHaveWrongNull(const abi::Column& column, const abi::Type& type) {
  if (column.nulls != nullptr && !type.nullable) return true;
  for (size_t i = 0; i < type.fields.size(); ++i) {
    if (MayHaveWrongNull(column.children[i], type.fields[i])) return true;
  }
  return false;
}

// `name` is that of the nearest field that has one.
void CheckValue(const abi::Column& column, const abi::Type& type, size_t row, const std::string& name) {
  if (column.nulls != nullptr && column.nulls[row]) {
    if (!type.nullable) Fail("'" + name + "' is NULL; make it a std::optional, or filter such rows out first");
    return;
  }
  const abi::Range range =
      IsList(type) ? static_cast<const abi::Range*>(column.values)[row] : abi::Range{static_cast<uint32_t>(row), 1};
  for (size_t i = 0; i < type.fields.size(); ++i) {
    for (size_t at = range.offset; at < range.offset + range.size; ++at)
      CheckValue(column.children[i], type.fields[i], at, IsList(type) ? name : type.fields[i].name);
  }
}

}  // namespace

void Fail(const std::string& message) { throw std::runtime_error(message); }

void PutKeyText(std::string& out, std::string_view text) {
  for (size_t zero = text.find('\0'); zero != std::string_view::npos; zero = text.find('\0')) {
    (out += text.substr(0, zero + 1)) += '\xFF';
    text.remove_prefix(zero + 1);
  }
  (out += text).append(2, '\0');
}

void TakeKeyText(std::string_view& in, std::string& text) {
  text.clear();
  while (true) {
    const size_t zero = std::min(in.find('\0'), in.size());
    text += in.substr(0, zero);
    in.remove_prefix(zero);
    if (TakeRaw<uint16_t>(in) == 0) return;
    text.push_back(0);
  }
}

abi::Type Named(abi::Type type, std::string name) {
  type.name = std::move(name);
  return type;
}

abi::Type RowOf(std::vector<abi::Type> fields) { return {.kind = Kind::kRow, .fields = std::move(fields)}; }

size_t CellBytes(const abi::Type& type) {
  if (type.kind == Kind::kRow) return 0;
  return IsList(type) ? sizeof(abi::Range) : VisitCell(type, [](auto cell) { return sizeof(cell); });
}

std::string SqlType(const abi::Type& type) {
  constexpr std::array kNames = {"NULL",
                                 "BOOLEAN",
                                 "TINYINT",
                                 "SMALLINT",
                                 "INT",
                                 "BIGINT",
                                 "FLOAT",
                                 "DOUBLE",
                                 "DECIMAL",
                                 "STRING",
                                 "STRING",
                                 "BYTES",
                                 "BYTES",
                                 "DATE",
                                 "TIME",
                                 "TIMESTAMP",
                                 "TIMESTAMP_LTZ",
                                 "INTERVAL YEAR TO MONTH",
                                 "INTERVAL DAY TO SECOND",
                                 "ARRAY",
                                 "MAP",
                                 "MULTISET",
                                 "ROW"};
  std::string text = kNames.at(static_cast<size_t>(type.kind));
  if (type.kind == Kind::kDecimal)
    return text + "(" + std::to_string(type.precision) + ", " + std::to_string(type.scale) + ")";
  if (type.kind == Kind::kTimestamp || type.kind == Kind::kTimestampLtz)
    return text + "(" + std::to_string(type.precision) + ")";
  for (const abi::Type& field : type.fields) {
    text += &field == type.fields.data() ? "<" : ", ";
    if (type.kind == Kind::kRow) text += SqlName(field.name) + " ";
    text += SqlType(field);
  }
  return type.fields.empty() ? text : text + ">";
}

std::string SqlName(std::string_view name) { return Enclosed(name, '`'); }
std::string SqlText(std::string_view text) { return Enclosed(text, '\''); }

void CheckMigration(const abi::Type& stored, const abi::Type& wanted, const std::string& path) {
  if (stored.kind != wanted.kind || stored.precision != wanted.precision || stored.scale != wanted.scale) {
    Fail(path + " was stored as " + SqlType(stored) + ", but is now " + SqlType(wanted) +
         "; a type cannot change, so keep it, or use a new name");
  }
  for (size_t i = 0; i < wanted.fields.size(); ++i) {
    const abi::Type& field = wanted.fields[i];
    const auto old = std::ranges::find(stored.fields, field.name, &abi::Type::name);
    if (IsList(wanted)) CheckMigration(stored.fields[i], field, "an element of " + path);
    if (!IsList(wanted) && old != stored.fields.end())
      CheckMigration(*old, field, "field '" + field.name + "' of " + path);
  }
}

void SkipValue(std::string_view& in, const abi::Type& type) {
  const auto skip_fields = [&] {
    for (const abi::Type& field : type.fields) SkipValue(in, field);
  };
  if (!TakeFlag(in)) return;
  if (type.kind == Kind::kRow) return skip_fields();
  if (!IsList(type))
    return VisitCell(type, [&]<typename Cell>(Cell /*tag*/) { TakeCell<Encoding::kStored, Cell>(in); });
  while (TakeFlag(in)) skip_fields();
}

void PutType(std::string& out, const abi::Type& type) { PutTypeTree(out += kTypeFormatVersion, type); }

abi::Type TakeType(std::string_view& in) {
  if (TakeRaw<char>(in) != kTypeFormatVersion) Fail("a value was stored by a later release of Weir");
  return TakeTypeTree(in);
}

void CheckNulls(const abi::Column& column, const abi::Type& type) {
  for (size_t i = 0; i < type.fields.size(); ++i) {
    if (!MayHaveWrongNull(column.children[i], type.fields[i])) continue;
    for (size_t row = 0; row < column.size; ++row)
      CheckValue(column.children[i], type.fields[i], row, type.fields[i].name);
  }
}

}  // namespace detail
}  // namespace weir::inline sdk
