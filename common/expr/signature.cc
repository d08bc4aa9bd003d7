#include "common/expr/signature.h"

#include <algorithm>
#include <map>

#include "common/base/strings.h"

namespace weir {
namespace {

// What the letters T, K and V stand for in one call.
using TypeVariables = std::map<char, Type>;

// A word of the notation.
struct TypeClass {
  std::string_view word;
  // For a result, and for an untyped NULL.
  Type usual;
  bool (*accepts)(const Type&);
};

template <TypeId... kIds>
bool IsOneOf(const Type& type) {
  return ((type.id() == kIds) || ...);
}

const TypeClass& ClassNamed(std::string_view word) {
  using enum TypeId;
  static const auto* const classes = new std::vector<TypeClass>{
      {"ANY", Type(), [](const Type&) { return true; }},
      {"BOOLEAN", Type::Boolean(), IsOneOf<kBoolean>},
      {"INT", Type::Int(), IsOneOf<kTinyInt, kSmallInt, kInt, kBigInt>},
      {"BIGINT", Type::BigInt(), IsOneOf<kTinyInt, kSmallInt, kInt, kBigInt>},
      {"NUMBER", Type::Int(), [](const Type& type) { return type.is_numeric(); }},
      {"DOUBLE", Type::Double(), [](const Type& type) { return type.is_numeric(); }},
      {"STRING", Type::String(), IsOneOf<kChar, kVarchar>},
      {"KEYWORD", Type::String(), IsOneOf<kChar, kVarchar>},
      {"BYTES", Type::Bytes(), IsOneOf<kBinary, kVarbinary>},
      {"DATE", Type::Date(), IsOneOf<kDate>},
      {"TIME", Type::Time(0), IsOneOf<kTime>},
      {"TIMESTAMP", Type::Timestamp(3), IsOneOf<kTimestamp, kTimestampLtz>},
      {"TIMESTAMP_LTZ", Type::TimestampLtz(3), IsOneOf<kTimestampLtz>},
      {"DATETIME", Type::Timestamp(3), IsOneOf<kDate, kTime, kTimestamp, kTimestampLtz>},
      {"INTERVAL", Type(kIntervalMillis), IsOneOf<kIntervalMonths, kIntervalMillis>},
      {"COLLECTION", Type::Array(Type::Int()), IsOneOf<kArray, kMap, kMultiset>},
      {"ROW", Type(), IsOneOf<kRow>},
  };
  const auto found = std::ranges::find(*classes, word, &TypeClass::word);
  WEIR_CHECK(found != classes->end());
  return *found;
}

// Splits at the commas that are outside <> and quotes.
std::vector<std::string_view> SplitList(std::string_view text) {
  std::vector<std::string_view> parts;
  int depth = 0;
  bool quoted = false;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    quoted ^= text[i] == '\'';
    depth += static_cast<int>(text[i] == '<') - static_cast<int>(text[i] == '>');
    if (text[i] != ',' || depth > 0 || quoted) continue;
    parts.push_back(TrimSpace(text.substr(start, i - start)));
    start = i + 1;
  }
  if (!text.empty()) parts.push_back(TrimSpace(text.substr(start)));
  return parts;
}

// What ARRAY<...> or MAP<...> encloses.
std::vector<std::string_view> InnerPatterns(std::string_view pattern) {
  if (!pattern.ends_with('>')) return {};
  const size_t start = pattern.find('<') + 1;
  return SplitList(pattern.substr(start, pattern.size() - start - 1));
}

// Whether `type` fits. Widens the variables to hold it.
bool Unify(std::string_view pattern, const Type& type, TypeVariables& variables) {
  if (type.id() == TypeId::kNull && pattern.size() > 1) return pattern != "ROW";
  if (pattern.size() == 1) {
    Type& variable = variables.try_emplace(pattern[0], type).first->second;
    const std::optional<Type> common = CommonType(variable, type);
    if (common.has_value()) variable = *common;
    return common.has_value();
  }
  const std::vector<std::string_view> inner = InnerPatterns(pattern);
  if (inner.empty()) return ClassNamed(pattern).accepts(type);
  if (type.id() != (inner.size() == 1 ? TypeId::kArray : TypeId::kMap)) return false;
  return Unify(inner[0], type.child(0), variables) && (inner.size() == 1 || Unify(inner[1], type.child(1), variables));
}

// The type that an argument of type `given` is cast to. A result has no given type.
Type Instantiate(std::string_view pattern, const Type& given, TypeVariables& variables) {
  if (pattern.size() == 1) return variables[pattern[0]];
  const bool untyped = given.id() == TypeId::kNull;
  const std::vector<std::string_view> inner = InnerPatterns(pattern);
  if (inner.empty()) return untyped || pattern == "DOUBLE" ? ClassNamed(pattern).usual : given;
  const auto child = [&](size_t i) { return Instantiate(inner[i], untyped ? given : given.child(i), variables); };
  return inner.size() == 1 ? Type::Array(child(0)) : Type::Map(child(0), child(1));
}

ExprPtr DefaultArgument(std::string_view text) {
  if (text.starts_with('\'')) return MakeText(text.substr(1, text.size() - 2));
  if (text == "TRUE" || text == "FALSE") return MakeBoolean(text == "TRUE");
  return MakeInteger(ToInteger(text).value(), Type::Int());
}

}  // namespace

