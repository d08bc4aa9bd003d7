#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/expr/coercion.h"
#include "common/expr/registry.h"
#include "common/expr/wall_clock.h"

namespace weir {
namespace {

bool IsString(const Type& type) { return type.layout() == Layout::kString; }

// Whether every value stays as it is held.
bool OnlyRelabels(const Type& from, const Type& to) {
  if (from.layout() != to.layout() || from.is_nested()) return false;
  if (to.is_integer()) return from.is_integer() && from.id() <= to.id();
  if (to.is_interval()) return true;
  if (IsString(to)) {
    const bool varies = to.id() == TypeId::kVarchar || to.id() == TypeId::kVarbinary;
    return varies &&
           (to.precision() == kMaxLength ? from.is_text() || to.is_binary()
                                         : from.is_text() == to.is_text() && from.precision() <= to.precision());
  }
  return to.id() == TypeId::kDouble ||
         (from.id() == to.id() && from.scale() == to.scale() && from.precision() <= to.precision());
}

template <typename Test>
bool AnyLeaf(const Type& from, const Type& to, Test test) {
  if (!from.is_nested()) return test(from, to);
  for (size_t i = 0; i < from.fields().size(); ++i) {
    if (AnyLeaf(from.child(i), to.is_nested() ? to.child(i) : to, test)) return true;
  }
  return false;
}

bool CastCanFail(const Expr& call) {
  return AnyLeaf(call.arguments[0]->type, call.type, [](const Type& from, const Type& to) {
    const bool pads_far =
        (to.id() == TypeId::kChar || to.id() == TypeId::kBinary) && static_cast<size_t>(to.precision()) > kMaxMadeBytes;
    return pads_far || (from.is_text() && !IsString(to));
  });
}

StatusOr<ColumnPtr> RelabelArgument(const Expr& call, const KernelInput& input) { return input[0].Relabel(call.type); }
StatusOr<ColumnPtr> AllNulls(const Expr& call, const KernelInput& input) {
  return Column::MakeNulls(call.type, input.size);
}

std::nullopt_t FailToRead(Call& call, std::string_view text) {
  if (call.null_on_error()) return std::nullopt;
  return call.Fail("cannot cast {} to {}; TRY_CAST gives NULL for such values", Quoted(text),
                   call.type().WithNullable(true).ToString());
}

// A fraction is allowed, and dropped.
std::optional<int64_t> ReadWholePart(std::string_view text) {
  text = TrimSpace(text);
  const size_t point = text.find('.');
  if (point == std::string_view::npos) return ToInteger(text);
  if (text.find_first_not_of("0123456789", point + 1) != std::string_view::npos) return std::nullopt;
  text = text.substr(0, point);
  return text.empty() || text == "-" || text == "+" ? 0 : ToInteger(text);
}

template <typename Parse>
KernelPtr ParsingKernel(const Expr& call, const EvalContext& context, Parse parse) {
  return LiftBody(call, context, [parse](Call& row, std::string_view text) -> decltype(parse(text)) {
    const auto value = parse(text);
    return value.has_value() ? value : FailToRead(row, text);
  });
}

std::optional<Int128> TextToDecimal(Call& call, std::string_view text) {
  Int128 value = 0;
  const DecimalParse outcome = ParseDecimal(text, call.type().precision(), call.type().scale(), value);
  if (outcome == DecimalParse::kOk) return value;
  return outcome == DecimalParse::kOverflow ? std::nullopt : FailToRead(call, text);
}

KernelPtr FromTextKernel(const Expr& call, const EvalContext& context) {
  using Text = std::string_view;
  switch (call.type.id()) {
    case TypeId::kBoolean: return ParsingKernel(call, context, ParseBoolean);
    case TypeId::kDouble: return ParsingKernel(call, context, ParseDouble);
    case TypeId::kFloat:
      return ParsingKernel(call, context, [](Text text) -> std::optional<double> { return ParseFloat(text); });
    case TypeId::kDecimal: return Lift<TextToDecimal>(call, context);
    case TypeId::kDate: return ParsingKernel(call, context, ParseDate);
    case TypeId::kTime:
      return ParsingKernel(call, context, [unit = PowerOfTen(std::max(3 - call.type.precision(), 0))](Text text) {
        const std::optional<int64_t> millis = ParseTime(text);
        return millis.has_value() ? *millis / unit * unit : millis;
      });
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return ParsingKernel(call, context, [](Text text) {
        const std::optional<Timestamp> time = ParseTimestamp(text);
        return time.has_value() ? std::optional(WallClock{*time}) : std::nullopt;
      });
    default:
      return ParsingKernel(call, context, [width = IntegerWidth(call.type)](Text text) {
        const std::optional<int64_t> value = ReadWholePart(text);
        return value.has_value() && width.Holds(*value) ? value : std::nullopt;
      });
  }
}

// Cuts to the result's length, and pads a CHAR or a BINARY.
std::optional<std::string_view> FitLength(Call& call, std::string_view value) {
  const Type& type = call.type();
  const auto length = static_cast<size_t>(type.precision());
  value = type.is_text() ? FirstCharacters(value, type.precision()) : value.substr(0, length);
  if (type.id() != TypeId::kChar && type.id() != TypeId::kBinary) return value;
  if (length > kMaxMadeBytes) return call.FailTooLong();
  const size_t padding = length - (type.is_text() ? CountCharacters(value) : value.size());
  if (padding == 0) return value;
  char* out = call.Allocate(value.size() + padding);
  std::fill_n(std::ranges::copy(value, out).out, padding, type.is_text() ? ' ' : '\0');
  return std::string_view(out, value.size() + padding);
}

std::optional<std::string_view> AnyToText(Call& call, Cell value) {
  std::string& text = call.Scratch();
  WriteValue(*value.column, value.row, call.zone(), text);
  if (value.column->layout() < Layout::kString || IsValidUtf8(text)) return FitLength(call, call.Keep(text));
  return FitLength(call, call.Keep(RepairUtf8(text)));
}

// As in Java: NaN is 0, a value out of range is the nearest INT or BIGINT, and a narrower type then wraps.
KernelPtr FloatingToIntegerKernel(const Expr& call, const EvalContext& context) {
  const int64_t highest = call.type.id() == TypeId::kBigInt ? INT64_MAX : INT32_MAX;
  return LiftBody(call, context, [highest, width = IntegerWidth(call.type)](double value) {
    if (std::isnan(value)) return int64_t{0};
    if (value >= static_cast<double>(highest)) return width.Wrap(highest);
    return width.Wrap(static_cast<int64_t>(std::max(value, static_cast<double>(-highest - 1))));
  });
}

std::optional<Int128> FloatingToDecimal(Call& call, double value) {
  if (!std::isfinite(value)) return std::nullopt;
  const bool narrow = call.expr().arguments[0]->type.id() == TypeId::kFloat;
  return RescaleDecimal(narrow ? ShortestDecimal(static_cast<float>(value)) : ShortestDecimal(value),
                        call.type().precision(), call.type().scale());
}

// From BOOLEAN, an integer, an interval or a DECIMAL, held as T.
template <typename T>
KernelPtr FromExactKernel(const Expr& call, const EvalContext& context) {
  const Type& from = call.arguments[0]->type;
  const Type& to = call.type;
  const int scale = from.scale();
  if (to.id() == TypeId::kBoolean) return LiftBody(call, context, [](T value) { return value != 0; });
  if (to.is_floating()) {
    return LiftBody(call, context, [scale, narrow = to.id() == TypeId::kFloat](T value) -> double {
      const double result = std::is_same_v<T, Int128> ? DecimalToDouble({value, scale}) : static_cast<double>(value);
      return narrow ? static_cast<float>(result) : result;
    });
  }
  if (to.id() != TypeId::kDecimal) {
    return LiftBody(call, context, [one = kPowersOfTen[scale], width = IntegerWidth(to)](T value) {
      return width.Wrap(static_cast<uint64_t>(std::is_same_v<T, Int128> ? value / one : value));
    });
  }
  if (scale <= to.scale() && !CastMayOverflow(from, to)) {
    return LiftBody(call, context, [factor = static_cast<UInt128>(kPowersOfTen[to.scale() - scale])](T value) {
      return static_cast<Int128>(Int128{value} * factor);
    });
  }
  return LiftBody(call, context,
                  [scale, &to](T value) { return RescaleDecimal({value, scale}, to.precision(), to.scale()); });
}

KernelPtr CastKernel(const Expr& call, const EvalContext& context);

// Casts the fields of rows, or the elements of lists.
class NestedCastKernel final : public Kernel {
 public:
  NestedCastKernel(const Expr& call, const EvalContext& context) : call_(call) {
    const Type& from = call.arguments[0]->type;
    for (size_t i = 0; i < from.fields().size(); ++i) {
      casts_.push_back(*MakeCast(MakeColumnRef(0, from.child(i)), call.type.child(i)));
      kernels_.push_back(casts_.back()->IsCall("CAST") ? CastKernel(*casts_.back(), context) : nullptr);
    }
  }

