#include "common/data/type.h"

#include <fmt/core.h>

#include <algorithm>

namespace weir {

Type::Type(TypeId id, std::vector<Field> fields)
    : id_(id), fields_(std::make_shared<const std::vector<Field>>(std::move(fields))) {}

Type Type::Array(Type element) { return {TypeId::kArray, {{"", std::move(element)}}}; }

Type Type::Map(Type key, Type value) { return {TypeId::kMap, {{"", std::move(key)}, {"", std::move(value)}}}; }

Type Type::Multiset(Type element) {
  return {TypeId::kMultiset, {{"", std::move(element)}, {"", Int().WithNullable(false)}}};
}

Type Type::Row(std::vector<Field> fields) { return {TypeId::kRow, std::move(fields)}; }

Type Type::WithNullable(bool nullable) const {
  Type type = *this;
  type.nullable_ = nullable;
  return type;
}

Layout Type::layout() const {
  if (id_ == TypeId::kNull || id_ == TypeId::kBoolean) return Layout::kBool;
  if (is_floating()) return Layout::kDouble;
  if (id_ == TypeId::kDecimal || (is_timestamp() && precision_ > 6)) return Layout::kInt128;
  if (is_text() || is_binary()) return Layout::kString;
  if (id_ == TypeId::kRow) return Layout::kStruct;
  return is_nested() ? Layout::kList : Layout::kInt64;
}

std::span<const Field> Type::fields() const { return fields_ ? *fields_ : std::span<const Field>(); }

const Type& Type::child(size_t index) const { return (*fields_)[index].type; }

std::optional<size_t> Type::FindField(std::string_view name) const {
  const auto found = std::ranges::find(fields(), name, &Field::name);
  if (found == fields().end()) return std::nullopt;
  return found - fields().begin();
}

std::string Type::ToString() const {
  const auto name = [&]() -> std::string {
    switch (id_) {
      case TypeId::kNull: return "NULL";
      case TypeId::kBoolean: return "BOOLEAN";
      case TypeId::kTinyInt: return "TINYINT";
      case TypeId::kSmallInt: return "SMALLINT";
      case TypeId::kInt: return "INT";
      case TypeId::kBigInt: return "BIGINT";
      case TypeId::kFloat: return "FLOAT";
      case TypeId::kDouble: return "DOUBLE";
      case TypeId::kDecimal: return fmt::format("DECIMAL({}, {})", precision_, scale_);
      case TypeId::kChar: return fmt::format("CHAR({})", precision_);
      case TypeId::kVarchar: return precision_ == kMaxLength ? "STRING" : fmt::format("VARCHAR({})", precision_);
      case TypeId::kBinary: return fmt::format("BINARY({})", precision_);
      case TypeId::kVarbinary: return precision_ == kMaxLength ? "BYTES" : fmt::format("VARBINARY({})", precision_);
      case TypeId::kDate: return "DATE";
      case TypeId::kTime: return fmt::format("TIME({})", precision_);
      case TypeId::kTimestamp: return fmt::format("TIMESTAMP({})", precision_);
      case TypeId::kTimestampLtz: return fmt::format("TIMESTAMP_LTZ({})", precision_);
      case TypeId::kIntervalMonths: return "INTERVAL YEAR TO MONTH";
      case TypeId::kIntervalMillis: return "INTERVAL DAY TO SECOND";
      case TypeId::kArray: return fmt::format("ARRAY<{}>", child(0).ToString());
      case TypeId::kMap: return fmt::format("MAP<{}, {}>", child(0).ToString(), child(1).ToString());
      case TypeId::kMultiset: return fmt::format("MULTISET<{}>", child(0).ToString());
      case TypeId::kRow: break;
    }
    std::string list;
    for (const Field& field : fields()) {
      list += fmt::format("{}`{}` {}", list.empty() ? "" : ", ", field.name, field.type.ToString());
    }
    return fmt::format("ROW<{}>", list);
  };
  return nullable_ ? name() : name() + " NOT NULL";
}

bool operator==(const Type& a, const Type& b) {
  return a.id_ == b.id_ && a.precision_ == b.precision_ && a.scale_ == b.scale_ &&
         (a.fields_ == b.fields_ || std::ranges::equal(a.fields(), b.fields()));
}

Type SelectFields(const Type& row, std::span<const uint32_t> indexes) {
  std::vector<Field> fields;
  fields.reserve(indexes.size());
  for (const uint32_t index : indexes) fields.push_back(row.fields()[index]);
  return Type::Row(std::move(fields));
}

}  // namespace weir
