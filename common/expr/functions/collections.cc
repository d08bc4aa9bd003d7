// Searching, combining and arranging arrays and maps.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/expr/functions/lists.h"
#include "common/expr/kernel.h"
#include "common/expr/registry.h"

namespace weir {
namespace {

// An argument that may be NULL, with its row all the same.
Cell SecondArgument(const Call& call) { return call.argument(1); }

std::optional<uint32_t> IndexOf(List list, Cell value) {
  for (uint32_t i = 0; i < list.size(); ++i) {
    if (CompareCells(list[i], value) == 0) return i;
  }
  return std::nullopt;
}

bool ArrayContains(Call& call, List list) { return IndexOf(list, SecondArgument(call)).has_value(); }
int64_t ArrayPosition(List list, Cell value) { return IndexOf(list, value).value_or(UINT32_MAX) + 1; }

template <bool kAtEnd>
Range ArrayExtend(Call& call, List list) {
  ListBuilder result(call);
  if (!kAtEnd) result.Add(SecondArgument(call));
  result.AddAll(list);
  if (kAtEnd) result.Add(SecondArgument(call));
  return result.range();
}

std::optional<Range> ArrayConcat(Call& call) {
  ListBuilder result(call);
  for (size_t i = 0; i < call.argument_count(); ++i) {
    if (call.argument(i).is_null()) return std::nullopt;
    result.AddAll(ListOf(call.argument(i)));
  }
  return result.range();
}

Range ArrayRemove(Call& call, List list) {
  ListBuilder result(call);
  for (uint32_t i = 0; i < list.size(); ++i) {
    if (CompareCells(list[i], SecondArgument(call)) != 0) result.Add(list[i]);
  }
  return result.range();
}

Range ArrayReverse(Call& call, List list) {
  ListBuilder result(call);
  for (uint32_t i = list.size(); i-- > 0;) result.Add(list[i]);
  return result.range();
}

Range ArraySlice(Call& call, List list, int64_t from, int64_t to) {
  const auto position = [&](int64_t index) {
    return index < 0 ? list.size() + index + 1 : std::max<int64_t>(index, 1);
  };
  ListBuilder result(call);
  for (int64_t i = std::max<int64_t>(position(from), 1); i <= std::min<int64_t>(position(to), list.size()); ++i)
    result.Add(list[i - 1]);
  return result.range();
}

class ArraySorter {
 public:
  explicit ArraySorter(const Expr& /*call*/) {}

  Range operator()(Call& call, List list, bool ascending, bool nulls_first) {
    cells_.clear();
    for (uint32_t i = 0; i < list.size(); ++i) cells_.push_back(list[i]);
    std::ranges::sort(cells_, [&](Cell a, Cell b) {
      if (a.is_null() != b.is_null()) return a.is_null() == nulls_first;
      return (ascending ? CompareCells(a, b) : CompareCells(b, a)) < 0;
    });
    ListBuilder result(call);
    for (const Cell cell : cells_) result.Add(cell);
    return result.range();
  }

 private:
  std::vector<Cell> cells_;
};

Status BindArraySort(Expr& call) {
  if (call.arguments.size() == 2) call.arguments.push_back(call.arguments[1]);
  return OkStatus();
}

enum class SetOperation : uint8_t { kUnion, kIntersect, kExcept };

// The first of each value in the first array, in order.
template <SetOperation kOperation>
class ArraySets {
 public:
  explicit ArraySets(const Expr& /*call*/) {}

  std::optional<Range> operator()(Call& call, List first) {
    cells_.clear();
    for (size_t argument = 0; argument < call.argument_count(); ++argument) {
      if (call.argument(argument).is_null()) return std::nullopt;
      const List list = ListOf(call.argument(argument));
      for (uint32_t i = 0; i < list.size(); ++i) cells_.push_back(list[i]);
    }
    const std::vector<uint32_t>& equal = duplicates_.FirstEqual(cells_);
    in_second_.assign(cells_.size(), 0);
    for (size_t i = first.size(); i < cells_.size(); ++i) ++in_second_[equal[i]];
    ListBuilder result(call);
    for (size_t i = 0; i < (kOperation == SetOperation::kUnion ? cells_.size() : first.size()); ++i) {
      const bool kept = equal[i] == i && (kOperation == SetOperation::kUnion ||
                                          (in_second_[i] > 0) == (kOperation == SetOperation::kIntersect));
      if (kept) result.Add(cells_[i]);
    }
    return result.range();
  }

