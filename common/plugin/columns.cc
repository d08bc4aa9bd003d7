#include "common/plugin/columns.h"

#include <algorithm>

#include "common/data/batch.h"

namespace weir {
namespace {

static_assert(static_cast<int>(abi::Kind::kRow) == static_cast<int>(TypeId::kRow));
static_assert(static_cast<int>(abi::Change::kDelete) == static_cast<int>(Change::kDelete));
static_assert(sizeof(abi::Range) == sizeof(Range));

StatusOr<Type> ConvertType(const abi::Type& type, int depth) {
  if (type.kind == abi::Kind::kDynamic) return InvalidArgument("a weir::Row cannot be a part of another type");
  if (depth > kMaxTypeDepth) return InvalidArgument("a type is nested more than {} levels deep", kMaxTypeDepth);
  std::vector<Field> fields;
  for (const abi::Type& field : type.fields) {
    WEIR_ASSIGN_OR_RETURN(Type converted, ConvertType(field, depth + 1));
    fields.push_back({field.name, std::move(converted)});
  }
  switch (type.kind) {
    case abi::Kind::kRow: return Type::Row(std::move(fields)).WithNullable(type.nullable);
    case abi::Kind::kArray: return Type::Array(fields[0].type).WithNullable(type.nullable);
    case abi::Kind::kMap: return Type::Map(fields[0].type, fields[1].type).WithNullable(type.nullable);
    default: return Type(static_cast<TypeId>(type.kind), type.precision, type.scale).WithNullable(type.nullable);
  }
}

}  // namespace

abi::Type TypeToAbi(const Type& type) {
  abi::Type result{static_cast<abi::Kind>(type.id()), type.precision(), type.scale(), type.nullable()};
  for (const Field& field : type.fields()) result.fields.emplace_back(TypeToAbi(field.type)).name = field.name;
  return result;
}

StatusOr<Type> TypeFromAbi(const abi::Type& type) { return ConvertType(type, 0); }

abi::Column ViewOf(const Column& column) {
  abi::Column view{column.size(), column.values<char>(), column.nulls()};
  for (size_t i = 0; i < column.child_count(); ++i) view.children.push_back(ViewOf(column.child(i)));
  return view;
}

abi::Column ViewAsRow(std::span<const ColumnPtr> columns, size_t size) {
  abi::Column view{size};
  for (const ColumnPtr& column : columns) view.children.push_back(ViewOf(*column));
  return view;
}

MutableColumnPtr CopyOf(const abi::Column& view, const Type& type) {
  std::vector<ColumnPtr> children;
  children.reserve(view.children.size());
  for (size_t i = 0; i < view.children.size(); ++i) children.push_back(CopyOf(view.children[i], type.child(i)));
  MutableColumnPtr column =
      type.is_nested() ? Column::MakeNested(type, view.size, std::move(children)) : Column::Make(type, view.size);
  const auto copy = [&]<typename T>(T /*tag*/) {
    T* values = column->mutable_values<T>();
    std::copy_n(static_cast<const T*>(view.values), view.size, values);
    if constexpr (std::is_same_v<T, std::string_view>) {
      for (size_t row = 0; row < view.size; ++row) values[row] = column->arena().Copy(values[row]);
    }
  };
  if (type.layout() == Layout::kList) copy(Range{});
  if (!type.is_nested()) VisitScalar(type.layout(), copy);
  if (view.nulls != nullptr) std::copy_n(view.nulls, view.size, column->mutable_nulls());
  return column;
}

}  // namespace weir
