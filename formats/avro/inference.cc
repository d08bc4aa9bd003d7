#include "formats/avro/inference.h"

#include <algorithm>

#include "common/base/strings.h"

namespace weir::avro {
namespace {

Type WidenNumber(const Type& a, const Type& b) {
  if (a.is_floating() || b.is_floating()) return Type::Double();
  if (a.is_integer() && b.is_integer()) return Type::BigInt();
  const auto whole_digits = [](const Type& type) { return type.is_integer() ? 19 : type.precision() - type.scale(); };
  const int scale = std::max(a.scale(), b.scale());
  return Type::Decimal(std::min(kMaxDecimalPrecision, std::max(whole_digits(a), whole_digits(b)) + scale), scale);
}

Type WidenRow(const Type& earlier, const Type& later) {
  std::vector<Field> fields(earlier.fields().begin(), earlier.fields().end());
  for (const Field& field : later.fields()) {
    if (const std::optional<size_t> known = earlier.FindField(field.name)) {
      fields[*known].type = Widen(earlier.child(*known), field.type);
    } else {
      fields.push_back(field);
    }
  }
  return Type::Row(std::move(fields));
}

// Other values that do not fit are refused one by one.
bool WouldRound(const Type& stored, const Type& column) {
  if (stored.is_timestamp()) return column.is_timestamp() && stored.precision() > column.precision();
  if (column.id() == TypeId::kDecimal) return stored.is_floating() || stored.scale() > column.scale();
  return column.id() == TypeId::kFloat && stored != column;
}

Status Outgrown(const std::string& path, std::string_view how) {
  return InvalidArgument("the field {} {}\nthe columns were inferred from other files; declare them", Quoted(path),
                         how);
}

}  // namespace

Type Widen(const Type& earlier, const Type& later) {
  if (earlier == later) return later;
  if (earlier.is_numeric() && later.is_numeric()) return WidenNumber(earlier, later);
  if (earlier.id() != later.id()) return later;
  switch (later.id()) {
    case TypeId::kRow: return WidenRow(earlier, later);
    case TypeId::kArray: return Type::Array(Widen(earlier.child(0), later.child(0)));
    case TypeId::kMap: return Type::Map(later.child(0), Widen(earlier.child(1), later.child(1)));
    default: return earlier.precision() > later.precision() ? earlier : later;
  }
}

Status CheckInferredType(const Type& read, const Type& inferred, const Type& stored, const std::string& path) {
  if (WouldRound(stored, read))
    return Outgrown(path, fmt::format("is a {}, finer than the inferred {}", stored.ToString(), read.ToString()));
  if (!read.is_nested() || stored.id() != read.id()) return OkStatus();
  if (read.id() != TypeId::kRow)
    return CheckInferredType(read.fields().back().type, inferred.fields().back().type, stored.fields().back().type,
                             path);
  for (const Field& field : stored.fields()) {
    const std::string inner = path.empty() ? field.name : path + "." + field.name;
    if (const std::optional<size_t> column = read.FindField(field.name)) {
      const Type& whole = inferred.child(inferred.FindField(field.name).value());
      WEIR_RETURN_IF_ERROR(CheckInferredType(read.child(*column), whole, field.type, inner));
    } else if (read.fields().size() == inferred.fields().size()) {
      return Outgrown(inner, "is not among the inferred columns");
    }
  }
  return OkStatus();
}

}  // namespace weir::avro