 private:
  std::vector<Cell> cells_;
  Duplicates duplicates_;
  std::vector<int64_t> in_second_;
};

template <int kSign>
StatusOr<ColumnPtr> ArrayExtreme(const Expr& /*call*/, const KernelInput& input) {
  const Column& elements = input[0].child(0);
  std::vector<uint32_t> rows(input.size, kNullRow);
  for (size_t row = 0; row < input.size; ++row) {
    const Range range = input[0].IsNull(row) ? Range() : input[0].at<Range>(row);
    for (uint32_t i = range.offset; i < range.offset + range.size; ++i) {
      if (!elements.IsNull(i) && (rows[row] == kNullRow || kSign * CompareValues(elements, i, elements, rows[row]) > 0))
        rows[row] = i;
    }
  }
  return elements.Take(rows);
}

std::optional<std::string_view> ArrayJoin(Call& call, List list, std::string_view separator) {
  const bool replaces = call.argument_count() > 2;
  if (replaces && call.argument(2).is_null()) return std::nullopt;
  std::string& out = call.Scratch();
  for (uint32_t i = 0, joined = 0; i < list.size(); ++i) {
    if (list[i].is_null() && !replaces) continue;
    if (joined++ > 0) out += separator;
    const Cell element = list[i].is_null() ? call.argument(2) : list[i];
    out += element.as<std::string_view>();
    if (out.size() > kMaxMadeBytes) return call.FailTooLong();
  }
  return call.Keep(out);
}

KernelPtr MapUnionKernel(const Expr& call, const EvalContext& context) {
  return LiftBody(call, context, [result = MapBuilder()](Call& row) mutable -> std::optional<Range> {
    for (size_t i = 0; i < row.argument_count(); ++i) {
      if (row.argument(i).is_null()) return std::nullopt;
    }
    for (size_t i = 0; i < row.argument_count(); ++i) {
      const List map = ListOf(row.argument(i));
      for (uint32_t entry = 0; entry < map.size(); ++entry) result.Put(map[entry], map.value(entry));
    }
    return result.Finish(row);
  });
}

KernelPtr MapFromArraysKernel(const Expr& call, const EvalContext& context) {
  return LiftBody(call, context,
                  [result = MapBuilder()](Call& row, List keys, List values) mutable -> std::optional<Range> {
                    if (keys.size() != values.size())
                      return row.Fail("MAP_FROM_ARRAYS is given {} keys and {} values", keys.size(), values.size());
                    for (uint32_t i = 0; i < keys.size(); ++i) result.Put(keys[i], values[i]);
                    return result.Finish(row);
                  });
}

}  // namespace

void RegisterCollections(Registry& registry) {
  registry.Add("ARRAY_CONTAINS(ARRAY<T> array, T value) -> BOOLEAN", "Whether it holds the value, which may be NULL.",
               Lift<ArrayContains>);
  registry.Add("ARRAY_POSITION(ARRAY<T> array, T value) -> INT", "Where the value first is, or 0.",
               Lift<ArrayPosition>);
  registry.Add("ARRAY_APPEND(ARRAY<T> array, T value) -> ARRAY<T>", "Adds a value, which may be NULL.",
               Lift<ArrayExtend<true>>);
  registry.Add("ARRAY_PREPEND(ARRAY<T> array, T value) -> ARRAY<T>", "", Lift<ArrayExtend<false>>);
  registry.Add("ARRAY_CONCAT(ARRAY<T> arrays...) -> ARRAY<T>", "The elements of all, in order.", Lift<ArrayConcat>);
  registry.Add("ARRAY_REMOVE(ARRAY<T> array, T value) -> ARRAY<T>",
               "Without the elements that equal the value, which may be NULL.", Lift<ArrayRemove>);
  registry.Add("ARRAY_REVERSE(ARRAY<T> array) -> ARRAY<T>", "In reverse order.", Lift<ArrayReverse>);
  registry.Add("ARRAY_SLICE(ARRAY<T> array, INT from, INT to = 2147483647) -> ARRAY<T>",
               "From one position to another, both included. Negative ones count from the end.", Lift<ArraySlice>);
  registry
      .Add("ARRAY_SORT(ARRAY<T> array, BOOLEAN ascending = TRUE, [BOOLEAN nulls_first]) -> ARRAY<T>",
           "Sorted. By default, NULLs are lowest.", LiftClass<ArraySorter>)
      .Binds(BindArraySort);
  registry.Add("ARRAY_DISTINCT(ARRAY<T> array) -> ARRAY<T>",
               "The different values of one array, of either of two, of both, or of the first alone.",
               LiftClass<ArraySets<SetOperation::kUnion>>);
  registry.Add("ARRAY_UNION(ARRAY<T> a, ARRAY<T> b) -> ARRAY<T>", "", LiftClass<ArraySets<SetOperation::kUnion>>);
  registry.Add("ARRAY_INTERSECT(ARRAY<T> a, ARRAY<T> b) -> ARRAY<T>", "",
               LiftClass<ArraySets<SetOperation::kIntersect>>);
  registry.Add("ARRAY_EXCEPT(ARRAY<T> a, ARRAY<T> b) -> ARRAY<T>", "", LiftClass<ArraySets<SetOperation::kExcept>>);
  registry.Add("ARRAY_MAX(ARRAY<T> array) -> T?", "The greatest or least element that is not NULL.",
               Columnwise<ArrayExtreme<1>>);
  registry.Add("ARRAY_MIN(ARRAY<T> array) -> T?", "", Columnwise<ArrayExtreme<-1>>);
  registry.Add("ARRAY_JOIN(ARRAY<STRING> array, STRING separator, [STRING for_null]) -> STRING?",
               "Joins the elements. NULLs are left out, unless a text is given for them.", Lift<ArrayJoin>);
  registry.Add("MAP_UNION(MAP<K, V> maps...) -> MAP<K, V>", "The entries of all. For a repeated key, the last counts.",
               MapUnionKernel);
  registry
      .Add("MAP_FROM_ARRAYS(ARRAY<K> keys, ARRAY<V> values) -> MAP<K, V>", "Pairs up two arrays of one length.",
           MapFromArraysKernel)
      .Fails();
}

}  // namespace weir
