#include "coordinator/evolution/hindsight.h"

#include <algorithm>
#include <array>
#include <optional>

namespace weir {
namespace {

constexpr int kDeepest = 12;

bool IsCall(const Term& term, std::string_view function, size_t arguments) {
  return term.kind == Term::Kind::kCall && term.text == function && term.arguments.size() == arguments;
}

bool IsExact(const Type& type) { return type.is_integer() || type.id() == TypeId::kDecimal; }
bool IsWhole(const Type& type) { return IsExact(type) && type.scale() == 0; }

// Unscaled, for a DECIMAL.
std::optional<Int128> NumberIn(const Term& term) {
  const ColumnPtr value = term.kind == Term::Kind::kLiteral ? LiteralValue(term.text, term.type) : nullptr;
  if (!value || value->IsNull(0) || !IsExact(term.type)) return std::nullopt;
  return term.type.is_integer() ? Int128{value->at<int64_t>(0)} : value->at<Int128>(0);
}

// Without the casts that change no number.
const Term& Plain(const Term& term) {
  const Term* plain = &term;
  while (IsCall(*plain, "CAST", 1)) {
    const Type& from = plain->arguments[0]->type;
    if (!IsExact(from) || !IsExact(plain->type) || from.scale() > plain->type.scale()) break;
    plain = plain->arguments[0];
  }
  return *plain;
}

// The other side of a comparison with 0, or null.
const Term* ComparedWithZero(const Term& condition, std::string_view comparison) {
  if (!IsCall(condition, comparison, 2)) return nullptr;
  for (const size_t side : {0, 1}) {
    if (NumberIn(Plain(*condition.arguments[side])) == 0) return &Plain(*condition.arguments[1 - side]);
  }
  return nullptr;
}

// One that fails for 0, as that of floating-point numbers does not.
bool IsDivision(const Term& term) {
  return IsExact(term.type) && (IsCall(term, "/", 2) || IsCall(term, "%", 2) || IsCall(term, "MOD", 2));
}

// Whether it divides by `divisor`, with nothing around that which could skip the division or hide its NULL.
bool DividesBy(const Term& term, const Term& divisor, int depth = 0) {
  if (IsDivision(term) && Plain(*term.arguments[1]).meaning == divisor.meaning) return true;
  constexpr auto kStrict = std::to_array<std::string_view>({"+", "-", "*", "/", "%", "MOD", "CAST", "ROUND", "ABS"});
  if (term.kind != Term::Kind::kCall || depth == kDeepest || std::ranges::count(kStrict, term.text) == 0) return false;
  return std::ranges::any_of(term.arguments, [&](const Term* part) { return DividesBy(*part, divisor, depth + 1); });
}

// Null unless it is NULLIF(value, 0), or a cast of that.
const Term* WithoutNullIf(const Term& term, TermPool& pool) {
  if (IsCall(term, "CAST", 1) && &Plain(term) != &term) {
    const Term* value = WithoutNullIf(*term.arguments[0], pool);
    return value != nullptr ? pool.Call(term.text, {value}, term.type) : nullptr;
  }
  if (!IsCall(term, "CASE", 3) || !term.arguments[1]->is_null) return nullptr;
  const Term* tested = ComparedWithZero(*term.arguments[0], "=");
  return tested != nullptr && tested->meaning == Plain(*term.arguments[2]).meaning ? term.arguments[2] : nullptr;
}

// For CASE WHEN b = 0 THEN ... ELSE a / b END, or the other way round.
const Term* GuardedDivision(const Term& choice, bool can_be_retracted) {
  for (const auto& [comparison, branch] : {std::pair("=", 2), std::pair("<>", 1)}) {
    const Term* divisor = ComparedWithZero(*choice.arguments[0], comparison);
    const Term* division = choice.arguments[branch];
    if (divisor == nullptr || !DividesBy(*division, *divisor)) continue;
    if (!can_be_retracted || choice.arguments[3 - branch]->is_null || !division->type.nullable()) return division;
  }
  return nullptr;
}

bool IsSameNumber(const Term& a, const Term& b, int depth) {
  const Term& x = Plain(a);
  const Term& y = Plain(b);
  if (!IsWhole(x.type) || !IsWhole(y.type)) return false;
  if (x.meaning == y.meaning || (NumberIn(x) && NumberIn(x) == NumberIn(y))) return true;
  const bool is_arithmetic = x.kind == Term::Kind::kCall && (x.text == "+" || x.text == "-" || x.text == "*");
  return is_arithmetic && depth < kDeepest && IsCall(y, x.text, x.arguments.size()) &&
         std::ranges::equal(
             x.arguments, y.arguments, [&](const Term* p, const Term* q) { return IsSameNumber(*p, *q, depth + 1); });
}

}  // namespace

void Hindsight::Note(const Term& term, TermPool& pool) {
  known_.insert(term.meaning);
  if (IsCall(term, "$NOT_NULL", 2))
    enforced_.insert(pool.Call("IS NOT NULL", {term.arguments[0]}, Type::Boolean())->meaning);
  if (IsCall(term, "$UNLESS", 3)) enforced_.insert(pool.Call("NOT", {term.arguments[1]}, Type::Boolean())->meaning);
}

const Term* Hindsight::Unmended(const Term& call, bool can_be_retracted, TermPool& pool) const {
  if (known_.contains(call.meaning) || call.arguments.empty()) return nullptr;
  if (call.text == "COALESCE" && event_times_.contains(call.arguments[0]->meaning)) return call.arguments[0];
  const Term* before = nullptr;
  if (IsCall(call, "CASE", 3)) {
    before = GuardedDivision(call, can_be_retracted);
  } else if (const Term* divisor = IsDivision(call) ? WithoutNullIf(*call.arguments[1], pool) : nullptr) {
    before = pool.Call(call.text, {call.arguments[0], divisor}, call.type);
  }
  return before != nullptr && known_.contains(before->meaning) ? before : nullptr;
}

bool IsWidened(const Term& narrow, const Term& wider) {
  return narrow.type.is_integer() && wider.type.id() == TypeId::kDecimal && IsSameNumber(narrow, wider, 0);
}

}  // namespace weir
