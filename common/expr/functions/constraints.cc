// What a column asks of the values that are put into it. The planner makes these calls; SQL cannot.
#include <algorithm>
#include <span>
#include <vector>

#include "common/base/utf8.h"
#include "common/data/scalar_text.h"
#include "common/expr/coercion.h"
#include "common/expr/lift.h"
#include "common/expr/overflow.h"
#include "common/expr/registry.h"

namespace weir {
namespace {

std::string_view TextIn(const Expr& call, size_t argument) {
  return ConstantOf<std::string_view>(call.arguments[argument]).value_or("");
}

// The rows of a ROW's or a list's children that belong to the value.
Range PartsOf(Cell value) {
  return value.column->layout() == Layout::kList ? value.as<Range>() : Range{static_cast<uint32_t>(value.row), 1};
}

StatusOr<ColumnPtr> EnforceNotNull(const Expr& call, const KernelInput& input) {
  const bool* nulls = input[0].nulls();
  for (size_t row = 0; nulls != nullptr && row < input.size; ++row) {
    if (!nulls[row] || input.Skips(row)) continue;
    return InvalidArgument(
        "column '{}' is NOT NULL, but a NULL is being written to it; to drop such rows, "
        "SET 'table.exec.sink.not-null-enforcer' = 'DROP'",
        TextIn(call, 1));
  }
  return input.arguments[0];
}

StatusOr<ColumnPtr> FailWhereTrue(const Expr& call, const KernelInput& input) {
  for (size_t row = 0; row < input.size; ++row) {
    if (input[1].at<bool>(row) && !input[1].IsNull(row) && !input.Skips(row))
      return InvalidArgument("{}", TextIn(call, 2));
  }
  return input.arguments[0];
}

// The arguments from `first` on name a child at each depth.
std::vector<size_t> PathIn(const Expr& call, size_t first) {
  std::vector<size_t> path;
  for (const ExprPtr& step : std::span(call.arguments).subspan(first))
    path.push_back(ConstantOf<int64_t>(step).value_or(-1));
  return path;
}

template <size_t kFirst, bool kOfStrings>
Status CheckPath(Expr& call) {
  const Type* type = &call.arguments[0]->type;
  for (const size_t child : PathIn(call, kFirst)) {
    if (child >= type->fields().size()) return WrongArguments(call, "the value has no such part");
    type = &type->child(child);
  }
  return !kOfStrings || type->layout() == Layout::kString ? OkStatus() : WrongArguments(call, "the part is no string");
}

template <typename Test>
bool AnyPart(Cell value, std::span<const size_t> path, const Test& test) {
  if (path.empty()) return test(value);
  if (value.is_null()) return false;
  const Range parts = PartsOf(value);
  for (size_t i = 0; i < parts.size; ++i) {
    if (AnyPart({&value.column->child(path[0]), parts.offset + i}, path.subspan(1), test)) return true;
  }
  return false;
}

KernelPtr AnyNullKernel(const Expr& call, const EvalContext& context) {
  return LiftBody(call, context, [path = PathIn(call, 1)](Call& row) {
    return AnyPart(row.argument(0), path, [](Cell part) { return part.is_null(); });
  });
}

KernelPtr AnyWrongLengthKernel(const Expr& call, const EvalContext& context) {
  const auto is_wrong = [least = ConstantOf<int64_t>(call.arguments[1]),
                         most = ConstantOf<int64_t>(call.arguments[2])](Cell part) {
    const auto bytes = part.as<std::string_view>();
    const auto length = static_cast<int64_t>(part.column->type().is_text() ? CountCharacters(bytes) : bytes.size());
    return !part.is_null() && (length < least || length > most);
  };
  return LiftBody(call, context,
                  [is_wrong, path = PathIn(call, 3)](Call& row) { return AnyPart(row.argument(0), path, is_wrong); });
}

// Whether a cast has made a NULL of a number, or another integer of an integer, at any depth.
bool WasLost(Cell cast, Cell given) {
  if (given.is_null() || cast.is_null()) return !given.is_null();
  const Type& type = cast.column->type();
  if (type.is_integer() && given.column->type().is_integer()) return cast.as<int64_t>() != given.as<int64_t>();
  if (!type.is_nested() || cast.column->child_count() != given.column->child_count()) return false;
  const Range to = PartsOf(cast);
  const Range from = PartsOf(given);
  for (size_t child = 0; child < cast.column->child_count(); ++child) {
    for (size_t i = 0; i < std::min(to.size, from.size); ++i) {
      if (WasLost({&cast.column->child(child), to.offset + i}, {&given.column->child(child), from.offset + i}))
        return true;
    }
  }
  return false;
}

class FitsKernel final : public Kernel {
 public:
  FitsKernel(const Expr& call, const EvalContext& context) : call_(call), context_(context) {}

