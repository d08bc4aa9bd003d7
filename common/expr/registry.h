// Every scalar function: its names, what it takes, its line in docs/functions.md, and its kernel.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/expr/expr.h"
#include "common/expr/kernel.h"
#include "common/expr/signature.h"

namespace weir {

// One overload.
struct Function {
  Signature signature;
  std::string_view section;
  // Markdown. Without it, the overload is internal, or the help of the one before covers it.
  std::string_view help;
  // Null for a function that `bind` always replaces, and for those that the evaluator itself computes.
  KernelFactory make_kernel = nullptr;
  // Runs once the signature fits. It may check constants, change the arguments or the type, or Replace the call.
  Status (*bind)(Expr& call) = nullptr;
  bool (*can_fail)(const Expr& call) = nullptr;
  bool (*can_overflow)(const Expr& call) = nullptr;
  bool deterministic = true;
  // The kernel gets only the arguments before this one, and reads the rest from the call, as literals.
  size_t constants_from = SIZE_MAX;

  Function& Binds(Status (*hook)(Expr&)) {
    bind = hook;
    return *this;
  }
  Function& Fails(bool (*when)(const Expr&) = [](const Expr&) { return true; }) {
    can_fail = when;
    return *this;
  }
  Function& Overflows(bool (*when)(const Expr&) = [](const Expr&) { return true; }) {
    can_overflow = when;
    return *this;
  }
  Function& ConstantsFrom(size_t argument) {
    constants_from = argument;
    return *this;
  }
  Function& Varies() {
    deterministic = false;
    return *this;
  }
};

class Registry {
 public:
  // Complete and immutable, so any thread may use it. It lives as long as the process.
  static const Registry& Get();

  // The first overload whose signature fits is the one that a call gets. The texts are not copied: pass literals.
  Function& Add(std::string_view signature, std::string_view help, KernelFactory make_kernel = nullptr);

  // Empty for an unknown name.
  std::span<const Function* const> Find(std::string_view name) const;
  const std::deque<Function>& functions() const { return functions_; }

 private:
  Registry();

  std::string_view section_;
  std::deque<Function> functions_;
  std::map<std::string_view, std::vector<const Function*>> by_name_;
};

// One for each file in functions/ that adds to the registry.
void RegisterComparison(Registry& registry);
void RegisterConditional(Registry& registry);
void RegisterConstraints(Registry& registry);
void RegisterArithmetic(Registry& registry);
void RegisterMath(Registry& registry);
void RegisterCasts(Registry& registry);
void RegisterStrings(Registry& registry);
void RegisterPatterns(Registry& registry);
void RegisterEncodings(Registry& registry);
void RegisterHashCode(Registry& registry);
void RegisterTimeArithmetic(Registry& registry);
void RegisterTimeConversion(Registry& registry);
void RegisterNested(Registry& registry);
void RegisterCollections(Registry& registry);
void RegisterJson(Registry& registry);
void RegisterUserCalls(Registry& registry);

// For `bind` hooks and kernel factories:

// Makes `call` into another expression.
Status Replace(Expr& call, const StatusOr<ExprPtr>& with);
Status CastArgument(Expr& call, size_t index, const Type& type);
// Sets the type and keeps the nullability.
inline void SetType(Expr& call, const Type& type) { call.type = type.WithNullable(call.type.nullable()); }
// "NAME cannot take (INT, STRING): <reason>".
Status WrongArguments(const Expr& call, std::string_view reason);

// The value of a literal that is not NULL. T is the C++ type of its layout.
template <typename T>
std::optional<T> ConstantOf(const ExprPtr& expr) {
  if (expr->kind != Expr::Kind::kLiteral || expr->literal->IsNull(0)) return std::nullopt;
  return expr->literal->at<T>(0);
}
// The position in `words` of a KEYWORD argument, or an error that lists them.
StatusOr<size_t> KeywordIndex(const Expr& call, size_t argument, std::span<const std::string_view> words);

// Fills in the fields that are derived from the others.
ExprPtr Seal(Expr expr);

}  // namespace weir
