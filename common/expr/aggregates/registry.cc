#include <algorithm>
#include <array>
#include <optional>

#include "common/base/strings.h"
#include "common/expr/aggregate.h"
#include "common/expr/aggregates/builtins.h"

namespace weir {
namespace {

using Order = Summary::Order;
using Reads = Summary::Reads;
using Arguments = std::vector<Type>;

// A type rule changes the arguments to the types that the function takes, and gives the result's type.
using TypeRule = std::optional<Type> (*)(Arguments& arguments);

// What a function is made for.
struct Request {
  std::string_view name;
  std::span<const Type> arguments;
  bool retracts = false;
  FoldArithmetic arithmetic;
};

struct Definition {
  std::string_view name;
  std::string_view parameters;
  // Empty for a variant of the function before it.
  std::string_view help;
  TypeRule type_rule;
  // Fills in the function, whose result type is set.
  void (*make)(AggregateFunction& function, const Request& request);
  bool combines = false;
};

bool IsUntyped(const Type& type) { return type.id() == TypeId::kNull; }

bool AcceptNumber(Type& argument) {
  if (IsUntyped(argument)) argument = Type::Int();
  return argument.is_numeric();
}

bool AcceptText(Type& argument) {
  if (argument.is_text()) return true;
  if (argument.is_nested() || argument.is_binary()) return false;
  argument = Type::String();
  return true;
}

std::optional<Type> CountType(Arguments& /*arguments*/) { return Type::BigInt().WithNullable(false); }

std::optional<Type> CountOfSomeType(Arguments& arguments) {
  return arguments.empty() ? std::nullopt : CountType(arguments);
}

// A DECIMAL result has full precision, and at least this scale.
template <int kMinScale>
std::optional<Type> NumberType(Arguments& arguments) {
  if (arguments.size() != 1 || !AcceptNumber(arguments[0])) return std::nullopt;
  if (arguments[0].id() != TypeId::kDecimal) return arguments[0].WithNullable(true);
  return Type::Decimal(kMaxDecimalPrecision, std::max(kMinScale, arguments[0].scale()));
}
constexpr TypeRule kSumType = NumberType<0>;
constexpr TypeRule kQuotientType = NumberType<6>;

std::optional<Type> SameType(Arguments& arguments) {
  if (arguments.size() != 1) return std::nullopt;
  return arguments[0].WithNullable(true);
}

std::optional<Type> LogicType(Arguments& arguments) {
  if (arguments.size() != 1 || (arguments[0].id() != TypeId::kBoolean && !IsUntyped(arguments[0]))) return std::nullopt;
  return arguments[0] = Type::Boolean();
}

template <size_t kFewest, size_t kMost>
std::optional<Type> TextType(Arguments& arguments) {
  if (arguments.size() < kFewest || arguments.size() > kMost) return std::nullopt;
  return std::ranges::all_of(arguments, AcceptText) ? std::optional(Type::String()) : std::nullopt;
}

template <Type (*kContainer)(Type)>
std::optional<Type> ContainerType(Arguments& arguments) {
  if (arguments.size() != 1) return std::nullopt;
  return kContainer(arguments[0]);
}

std::optional<Type> PercentileType(Arguments& arguments) {
  if (arguments.size() < 2 || arguments.size() > 3 || !AcceptNumber(arguments[0])) return std::nullopt;
  const bool several = arguments[1].id() == TypeId::kArray;
  if (!(several ? arguments[1].child(0) : arguments[1]).is_numeric()) return std::nullopt;
  if (arguments.size() == 3) {
    if (!arguments[2].is_integer()) return std::nullopt;
    arguments[2] = Type::BigInt();
  }
  arguments[0] = Type::Double();
  return arguments[1] = several ? Type::Array(Type::Double()) : Type::Double();
}

template <bool kDistinct>
void MakeCount(AggregateFunction& function, const Request& request) {
  function.fold = MakeCountFold();
  function.required_arguments = request.arguments.size();
  function.always_distinct = kDistinct;
}

template <SumKind kKind>
void MakeSum(AggregateFunction& function, const Request& request) {
  function.fold = MakeSumFold(kKind, {request.name, request.arguments[0], function.result, request.arithmetic});
}

template <bool kSample, bool kRoot>
void MakeSpread(AggregateFunction& function, const Request& request) {
  function.fold = MakeSpreadFold({.sample = kSample, .root = kRoot},
                                 {request.name, request.arguments[0], function.result, request.arithmetic});
}

template <bool kAll>
void MakeLogic(AggregateFunction& function, const Request& /*request*/) {
  function.fold = MakeLogicFold(kAll);
  function.ignores_duplicates = true;
}

template <Order kOrder, Reads kEnd>
void MakePick(AggregateFunction& function, const Request& request) {
  function.ignores_duplicates = kOrder == Order::kByValue;
  if (request.retracts) {
    function.summary = MakePickSummary(kOrder, kEnd);
  } else {
    function.fold = MakePickFold(kOrder, kEnd, request.arguments[0]);
  }
}

void MakeSingleValue(AggregateFunction& function, const Request& /*request*/) {
  function.summary = MakeSingleValueSummary();
  function.required_arguments = 0;
}

void MakeList(AggregateFunction& function, const Request& /*request*/) { function.summary = MakeListSummary(); }

template <bool kKeepNulls>
void MakeArray(AggregateFunction& function, const Request& /*request*/) {
  function.summary = MakeArraySummary(function.result);
  function.required_arguments = kKeepNulls ? 0 : 1;
}

void MakeMultiset(AggregateFunction& function, const Request& /*request*/) {
  function.summary = MakeMultisetSummary(function.result);
}

template <bool kKeepNulls>
void MakeJsonArray(AggregateFunction& function, const Request& /*request*/) {
  function.summary = MakeJsonArraySummary();
  function.required_arguments = kKeepNulls ? 0 : 1;
}

template <bool kKeepNulls>
void MakeJsonObject(AggregateFunction& function, const Request& /*request*/) {
  function.summary = MakeJsonObjectSummary(kKeepNulls);
  function.required_arguments = 0;
}

void MakePercentile(AggregateFunction& function, const Request& request) {
  function.summary = MakePercentileSummary(function.result);
  function.required_arguments = request.arguments.size();
}

constexpr auto kDefinitions = std::to_array<Definition>({
    {"ANY_VALUE", "value", "One of the values. It is the least, so that results repeat.", SameType,
     MakePick<Order::kByValue, Reads::kFirst>, true},
    {"APPROX_COUNT_DISTINCT", "value, ...", "The same as `COUNT(DISTINCT ...)`, and so exact.", CountOfSomeType,
     MakeCount<true>},
    {"ARRAY_AGG", "value", "An array of the values in order of arrival, with NULLs unless `IGNORE NULLS` follows.",
     ContainerType<Type::Array>, MakeArray<true>},
    {"ARRAY_AGG IGNORE NULLS", "value", "", ContainerType<Type::Array>, MakeArray<false>},
    {"AVG", "number",
     "The mean, in the argument's type: that of integers is cut to an integer. Its sum never overflows.", kQuotientType,
     MakeSum<SumKind::kAverage>, true},
    {"BOOL_AND", "boolean", "Whether all the values are TRUE.", LogicType, MakeLogic<true>, true},
    {"BOOL_OR", "boolean", "Whether any value is TRUE.", LogicType, MakeLogic<false>, true},
    {"COLLECT", "value", "A multiset of the values.", ContainerType<Type::Multiset>, MakeMultiset},
    {"COUNT", "value, ...", "The number of rows in which no argument is NULL. `COUNT(*)` counts all rows.", CountType,
     MakeCount<false>, true},
    {"FIRST_VALUE", "value", "The value that arrived first.", SameType, MakePick<Order::kByArrival, Reads::kFirst>},
    {"JSON_ARRAYAGG", "value", "A JSON array of the values in order of arrival. `NULL ON NULL` keeps NULLs.",
     TextType<1, 1>, MakeJsonArray<false>},
    {"JSON_ARRAYAGG NULL ON NULL", "value", "", TextType<1, 1>, MakeJsonArray<true>},
    {"JSON_OBJECTAGG", "KEY text VALUE value",
     "A JSON object in order of key. `ABSENT ON NULL` skips NULL values. A NULL or repeated key fails the job.",
     TextType<2, 2>, MakeJsonObject<false>},
    {"JSON_OBJECTAGG NULL ON NULL", "KEY text VALUE value", "", TextType<2, 2>, MakeJsonObject<true>},
    {"LAST_VALUE", "value", "The value that arrived last.", SameType, MakePick<Order::kByArrival, Reads::kLast>},
    {"LISTAGG", "text[, separator]", "The texts in order of arrival, joined by the separator or a comma.",
     TextType<1, 2>, MakeList},
    {"MAX", "value", "The greatest value.", SameType, MakePick<Order::kByValue, Reads::kLast>, true},
    {"MIN", "value", "The least value.", SameType, MakePick<Order::kByValue, Reads::kFirst>, true},
    {"PERCENTILE", "number, fraction[, frequency]",
     "The exact percentile, interpolated, for a fraction from 0 to 1 or for each of an array of them.", PercentileType,
     MakePercentile},
    {"SINGLE_VALUE", "value", "The value of the only row. A second row fails the job.", SameType, MakeSingleValue},
    {"STDDEV_POP", "number", "The standard deviation of a population.", kQuotientType, MakeSpread<false, true>, true},
    {"STDDEV_SAMP", "number", "The standard deviation of a sample.", kQuotientType, MakeSpread<true, true>, true},
    {"SUM", "number", "The sum. That of integers keeps their type, and fails the job if it does not fit.", kSumType,
     MakeSum<SumKind::kSum>, true},
    {"SUM0", "number", "The sum, but 0 rather than NULL if there are no values.", kSumType,
     MakeSum<SumKind::kSumOrZero>, true},
    {"VAR_POP", "number", "The variance of a population.", kQuotientType, MakeSpread<false, false>, true},
    {"VAR_SAMP", "number", "The variance of a sample.", kQuotientType, MakeSpread<true, false>, true},
});

struct Alias {
  std::string_view name;
  std::string_view function;
};
constexpr auto kAliases = std::to_array<Alias>(
    {{"$SUM0", "SUM0"}, {"EVERY", "BOOL_AND"}, {"STDDEV", "STDDEV_SAMP"}, {"VARIANCE", "VAR_SAMP"}});

const Definition* FindDefinition(std::string_view name) {
  for (const Alias& alias : kAliases) {
    if (EqualsIgnoreCase(alias.name, name)) name = alias.function;
  }
  const auto* found = std::ranges::find_if(kDefinitions, [&](const auto& d) { return EqualsIgnoreCase(d.name, name); });
  return found == kDefinitions.end() ? nullptr : found;
}

std::string Usage(const Definition& definition) {
  return fmt::format("{}({})", definition.name.substr(0, definition.name.find(' ')), definition.parameters);
}

}  // namespace

bool IsAggregateFunction(std::string_view name) { return FindDefinition(name) != nullptr; }

std::optional<std::vector<Type>> PartialAggregateTypes(std::string_view name, std::span<const Type> arguments) {
  const StatusOr<AggregateFunction> function = MakeAggregateFunction(name, arguments, false);
  if (!function.ok() || !FindDefinition(name)->combines) return std::nullopt;
  std::vector<Type> types = function->fold->StateTypes();
  types.resize(types.size() - function->fold->ExtensionCount());
  return types;
}

std::vector<std::string> AggregateFunctionNames() {
  std::vector<std::string> names;
  for (const Definition& definition : kDefinitions) {
    if (!definition.help.empty()) names.emplace_back(definition.name);
  }
  for (const Alias& alias : kAliases) {
    if (!alias.name.starts_with('$')) names.emplace_back(alias.name);
  }
  std::ranges::sort(names);
  return names;
}

std::vector<AggregateHelp> AggregateFunctionHelp() {
  std::vector<AggregateHelp> lines;
  for (const std::string& name : AggregateFunctionNames()) {
    const Definition& definition = *FindDefinition(name);
    lines.push_back({.usage = fmt::format("{}({})", name, definition.parameters), .help = definition.help});
  }
  return lines;
}

StatusOr<AggregateSignature> ResolveAggregate(std::string_view name, std::span<const Type> arguments) {
  const Definition* definition = FindDefinition(name);
  if (definition == nullptr) return InvalidArgument("unknown aggregate function {}", Quoted(name));
  Arguments taken(arguments.begin(), arguments.end());
  if (std::optional<Type> result = definition->type_rule(taken)) {
    return AggregateSignature{std::string(definition->name), std::move(taken), *std::move(result)};
  }
  std::vector<std::string> given;
  for (const Type& type : arguments) given.push_back(type.WithNullable(true).ToString());
  return InvalidArgument("cannot apply {} to ({}); it is called as {}", ToUpper(name.substr(0, name.find(' '))),
                         JoinText(given, ", "), Usage(*definition));
}

StatusOr<AggregateFunction> MakeAggregateFunction(std::string_view name, std::span<const Type> arguments, bool retracts,
                                                  FoldArithmetic arithmetic) {
  WEIR_ASSIGN_OR_RETURN(AggregateSignature signature, ResolveAggregate(name, arguments));
  if (!std::ranges::equal(arguments, signature.arguments)) {
    return InvalidArgument("the arguments of {} lack the casts that it needs", signature.function);
  }
  AggregateFunction function{.result = std::move(signature.result)};
  arithmetic.subtracts = arithmetic.subtracts || retracts;
  const Definition& definition = *FindDefinition(name);
  definition.make(function, {definition.name, arguments, retracts, arithmetic});
  return function;
}

}  // namespace weir
