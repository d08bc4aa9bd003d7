#include "common/expr/registry.h"

#include <algorithm>

#include "common/base/strings.h"

namespace weir {
namespace {

std::string NoOverloadFits(std::span<const Function* const> overloads) {
  std::vector<std::string> forms;
  for (const Function* overload : overloads) {
    const std::string_view text = overload->signature.text();
    const size_t open = text.find('(');
    forms.emplace_back(text.substr(open, text.rfind(" -> ") - open));
  }
  return "it takes " + JoinText(forms, " or ");
}

}  // namespace

Registry::Registry() {
  const auto add_section = [this](std::string_view name, std::initializer_list<void (*)(Registry&)> parts) {
    section_ = name;
    for (const auto part : parts) part(*this);
  };
  add_section("Comparison", {RegisterComparison});
  add_section("Logic and conditions", {RegisterConditional, RegisterConstraints});
  add_section("Arithmetic", {RegisterArithmetic, RegisterMath});
  add_section("Types", {RegisterCasts});
  add_section("Text", {RegisterStrings});
  add_section("Patterns", {RegisterPatterns});
  add_section("Encodings and hashes", {RegisterEncodings, RegisterHashCode});
  add_section("Time", {RegisterTimeArithmetic, RegisterTimeConversion});
  add_section("Rows, arrays and maps", {RegisterNested, RegisterCollections});
  add_section("JSON", {RegisterJson, RegisterUserCalls});
}

const Registry& Registry::Get() {
  static const auto* const registry = new Registry;
  return *registry;
}

Function& Registry::Add(std::string_view signature, std::string_view help, KernelFactory make_kernel) {
  Function& function = functions_.emplace_back(Function{Signature(signature), section_, help, make_kernel});
  for (const std::string_view name : function.signature.names()) by_name_[name].push_back(&function);
  return function;
}

std::span<const Function* const> Registry::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return {};
  return found->second;
}

Status Replace(Expr& call, const StatusOr<ExprPtr>& with) {
  if (with.ok()) call = **with;
  return with.status();
}

Status CastArgument(Expr& call, size_t index, const Type& type) {
  WEIR_ASSIGN_OR_RETURN(call.arguments[index], MakeCast(call.arguments[index], type));
  return OkStatus();
}

Status WrongArguments(const Expr& call, std::string_view reason) {
  constexpr size_t kMostShown = 8;
  std::vector<std::string> types;
  for (const ExprPtr& argument : call.arguments) {
    types.push_back(types.size() < kMostShown ? argument->type.WithNullable(true).ToString() : "...");
    if (types.size() > kMostShown) break;
  }
  return InvalidArgument("'{}' cannot take ({}): {}", call.function, JoinText(types, ", "), reason);
}

StatusOr<size_t> KeywordIndex(const Expr& call, size_t argument, std::span<const std::string_view> words) {
  const std::string_view word = ConstantOf<std::string_view>(call.arguments[argument]).value_or("");
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) return found - words.begin();
  const std::vector<std::string> known(words.begin(), words.end());
  return InvalidArgument("{} does not take {} here; use one of {}", call.function, Quoted(word), JoinText(known, ", "));
}

StatusOr<ExprPtr> MakeCall(std::string_view function, std::vector<ExprPtr> arguments) {
  Expr call = {.kind = Expr::Kind::kCall, .function = ToUpper(function), .arguments = std::move(arguments)};
  const auto overloads = Registry::Get().Find(call.function);
  if (overloads.empty()) {
    const std::string hint = DidYouMean(call.function, ScalarFunctionNames());
    return NotFound("unknown function {}{}{}", Quoted(function), hint.empty() ? "" : "; ", hint);
  }
  for (const Function* overload : overloads) {
    if (!overload->signature.Apply(call)) continue;
    call.overload = overload;
    if (overload->bind != nullptr) WEIR_RETURN_IF_ERROR(overload->bind(call));
    if (call.overload == overload) call.function = overload->signature.names().front();
    ExprPtr result = Seal(std::move(call));
    if (result->depth > kMaxExprDepth) {
      return InvalidArgument("an expression is nested more than {} levels deep; split it up", kMaxExprDepth);
    }
    return result;
  }
  return WrongArguments(call, NoOverloadFits(overloads));
}

bool IsScalarFunction(std::string_view name) { return !Registry::Get().Find(ToUpper(name)).empty(); }

std::vector<std::string> ScalarFunctionNames() {
  std::vector<std::string> names;
  for (const Function& function : Registry::Get().functions()) {
    for (const std::string_view name : function.signature.names()) {
      if (!name.starts_with('$')) names.emplace_back(name);
    }
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace weir