  StatusOr<ColumnPtr> Run(const KernelInput& input) override {
    for (size_t row = 0; !context_.wraps && row < input.size; ++row) {
      if (input.Skips(row) || !WasLost({&input[0], row}, {&input[1], row})) continue;
      std::string value;
      WriteValue(input[1], row, context_.zone, value);
      return OverflowError(fmt::format("the value {} for {}", FirstCharacters(value, kMostShown), TextIn(call_, 2)),
                           call_.type, "widen that type, or write the CAST out");
    }
    return input.arguments[0];
  }

 private:
  static constexpr int kMostShown = 100;

  const Expr& call_;
  const EvalContext context_;
};

bool MayLose(const Type& from, const Type& to) {
  for (size_t i = 0; i < std::min(from.fields().size(), to.fields().size()); ++i) {
    if (MayLose(from.child(i), to.child(i))) return true;
  }
  if (to.is_integer()) return from.is_integer() && from.id() > to.id();
  return from.id() != TypeId::kNull && CastMayOverflow(from, to);
}

}  // namespace

StatusOr<ExprPtr> MakeImplicitCast(const ExprPtr& value, const Type& type, std::string_view place) {
  WEIR_ASSIGN_OR_RETURN(ExprPtr cast, MakeCast(value, type));
  const bool folded = cast->kind == Expr::Kind::kLiteral && value->kind == Expr::Kind::kLiteral;
  if (folded ? !WasLost({cast->literal.get(), 0}, {value->literal.get(), 0}) : !MayLose(value->type, type)) return cast;
  return MakeCall("$FITS", {std::move(cast), value, MakeText(place)});
}

void RegisterConstraints(Registry& registry) {
  registry.Add("$NOT_NULL(ANY value, KEYWORD column) -> value!", "", Columnwise<EnforceNotNull>)
      .ConstantsFrom(1)
      .Fails();
  registry.Add("$UNLESS(ANY value, BOOLEAN wrong, KEYWORD message) -> value", "", Columnwise<FailWhereTrue>)
      .Binds([](Expr& call) {
        call.type = call.arguments[0]->type;
        return OkStatus();
      })
      .ConstantsFrom(2)
      .Fails();
  registry.Add("$ANY_NULL(ANY value, [INT path...]) -> BOOLEAN!", "", AnyNullKernel)
      .Binds(CheckPath<1, false>)
      .ConstantsFrom(1);
  registry.Add("$ANY_WRONG_LENGTH(ANY value, INT least, INT most, [INT path...]) -> BOOLEAN!", "", AnyWrongLengthKernel)
      .Binds(CheckPath<3, true>)
      .ConstantsFrom(1);
  registry
      .Add("$FITS(ANY cast, ANY given, KEYWORD place) -> cast", "",
           [](const Expr& call, const EvalContext& context) -> KernelPtr {
             return std::make_unique<FitsKernel>(call, context);
           })
      .ConstantsFrom(2)
      .Overflows();
}

}  // namespace weir
