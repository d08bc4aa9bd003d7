#include "sql/bind/constraints.h"

#include <algorithm>

#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/expr/coercion.h"

namespace weir::sql {
namespace {

bool HasLength(const Type& type) { return (type.is_text() || type.is_binary()) && type.precision() != kMaxLength; }

// Whether the constraints within a value of the type count.
bool IsEntered(const Type& type, const Options& options) {
  const std::string nested = options.Text(opt::kNestedConstraintEnforcer);
  return type.id() == TypeId::kRow ? nested != "ignore" : nested == "rows_and_collections";
}

Type WithEnforcedLengths(const Type& type, const Options& options) {
  if (!type.is_nested()) return type;
  if (!IsEntered(type, options)) return WithoutLengths(type);
  std::vector<Field> fields(type.fields().begin(), type.fields().end());
  for (Field& field : fields) field.type = WithEnforcedLengths(field.type, options);
  return WithChildren(type, std::move(fields));
}

std::string NameOfPart(const std::string& name, const Type& type, size_t child) {
  if (type.id() == TypeId::kRow) return name + "." + type.fields()[child].name;
  if (type.id() != TypeId::kMap) return name + ".element";
  return name + (child == 0 ? ".key" : ".value");
}

// Walks the type of one column.
class Enforcer {
 public:
  Enforcer(const ExprPtr& value, const Options& options, Exprs& filters)
      : given_(value), checked_(value), options_(options), filters_(filters) {}

  const ExprPtr& checked() const { return checked_; }

  Status Check(const Field& part) {
    if (!part.type.nullable()) WEIR_RETURN_IF_ERROR(CheckNotNull(part.name));
    if (HasLength(part.type) && options_.Text(opt::kTypeLengthEnforcer) == "error")
      WEIR_RETURN_IF_ERROR(CheckLength(part));
    if (!IsEntered(part.type, options_)) return OkStatus();
    for (size_t child = 0; child < part.type.fields().size(); ++child) {
      path_.push_back(MakeInteger(static_cast<int64_t>(child), Type::Int()));
      WEIR_RETURN_IF_ERROR(Check({NameOfPart(part.name, part.type, child), part.type.child(child)}));
      path_.pop_back();
    }
    return OkStatus();
  }

 private:
  Status CheckNotNull(const std::string& name) {
    if (options_.Text(opt::kNotNullEnforcer) == "drop") {
      filters_.push_back(path_.empty() ? KnownCall("IS NOT NULL", {given_})
                                       : KnownCall("NOT", {AtPath("$ANY_NULL", {given_})}));
    } else if (!path_.empty()) {
      return FailIf(
          AtPath("$ANY_NULL", {given_}),
          fmt::format("{} is NOT NULL, but a NULL is being written to it; to drop such rows, SET '{}' = 'DROP'",
                      Quoted(name), opt::kNotNullEnforcer.key));
    } else if (given_->type.nullable()) {
      checked_ = KnownCall("$NOT_NULL", {checked_, MakeText(name)});
    }
    return OkStatus();
  }

  Status CheckLength(const Field& part) {
    const int length = part.type.precision();
    const bool is_fixed = part.type.id() == TypeId::kChar || part.type.id() == TypeId::kBinary;
    return FailIf(
        AtPath("$ANY_WRONG_LENGTH",
               {given_, MakeInteger(is_fixed ? length : 0, Type::Int()), MakeInteger(length, Type::Int())}),
        fmt::format("{} is {}, but a value of another length is being written to it; to make it fit, "
                    "SET '{}' = 'TRIM_PAD'",
                    Quoted(part.name), part.type.WithNullable(true).ToString(), opt::kTypeLengthEnforcer.key));
  }

  ExprPtr AtPath(std::string_view test, Exprs arguments) const {
    Append(arguments, path_);
    return KnownCall(test, std::move(arguments));
  }

  Status FailIf(const ExprPtr& wrong, std::string_view message) {
    WEIR_ASSIGN_OR_RETURN(checked_, MakeCall("$UNLESS", {checked_, wrong, MakeText(message)}));
    return OkStatus();
  }

  const ExprPtr given_;
  ExprPtr checked_;
  const Options& options_;
  Exprs& filters_;
  Exprs path_;
};

}  // namespace

Type WithoutLengths(const Type& type) {
  if (type.is_text()) return Type::String().WithNullable(type.nullable());
  if (type.is_binary()) return Type::Bytes().WithNullable(type.nullable());
  if (!type.is_nested()) return type;
  std::vector<Field> fields(type.fields().begin(), type.fields().end());
  for (Field& field : fields) field.type = WithoutLengths(field.type);
  return WithChildren(type, std::move(fields)).WithNullable(type.nullable());
}

StatusOr<ExprPtr> EnforceConstraints(ExprPtr value, const Field& column, const Options& options, Exprs& filters) {
  if (options.Text(opt::kTypeLengthEnforcer) == "trim_pad") {
    const Type type = value->type;
    WEIR_ASSIGN_OR_RETURN(value, MakeCast(value, WithEnforcedLengths(column.type, options)));
    WEIR_ASSIGN_OR_RETURN(value, MakeCast(value, type));
  }
  Enforcer enforcer(value, options, filters);
  WEIR_RETURN_IF_ERROR(enforcer.Check(column));
  return enforcer.checked();
}

StatusOr<BoundQuery> ConstrainResult(BoundQuery query, PlanContext& context) {
  const Options& options = context.options;
  const auto is_default = [&](const OptionSpec* option) { return options.Text(*option) == option->default_value; };
  if (std::ranges::all_of(
          std::array{&opt::kNotNullEnforcer, &opt::kNestedConstraintEnforcer, &opt::kTypeLengthEnforcer}, is_default))
    return query;
  step::Calc calc;
  for (NamedColumn& column : query.columns) {
    WEIR_ASSIGN_OR_RETURN(ExprPtr value, MakeCast(column.Ref(), WithoutLengths(column.type)));
    WEIR_ASSIGN_OR_RETURN(value, EnforceConstraints(value, {column.name, column.type}, options, calc.filters));
    column.type = value->type;
    column.id = context.columns.Add(column.name, column.type);
    calc.items.push_back({column.id, std::move(value)});
  }
  query.node = MakeNode(std::move(calc), {query.node});
  return query;
}

}  // namespace weir::sql
