#include "common/checkpoint/stored_types.h"

#include <algorithm>

namespace weir {

bool KeepsEncoding(const Type& stored, const Type& wanted) {
  if (stored.is_nested()) {
    return stored.id() == wanted.id() &&
           std::ranges::equal(stored.fields(), wanted.fields(), KeepsEncoding, &Field::type, &Field::type);
  }
  if (stored.is_integer()) return wanted.is_integer() && wanted.id() >= stored.id();
  const bool same_kind = stored.id() == wanted.id() || (stored.is_text() && wanted.id() == TypeId::kVarchar) ||
                         (stored.is_binary() && wanted.id() == TypeId::kVarbinary);
  // These are padded to their length.
  const bool is_fixed = wanted.id() == TypeId::kChar || wanted.id() == TypeId::kBinary;
  return same_kind && stored.layout() == wanted.layout() && stored.scale() == wanted.scale() &&
         (is_fixed ? wanted.precision() == stored.precision() : wanted.precision() >= stored.precision());
}

bool ConformsByName(const Type& stored, const Type& wanted) {
  if (!stored.is_nested() || stored.id() != wanted.id()) return KeepsEncoding(stored, wanted);
  if (stored.id() != TypeId::kRow) {
    return std::ranges::equal(stored.fields(), wanted.fields(), ConformsByName, &Field::type, &Field::type);
  }
  return std::ranges::all_of(wanted.fields(), [&](const Field& field) {
    const std::optional<size_t> old = stored.FindField(field.name);
    return !old || ConformsByName(stored.child(*old), field.type);
  });
}

ColumnPtr ConformByName(const ColumnPtr& column, const Type& wanted) {
  if (column->type() == wanted) return column;
  if (!wanted.is_nested()) return column->Relabel(wanted);
  const size_t size = column->size();
  std::vector<ColumnPtr> children;
  for (const Field& field : wanted.fields()) {
    const std::optional<size_t> old =
        wanted.id() == TypeId::kRow ? column->type().FindField(field.name) : children.size();
    children.push_back(old ? ConformByName(column->shared_child(*old), field.type)
                           : Column::MakeNulls(field.type, size));
  }
  MutableColumnPtr result = Column::MakeNested(wanted, size, std::move(children));
  if (wanted.layout() == Layout::kList) std::copy_n(column->values<Range>(), size, result->mutable_values<Range>());
  if (column->nulls() != nullptr) std::copy_n(column->nulls(), size, result->mutable_nulls());
  return result;
}

}  // namespace weir
