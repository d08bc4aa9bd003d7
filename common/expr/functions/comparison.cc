#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <functional>

#include "common/data/decimal.h"
#include "common/expr/coercion.h"
#include "common/expr/lift.h"
#include "common/expr/registry.h"

namespace weir {
namespace {

// Whether two types are held so that their values compare without a cast.
bool ComparesDirectly(const Type& a, const Type& b) {
  return (a.is_integer() && b.is_integer()) || (a.is_text() && b.is_text()) || (a.is_binary() && b.is_binary()) ||
         (a.id() == b.id() && a.is_timestamp() && a.layout() == b.layout());
}

// Text is read as the time that it is compared with.
std::optional<Type> ComparisonType(const Type& a, const Type& b) {
  if (b.is_text() && !a.is_text()) return ComparisonType(b, a);
  if (a.is_text() && ((b.id() >= TypeId::kDate && b.id() <= TypeId::kTimestampLtz) || b.id() == TypeId::kBoolean)) {
    return b;
  }
  return CommonType(a, b);
}

Status BindComparison(Expr& call) {
  const Type a = call.arguments[0]->type;
  const Type b = call.arguments[1]->type;
  if (ComparesDirectly(a, b)) return OkStatus();
  const std::optional<Type> common = ComparisonType(a, b);
  if (!common.has_value()) return WrongArguments(call, "these types do not compare; CAST one of them");
  // Where 38 digits cannot hold both, a cast would round. The kernel then compares across scales.
  const bool inexact = common->id() == TypeId::kDecimal && common->scale() < std::max(a.scale(), b.scale());
  WEIR_RETURN_IF_ERROR(CastArgument(call, 0, inexact ? AsDecimal(a) : *common));
  return CastArgument(call, 1, inexact ? AsDecimal(b) : *common);
}

// As in Flink, which refuses the same for = and <>.
Status BindOrdering(Expr& call) {
  for (const size_t side : {0, 1}) {
    const Type& other = call.arguments[1 - side]->type;
    if (call.arguments[side]->type.is_text() && other.is_numeric())
      WEIR_RETURN_IF_ERROR(CastArgument(call, side, CommonType(other, Type::BigInt()).value_or(other)));
  }
  return BindComparison(call);
}

template <typename Compare>
KernelPtr ComparisonKernel(const Expr& call, const EvalContext& context) {
  const Type& a = call.arguments[0]->type;
  const Type& b = call.arguments[1]->type;
  if (a.is_nested()) {
    return LiftBody(call, context,
                    [](Cell x, Cell y) { return Compare()(CompareValues(*x.column, x.row, *y.column, y.row), 0); });
  }
  if (a.scale() != b.scale()) {
    return LiftBody(call, context, [x_scale = a.scale(), y_scale = b.scale()](Int128 x, Int128 y) {
      return Compare()(CompareDecimals({x, x_scale}, {y, y_scale}), 0);
    });
  }
  return VisitScalar(a.layout(), [&]<typename T>(T /*tag*/) {
    return LiftBody(call, context, [](T x, T y) -> bool { return Compare()(x, y); });
  });
}

template <bool kDistinct>
KernelPtr DistinctKernel(const Expr& call, const EvalContext& context) {
  const bool scales_differ = call.arguments[0]->type.scale() != call.arguments[1]->type.scale();
  return LiftBody(call, context, [scales_differ](std::optional<Cell> a, std::optional<Cell> b) {
    if (!a.has_value() || !b.has_value()) return (a.has_value() != b.has_value()) == kDistinct;
    const auto decimal = [](Cell cell) { return Decimal{cell.as<Int128>(), cell.column->type().scale()}; };
    const int order = scales_differ ? CompareDecimals(decimal(*a), decimal(*b))
                                    : CompareValues(*a->column, a->row, *b->column, b->row);
    return (order != 0) == kDistinct;
  });
}

template <bool kNull>
StatusOr<ColumnPtr> TestNull(const Expr& call, const KernelInput& input) {
  MutableColumnPtr result = Column::Make(call.type, input.size);
  auto* values = result->mutable_values<uint8_t>();
  const size_t size = input.size;
  AddFlags(NullFlags(input[0]), values, size);
  for (size_t row = 0; !kNull && row < size; ++row) values[row] ^= 1;
  return result;
}

Status ExpandIn(Expr& call) {
  std::vector<ExprPtr> tests;
  for (size_t i = 1; i < call.arguments.size(); ++i) {
    StatusOr<ExprPtr> test = MakeCall("=", {call.arguments[0], call.arguments[i]});
    if (!test.ok()) {
      call.arguments = {call.arguments[0], call.arguments[i]};
      return WrongArguments(call, "these types do not compare; CAST one of them");
    }
    tests.push_back(*std::move(test));
  }
  return Replace(call, tests.size() == 1 ? tests[0] : MakeCall("OR", std::move(tests)));
}

// As in Flink, a number may be sought among texts, or a text among numbers. The list is cast.
Status CastListOfOtherKind(Expr& call) {
  const Type sought = call.arguments[0]->type;
  const auto is_other_kind = [&](const ExprPtr& candidate) {
    const Type& type = candidate->type;
    return type.id() == TypeId::kNull || (sought.is_numeric() && type.is_text()) ||
           (sought.is_text() && type.is_numeric());
  };
  if (!std::all_of(call.arguments.begin() + 1, call.arguments.end(), is_other_kind)) return OkStatus();
  for (size_t i = 1; i < call.arguments.size(); ++i)
    WEIR_RETURN_IF_ERROR(CastArgument(call, i, sought.is_text() ? Type::String() : sought));
  return OkStatus();
}

// Only integers, times and strings against a list of literals stay an IN.
Status BindIn(Expr& call) {
  WEIR_RETURN_IF_ERROR(CastListOfOtherKind(call));
  std::optional<Type> common = call.arguments[0]->type;
  for (const ExprPtr& argument : call.arguments) {
    if (common.has_value()) common = ComparisonType(*common, argument->type);
  }
  if (call.arguments.size() == 2 || !common.has_value() || call.arguments[0]->type.layout() != common->layout() ||
      (common->layout() != Layout::kInt64 && common->layout() != Layout::kString)) {
    return ExpandIn(call);
  }
  Expr cast = call;
  for (size_t i = 0; i < cast.arguments.size(); ++i) {
    if (!ComparesDirectly(cast.arguments[i]->type, *common)) WEIR_RETURN_IF_ERROR(CastArgument(cast, i, *common));
    if (i > 0 && cast.arguments[i]->kind != Expr::Kind::kLiteral) return ExpandIn(call);
  }
  call = std::move(cast);
  return OkStatus();
}

template <typename T>
class InList {
 public:
  explicit InList(const Expr& call) {
    for (const ExprPtr& candidate : std::span(call.arguments).subspan(1)) {
      const std::optional<T> value = ConstantOf<T>(candidate);
      if (value.has_value()) few_.push_back(*value);
      if (!value.has_value()) absent_ = std::nullopt;
    }
    if (few_.size() > kMostScanned) many_.insert(few_.begin(), few_.end());
  }