  StatusOr<ColumnPtr> Run(const KernelInput& input) override {
    std::vector<uint32_t> rows(input.size);
    for (uint32_t row = 0; row < input.size; ++row) rows[row] = input.Skips(row) ? kNullRow : row;
    StatusOr<ColumnPtr> all = Cast(*input[0].Take(rows));
    if (all.ok() || !call_.IsCall("TRY_CAST")) return all;

    // One bad part makes its whole value NULL.
    MutableColumnPtr result = Column::Make(call_.type);
    for (const uint32_t row : rows) {
      const StatusOr<ColumnPtr> one = Cast(*input[0].Take({&row, 1}));
      one.ok() ? result->AppendRow(**one, 0) : result->AppendNull();
    }
    return result;
  }

 private:
  StatusOr<ColumnPtr> Cast(const Column& from) {
    // The children of a list may hold elements that no row has, and those must not fail.
    const bool is_list = from.layout() == Layout::kList;
    std::vector<uint32_t> elements;
    std::vector<Range> ranges(is_list ? from.size() : 0);
    for (size_t row = 0; row < ranges.size(); ++row) {
      const Range range = from.IsNull(row) ? Range{} : from.at<Range>(row);
      ranges[row] = {static_cast<uint32_t>(elements.size()), range.size};
      for (uint32_t i = 0; i < range.size; ++i) elements.push_back(range.offset + i);
    }
    std::vector<ColumnPtr> children;
    for (size_t i = 0; i < kernels_.size(); ++i) {
      ColumnPtr child = is_list ? from.child(i).Take(elements) : from.shared_child(i);
      if (kernels_[i] != nullptr) {
        WEIR_ASSIGN_OR_RETURN(child, kernels_[i]->Run({{&child, 1}, child->size()}));
      }
      children.push_back(std::move(child));
    }
    MutableColumnPtr result = Column::MakeNested(call_.type, from.size(), std::move(children));
    std::ranges::copy(ranges, result->mutable_values<Range>());
    if (from.nulls() != nullptr) AddFlags(NullFlags(from), MutableNullFlags(*result), from.size());
    return result;
  }

