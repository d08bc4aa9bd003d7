// Bound expressions: typed, immutable trees over the columns of one row. Plans and threads share them freely.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/data/column.h"

namespace weir {

namespace v1 {
class Expression;
class UserFunction;
}  // namespace v1

struct Expr;
struct Function;
using ExprPtr = std::shared_ptr<const Expr>;
using UserFunctionPtr = std::shared_ptr<const v1::UserFunction>;

struct Expr {
  enum class Kind : uint8_t { kColumn, kLiteral, kCall };

  Kind kind = Kind::kLiteral;
  Type type;
  uint32_t column = 0;
  // One row.
  ColumnPtr literal;
  // A name in the registry, in upper case. The arguments have been cast to what it takes.
  std::string function;
  std::vector<ExprPtr> arguments;
  // Null unless it calls a function that a user has written.
  UserFunctionPtr user;

  // Derived by the functions below, which are the only way to make an Expr.
  const Function* overload = nullptr;
  // Equal for expressions that are the same. Not a stored format.
  uint64_t hash = 0;
  uint32_t depth = 1;
  bool deterministic = true;
  bool can_fail = false;
  bool can_overflow = false;

  bool IsCall(std::string_view name) const { return kind == Kind::kCall && function == name; }
};

// MakeCall refuses to nest deeper.
inline constexpr uint32_t kMaxExprDepth = 2000;

ExprPtr MakeColumnRef(uint32_t column, Type type);
// The type is the column's, and NOT NULL unless the value is NULL.
ExprPtr MakeLiteral(ColumnPtr value);
ExprPtr MakeNull(const Type& type);
ExprPtr MakeBoolean(bool value);
// For any type with the layout kInt64.
ExprPtr MakeInteger(int64_t value, const Type& type);
// A CHAR(n), as SQL's string literals are.
ExprPtr MakeText(std::string_view text);

// Picks the overload, derives the type and adds implicit casts. NotFound, with the nearest name, for
// an unknown function. InvalidArgument, naming the function and what it takes, for wrong arguments.
//
// Syntax is spelt as calls. A keyword argument (KEYWORD below) is a text literal in upper case.
//   = <> < <= > >= + - * / % ||         two arguments; - and + also take one
//   AND OR (two or more), NOT, IS NULL, IS NOT NULL, IS TRUE, IS NOT TRUE, IS FALSE, IS NOT FALSE,
//   IS DISTINCT FROM, IS NOT DISTINCT FROM, IN(value, candidates...)
//   CASE(condition, result, ..., otherwise)     an untyped NULL if there is no ELSE
//   LIKE(text, pattern[, escape]), SIMILAR TO(text, pattern[, escape])
//   ROW(fields...), ARRAY(elements...), MAP(key, value, ...), ITEM(array or map, index)
//   FIELD(row, INT literal)                     the field of that index, from 0
//   EXTRACT(KEYWORD, time), FLOOR(time, KEYWORD), CEIL(time, KEYWORD)
//   TIMESTAMPADD(KEYWORD, count, time), TIMESTAMPDIFF(KEYWORD, from, to)
//   OVERLAPS(start, end or interval, start, end or interval)
//   TRIM(BOTH|LEADING|TRAILING, characters, text), POSITION(part, text[, from]),
//   SUBSTRING(text, from[, length]), OVERLAY(text, part, from[, length])
//   IS JSON(text, VALUE|OBJECT|ARRAY|SCALAR), JSON_EXISTS(text, path, TRUE|FALSE|UNKNOWN|ERROR)
//   JSON_VALUE(text, path, NULL of the returned type, NULL|ERROR|DEFAULT on empty, its default,
//              NULL|ERROR|DEFAULT on error, its default)
//   JSON_QUERY(text, path, NULL of the returned type, WITHOUT|CONDITIONAL|UNCONDITIONAL,
//              NULL|ERROR|EMPTY ARRAY|EMPTY OBJECT on empty, the same on error)
//   JSON_OBJECT(NULL|ABSENT, key, value, ...), JSON_ARRAY(NULL|ABSENT, values...)
//   CURRENT_TIMESTAMP and the like, PROCTIME     no arguments
//   CURRENT_WATERMARK(time attribute)
//   $NOT_NULL(value, text literal)              fails on NULL, naming that column of a sink
//   $UNLESS(value, condition, text literal)     fails with that message where the condition is true
//   $ANY_NULL(value, children...)               whether any part at that path of child indexes is NULL
//   $ANY_WRONG_LENGTH(value, least, most, children...)    the same for the lengths of strings
//   $REPLICATE(count)                           a MULTISET of that many elements
//
// The result may be another call, or no call: YEAR(d) is an EXTRACT, and TYPEOF(x) a literal.
StatusOr<ExprPtr> MakeCall(std::string_view function, std::vector<ExprPtr> arguments);
// Likewise for a user's scalar or table function. InvalidArgument unless this process has loaded its code.
StatusOr<ExprPtr> MakeUserCall(UserFunctionPtr function, std::vector<ExprPtr> arguments);
// Whether the value is JSON that a constructor nests as it is, rather than as a string.
inline bool IsJsonText(const Expr& expr) {
  return expr.IsCall("$JSON_OBJECT") || expr.IsCall("$JSON_ARRAY") || expr.IsCall("JSON");
}

bool IsScalarFunction(std::string_view name);
std::vector<std::string> ScalarFunctionNames();

// A call of CAST or TRY_CAST, or `value` itself if it has the type, or a literal for most literals.
// InvalidArgument, naming both types, where Flink has no such cast.
StatusOr<ExprPtr> MakeCast(ExprPtr value, const Type& type, bool null_on_error = false);
// A cast that the query does not spell out, so that a number that does not fit overflows. `place` is for the message.
// It may be $FITS(cast, value, place), which equals the cast.
StatusOr<ExprPtr> MakeImplicitCast(const ExprPtr& value, const Type& type, std::string_view place);
// `value`, for a reader that passes over the rows where `condition` is not true: those cannot make it fail. It may be
// $GUARDED(condition, value, NULL), which is a CASE.
ExprPtr Guarded(const ExprPtr& condition, const ExprPtr& value);
// The narrowest type that holds both, as for UNION and CASE.
std::optional<Type> CommonType(const Type& a, const Type& b);
// Whether INSERT may put a `from` into a column of type `to`.
bool IsAssignable(const Type& from, const Type& to);

// `call` with other arguments of the same types. A FIELD's row may have other fields.
ExprPtr WithArguments(const Expr& call, std::vector<ExprPtr> arguments);

bool SameExpr(const Expr& a, const Expr& b);
// False if any part depends on the clock, the watermark or chance.
bool IsDeterministic(const Expr& expr);
// Whether some row could make it fail other than by an overflow, so that it must stay behind the filters that guard it.
bool CanFail(const Expr& expr);
// Most integer arithmetic can, so this should cost a plan nothing but the order of its filters.
bool CanOverflow(const Expr& expr);
// As SQL, for plans and messages.
std::string ExprToString(const Expr& expr, std::span<const Field> input);

void ExprToProto(const Expr& expr, v1::Expression* proto);
// InvalidArgument unless the message is a well-typed expression over a row of `input`.
StatusOr<ExprPtr> ExprFromProto(const v1::Expression& proto, const Type& input);

}  // namespace weir