Signature::Signature(std::string_view text) : text_(text) {
  const size_t open = text.find('(');
  const size_t close = text.rfind(") -> ");
  WEIR_CHECK(open < close && close != std::string_view::npos);
  const std::string_view name = text.substr(0, open);
  names_ = name.starts_with('|') ? std::vector{name} : SplitText(name, '|');
  result_ = text.substr(close + 5);
  for (std::string_view part : SplitList(text.substr(open + 1, close - open - 1))) {
    Parameter parameter;
    const size_t equals = part.find(" = ");
    if (equals != std::string_view::npos) {
      parameter.default_value = part.substr(equals + 3);
      part = part.substr(0, equals);
    } else if (part.starts_with('[')) {
      part = part.substr(1, part.size() - 2);
    } else {
      ++required_;
    }
    variadic_ = part.ends_with("...");
    if (variadic_) part.remove_suffix(3);
    const size_t space = part.rfind(' ');
    parameter.pattern = part.substr(0, space);
    parameter.name = part.substr(space + 1);
    parameters_.push_back(parameter);
  }
}

bool Signature::Apply(Expr& call) const {
  std::vector<ExprPtr> arguments = call.arguments;
  if (arguments.size() < required_ || (!variadic_ && arguments.size() > parameters_.size())) return false;
  while (arguments.size() < parameters_.size() && !parameters_[arguments.size()].default_value.empty()) {
    arguments.push_back(DefaultArgument(parameters_[arguments.size()].default_value));
  }
  const auto pattern_of = [&](size_t i) { return parameters_[std::min(i, parameters_.size() - 1)].pattern; };

  TypeVariables variables;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Expr& argument = *arguments[i];
    if (!Unify(pattern_of(i), argument.type, variables)) return false;
    if (pattern_of(i) == "KEYWORD" && (argument.kind != Expr::Kind::kLiteral || argument.literal->IsNull(0))) {
      return false;
    }
  }
  bool nullable = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    StatusOr<ExprPtr> cast = MakeCast(arguments[i], Instantiate(pattern_of(i), arguments[i]->type, variables));
    if (!cast.ok()) return false;
    arguments[i] = *std::move(cast);
    nullable |= arguments[i]->type.nullable();
  }

  std::string_view result = result_;
  if (result.ends_with('?') || result.ends_with('!')) {
    nullable = result.ends_with('?');
    result.remove_suffix(1);
  }
  const auto named = std::ranges::find(parameters_, result, &Parameter::name);
  const Type type = named == parameters_.end() ? Instantiate(result, Type(), variables)
                                               : arguments[named - parameters_.begin()]->type;
  call.type = type.WithNullable(nullable);
  call.arguments = std::move(arguments);
  return true;
}

}  // namespace weir
