// Making rows, arrays and maps, and taking them apart.
#include <algorithm>
#include <numeric>

#include "common/expr/coercion.h"
#include "common/expr/functions/lists.h"
#include "common/expr/registry.h"

namespace weir {
namespace {

int TypeDepth(const Type& type) {
  int depth = 0;
  for (const Field& field : type.fields()) depth = std::max(depth, TypeDepth(field.type) + 1);
  return depth;
}

// Counts down from `budget`, and stops when it is spent.
bool HasAtMostParts(const Type& type, int& budget) {
  --budget;
  return budget >= 0 &&
         std::ranges::all_of(type.fields(), [&](const Field& field) { return HasAtMostParts(field.type, budget); });
}

Status CheckTypeSize(Expr& call) {
  constexpr int kMostParts = 20'000;
  int budget = kMostParts;
  if (HasAtMostParts(call.type, budget) && TypeDepth(call.type) < kMaxTypeDepth) return OkStatus();
  return InvalidArgument("{} makes a type of more than {} levels or {} parts", call.function, kMaxTypeDepth - 1,
                         kMostParts);
}

Status BindRow(Expr& call) {
  std::vector<Field> fields;
  fields.reserve(call.arguments.size());
  for (const ExprPtr& argument : call.arguments) {
    fields.push_back({fmt::format("EXPR${}", fields.size()), argument->type});
  }
  SetType(call, Type::Row(std::move(fields)));
  return CheckTypeSize(call);
}

StatusOr<ColumnPtr> MakeRows(const Expr& call, const KernelInput& input) {
  std::vector<ColumnPtr> fields;
  fields.reserve(input.arguments.size());
  for (const ColumnPtr& argument : input.arguments) fields.push_back(FirstRows(argument, input.size));
  return Column::MakeNested(call.type, input.size, std::move(fields));
}

Status BindField(Expr& call) {
  const Type& row = call.arguments[0]->type;
  const int64_t index = ConstantOf<int64_t>(call.arguments[1]).value_or(-1);
  if (index < 0 || index >= std::ssize(row.fields())) return WrongArguments(call, "the row has no such field");
  call.type = row.child(index).WithNullable(row.nullable() || row.child(index).nullable());
  return OkStatus();
}

StatusOr<ColumnPtr> ShareField(const Expr& call, const KernelInput& input) {
  return input[0].shared_child(*ConstantOf<int64_t>(call.arguments[1]));
}

Range MakeArray(Call& call) {
  ListBuilder list(call);
  for (size_t i = 0; i < call.argument_count(); ++i) list.Add(call.argument(i));
  return list.range();
}

Status BindMap(Expr& call) {
  if (call.arguments.size() % 2 != 0) return WrongArguments(call, "it takes a value after each key");
  std::array types = {call.arguments[0]->type, call.arguments[1]->type};
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const std::optional<Type> common = CommonType(types[i % 2], call.arguments[i]->type);
    if (!common.has_value()) return WrongArguments(call, "the keys need a common type, and so do the values");
    types[i % 2] = *common;
  }
  for (size_t i = 0; i < call.arguments.size(); ++i) WEIR_RETURN_IF_ERROR(CastArgument(call, i, types[i % 2]));
  SetType(call, Type::Map(types[0], types[1]));
  return CheckTypeSize(call);
}

KernelPtr MapKernel(const Expr& call, const EvalContext& context) {
  return LiftBody(call, context, [map = MapBuilder()](Call& row) mutable {
    for (size_t i = 0; i < row.argument_count(); i += 2) map.Put(row.argument(i), row.argument(i + 1));
    return map.Finish(row);
  });
}

// The elements, or a map's values, at the child rows that `find` gives.
template <typename Find>
ColumnPtr TakeElements(const KernelInput& input, Find find) {
  const Column& lists = input[0];
  std::vector<uint32_t> rows(input.size, kNullRow);
  for (size_t row = 0; row < input.size; ++row) {
    if (!input.Skips(row) && !lists.IsNull(row)) rows[row] = find(List{&lists, lists.at<Range>(row)}, row);
  }
  return lists.child(lists.child_count() - 1).Take(rows);
}

Status BindArrayItem(Expr& call) {
  const int64_t index = ConstantOf<int64_t>(call.arguments[1]).value_or(1);
  return index >= 1 ? OkStatus() : InvalidArgument("array positions count from 1, so there is no [{}]", index);
}

StatusOr<ColumnPtr> ArrayItem(const Expr& /*call*/, const KernelInput& input) {
  return TakeElements(input, [&](List array, size_t row) {
    const int64_t index = input[1].IsNull(row) ? 0 : input[1].at<int64_t>(row);
    return index >= 1 && index <= array.size() ? static_cast<uint32_t>(array[index - 1].row) : kNullRow;
  });
}

Status BindRowItem(Expr& call) {
  const Type& row = call.arguments[0]->type;
  const ExprPtr& field = call.arguments[1];
  std::optional<size_t> index;
  if (field->type.is_text() && ConstantOf<std::string_view>(field))
    index = row.FindField(ConstantOf<std::string_view>(field).value_or(""));
  if (field->type.is_integer()) index = static_cast<size_t>(ConstantOf<int64_t>(field).value_or(0)) - 1;
  if (!index || *index >= row.fields().size())
    return WrongArguments(call, "give a field's name, or its position from 1, as a literal");
  return Replace(call, MakeCall("FIELD", {call.arguments[0], MakeInteger(static_cast<int64_t>(*index), Type::Int())}));
}

StatusOr<ColumnPtr> MapItem(const Expr& /*call*/, const KernelInput& input) {
  return TakeElements(input, [&](List map, size_t row) {
    const Cell key = {&input[1], row};
    // If a source gave a key twice, the last counts.
    for (uint32_t i = map.size(); !key.is_null() && i-- > 0;) {
      if (CompareCells(map[i], key) == 0) return static_cast<uint32_t>(map[i].row);
    }
    return kNullRow;
  });
}

// Casts the key rather than the whole map, where that changes no key.
Status BindMapItem(Expr& call) {
  const Type map = call.arguments[0]->type;
  if (map.child(0).id() == TypeId::kNull || map.fields().size() != 2) {
    return WrongArguments(call, "it takes an array and a position, or a map and a key");
  }
  const Type& key = call.arguments[1]->type;
  call.type = map.child(1).WithNullable(true);
  if ((key.is_text() && map.child(0).is_text()) || (key.is_integer() && map.child(0).is_integer())) return OkStatus();
  const std::optional<Type> common = CommonType(map.child(0), key);
  if (!common.has_value()) return WrongArguments(call, "the key is not of the type of the map's keys");
  WEIR_RETURN_IF_ERROR(CastArgument(call, 1, *common));
  return CastArgument(call, 0, map.id() == TypeId::kMap ? Type::Map(*common, map.child(1)) : Type::Multiset(*common));
}

StatusOr<ColumnPtr> SoleElement(const Expr& /*call*/, const KernelInput& input) {
  uint32_t most = 0;
  ColumnPtr result = TakeElements(input, [&](List array, size_t /*row*/) {
    most = std::max(most, array.size());
    return array.size() == 0 ? kNullRow : array.range.offset;
  });
  if (most > 1) return InvalidArgument("ELEMENT takes an array of at most one element, but one has {}", most);
  return result;
}

int64_t Cardinality(List list) {
  if (list.column->type().id() != TypeId::kMultiset) return list.size();
  int64_t total = 0;
  for (uint32_t i = 0; i < list.size(); ++i) total += list.value(i).as<int64_t>();
  return total;
}

// The ranges of `maps` over other elements.
ColumnPtr ShareRanges(const Type& type, const Column& maps, ColumnPtr elements) {
  MutableColumnPtr result = Column::MakeNested(type, maps.size(), {std::move(elements)});
  std::copy_n(maps.values<Range>(), maps.size(), result->mutable_values<Range>());
  if (maps.nulls() != nullptr) AddFlags(NullFlags(maps), MutableNullFlags(*result), maps.size());
  return result;
}

template <size_t kChild>
StatusOr<ColumnPtr> MapPart(const Expr& call, const KernelInput& input) {
  return ShareRanges(call.type, input[0], input[0].shared_child(kChild));
}

Status BindMapEntries(Expr& call) {
  const Type& map = call.arguments[0]->type;
  SetType(call, Type::Array(Type::Row({{"key", map.child(0)}, {"value", map.child(1)}})));
  return CheckTypeSize(call);
}

StatusOr<ColumnPtr> MapEntries(const Expr& call, const KernelInput& input) {
  const Column& maps = input[0];
  return ShareRanges(
      call.type, maps,
      Column::MakeNested(call.type.child(0), maps.child(0).size(), {maps.shared_child(0), maps.shared_child(1)}));
}

Range Replicate(Call& call, int64_t count) {
  Column& result = call.result();
  const auto offset = static_cast<uint32_t>(result.child(0).size());
  if (count <= 0) return {offset, 0};
  result.mutable_child(0).Append(true);
  result.mutable_child(1).Append(count);
  return {offset, 1};
}

}  // namespace