  const Expr& call_;
  std::vector<ExprPtr> casts_;
  // Null where the types are the same.
  std::vector<KernelPtr> kernels_;
};

KernelPtr CastKernel(const Expr& call, const EvalContext& context) {
  const Type& from = call.arguments[0]->type;
  const Type& to = call.type;
  if (from.id() == TypeId::kNull) return Columnwise<AllNulls, true>(call, context);
  if (OnlyRelabels(from, to)) return Columnwise<RelabelArgument, true>(call, context);
  if (to.is_nested()) return std::make_unique<NestedCastKernel>(call, context);
  if (to.is_binary() || (from.is_text() && to.is_text())) return Lift<FitLength>(call, context);
  if (to.is_text()) return Lift<AnyToText>(call, context);
  if (from.is_text()) return FromTextKernel(call, context);
  if (from.id() >= TypeId::kDate && from.id() <= TypeId::kTimestampLtz) {
    if (from.id() == to.id()) return LiftBody(call, context, [](Timestamp time) { return time; });
    return LiftBody(call, context, [](WallClock time) { return time; });
  }
  if (from.id() == TypeId::kBoolean) return FromExactKernel<bool>(call, context);
  if (from.id() == TypeId::kDecimal) return FromExactKernel<Int128>(call, context);
  if (!from.is_floating()) return FromExactKernel<int64_t>(call, context);
  if (to.id() == TypeId::kBoolean) return LiftBody(call, context, [](double value) { return value != 0; });
  if (to.is_integer()) return FloatingToIntegerKernel(call, context);
  if (to.id() == TypeId::kDecimal) return Lift<FloatingToDecimal>(call, context);
  return LiftBody(call, context, [](double value) -> double { return static_cast<float>(value); });
}

Status BindTypeOf(Expr& call) {
  const Type& type = call.arguments[0]->type;
  return Replace(call, MakeCast(MakeText(type.ToString()), Type::String()));
}

}  // namespace

StatusOr<ExprPtr> MakeCast(ExprPtr value, const Type& type, bool null_on_error) {
  const Type& from = value->type;
  if (from == type) return value;
  if (!IsCastable(from, type)) {
    std::string_view cure;
    if (from.is_numeric() && type.is_timestamp()) cure = "; use TO_TIMESTAMP_LTZ(number, 0 or 3)";
    if (from.is_timestamp() && type.is_numeric()) cure = "; use EXTRACT(EPOCH FROM time)";
    return InvalidArgument("cannot cast {} to {}{}", from.WithNullable(true).ToString(),
                           type.WithNullable(true).ToString(), cure);
  }
  if (value->depth >= kMaxExprDepth) {
    return InvalidArgument("an expression is nested more than {} levels deep; split it up", kMaxExprDepth);
  }
  const bool needs_zone = AnyLeaf(from, type, [](const Type& a, const Type& b) {
    return (a.id() == TypeId::kTimestampLtz) != (b.id() == TypeId::kTimestampLtz) && a.id() != TypeId::kNull;
  });
  const bool fold = value->kind == Expr::Kind::kLiteral && !needs_zone;
  const char* name = null_on_error ? "TRY_CAST" : "CAST";
  const ExprPtr cast = Seal({.kind = Expr::Kind::kCall,
                             .type = type.WithNullable(from.nullable() || null_on_error || CastMayOverflow(from, type)),
                             .function = name,
                             .arguments = {std::move(value)},
                             .overload = Registry::Get().Find(name).front()});
  return fold ? FoldConstants(cast, {}) : cast;
}

void RegisterCasts(Registry& registry) {
  // Only MakeCast can make these, as only it has the type.
  const auto needs_type = [](Expr& call) { return InvalidArgument("write {}(value AS type)", call.function); };
  registry
      .Add("CAST(ANY value) -> ANY", "`CAST(value AS type)`. Text that is not of the type fails the job.", CastKernel)
      .Binds(needs_type)
      .Fails(CastCanFail);
  registry.Add("TRY_CAST(ANY value) -> ANY?", "As `CAST`, but gives NULL where that fails.", CastKernel)
      .Binds(needs_type);
  registry.Add("TYPEOF(ANY value, [BOOLEAN serializable]) -> STRING!", "The name of the value's type.")
      .Binds(BindTypeOf);
}

}  // namespace weir