  std::optional<bool> operator()(T value) const {
    const bool found = many_.empty() ? std::ranges::find(few_, value) != few_.end() : many_.contains(value);
    return found ? true : absent_;
  }

 private:
  static constexpr size_t kMostScanned = 6;

  std::vector<T> few_;
  absl::flat_hash_set<T> many_;
  std::optional<bool> absent_ = false;
};

KernelPtr InKernel(const Expr& call, const EvalContext& context) {
  return call.arguments[0]->type.layout() == Layout::kInt64 ? LiftClass<InList<int64_t>>(call, context)
                                                            : LiftClass<InList<std::string_view>>(call, context);
}

template <int kSign>
StatusOr<ColumnPtr> Extreme(const Expr& call, const KernelInput& input) {
  std::vector<uint32_t> choices(input.size);
  for (uint32_t index = 1; index < input.arguments.size(); ++index) {
    for (size_t row = 0; row < input.size; ++row) {
      const Column& best = input[choices[row]];
      if (best.IsNull(row)) continue;
      if (input[index].IsNull(row) || kSign * CompareValues(input[index], row, best, row) > 0) choices[row] = index;
    }
  }
  return ChooseRows(call.type, input.arguments, choices);
}

}  // namespace

void RegisterComparison(Registry& registry) {
  const auto add = [&](std::string_view signature, std::string_view help, KernelFactory kernel) {
    registry.Add(signature, help, kernel).Binds(BindComparison);
  };
  add("=(ANY a, ANY b) -> BOOLEAN",
      "Compares in the common type. Text compares by code point, and is read as a time when compared with one.",
      ComparisonKernel<std::equal_to<>>);
  add("<>(ANY a, ANY b) -> BOOLEAN", "", ComparisonKernel<std::not_equal_to<>>);
  const auto add_ordering = [&](std::string_view signature, std::string_view help, KernelFactory kernel) {
    registry.Add(signature, help, kernel).Binds(BindOrdering);
  };
  add_ordering(
      "<(ANY a, ANY b) -> BOOLEAN",
      "The same. As in Flink, text that meets a number is cast to that number's scale, so `'0.7' > 0` is false.",
      ComparisonKernel<std::less<>>);
  add_ordering("<=(ANY a, ANY b) -> BOOLEAN", "", ComparisonKernel<std::less_equal<>>);
  add_ordering(">(ANY a, ANY b) -> BOOLEAN", "", ComparisonKernel<std::greater<>>);
  add_ordering(">=(ANY a, ANY b) -> BOOLEAN", "", ComparisonKernel<std::greater_equal<>>);
  add("IS DISTINCT FROM(ANY a, ANY b) -> BOOLEAN!", "As `<>` and `=`, but NULL is a value that equals itself.",
      DistinctKernel<true>);
  add("IS NOT DISTINCT FROM(ANY a, ANY b) -> BOOLEAN!", "", DistinctKernel<false>);
  registry.Add("IS NULL(ANY value) -> BOOLEAN!", "Whether the value is NULL.", Columnwise<TestNull<true>, true>);
  registry.Add("IS NOT NULL(ANY value) -> BOOLEAN!", "", Columnwise<TestNull<false>, true>);
  registry
      .Add("IN(ANY value, ANY candidates...) -> BOOLEAN",
           "Whether the value equals a candidate. NULL if it equals none and one is NULL. Texts are cast to find a "
           "number, and numbers to find a text.",
           InKernel)
      .Binds(BindIn)
      .ConstantsFrom(1);
  registry.Add("GREATEST(T values...) -> T", "The highest or the lowest value.", Columnwise<Extreme<1>>);
  registry.Add("LEAST(T values...) -> T", "", Columnwise<Extreme<-1>>);
}

}  // namespace weir