void RegisterNested(Registry& registry) {
  registry.Add("ROW(ANY fields...) -> ROW!", "`ROW(a, b)` or `(a, b)`. Fields may be NULL.", Columnwise<MakeRows, true>)
      .Binds(BindRow);
  registry.Add("FIELD(ROW row, INT index) -> ANY", "`row.name`: one field.", Columnwise<ShareField, true>)
      .Binds(BindField)
      .ConstantsFrom(1);
  registry.Add("ARRAY(T elements...) -> ARRAY<T>!", "`ARRAY[a, b]`. Elements may be NULL.", Lift<MakeArray>)
      .Binds(CheckTypeSize);
  registry
      .Add("MAP(ANY key, ANY value, [ANY more...]) -> MAP<K, V>!",
           "`MAP[key, value, ...]`. A repeated key has its last value.", MapKernel)
      .Binds(BindMap);
  registry
      .Add("ITEM(ARRAY<T> array, INT position) -> T?", "`array[position]` or `map[key]`. NULL if there is none.",
           Columnwise<ArrayItem>)
      .Binds(BindArrayItem);
  registry.Add("ITEM(COLLECTION map, ANY key) -> V?", "", Columnwise<MapItem>).Binds(BindMapItem);
  registry.Add("ITEM(ROW row, ANY field) -> ANY?", "`row['name']` or `row[position]`.").Binds(BindRowItem);
  registry
      .Add("ELEMENT(ARRAY<T> array) -> T?", "The only element, or NULL if there is none. Several fail the job.",
           Columnwise<SoleElement>)
      .Fails();
  registry.Add("CARDINALITY(COLLECTION collection) -> INT", "The number of elements or entries.", Lift<Cardinality>);
  registry.Add("MAP_KEYS(MAP<K, V> map) -> ARRAY<K>", "The keys, the values, or rows of `key` and `value`.",
               Columnwise<MapPart<0>, true>);
  registry.Add("MAP_VALUES(MAP<K, V> map) -> ARRAY<V>", "", Columnwise<MapPart<1>, true>);
  registry.Add("MAP_ENTRIES(MAP<K, V> map) -> ARRAY<ROW>", "", Columnwise<MapEntries, true>).Binds(BindMapEntries);
  // For INTERSECT ALL and EXCEPT ALL, which unnest it to repeat a row.
  registry.Add("$REPLICATE(INT count) -> COLLECTION", "", Lift<Replicate>).Binds([](Expr& call) {
    SetType(call, Type::Multiset(Type::Boolean()));
    return OkStatus();
  });
}

}  // namespace weir
