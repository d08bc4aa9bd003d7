// Calls of the scalar and table functions of users' libraries.
#include "common/expr/registry.h"
#include "common/plugin/columns.h"
#include "common/plugin/user_code.h"
#include "common/plugin/user_function.h"

namespace weir {
namespace {

Status BindUserCall(Expr& call) {
  if (call.user == nullptr) return InvalidArgument("the call names no function");
  WEIR_ASSIGN_OR_RETURN(const LoadedFunction function, LoadedFunction::Find(*call.user));
  if (function.signature->role == abi::Signature::Role::kAggregate) {
    return InvalidArgument("{} is an aggregate", function.name);
  }
  std::vector<Type> given;
  given.reserve(call.arguments.size());
  for (const ExprPtr& argument : call.arguments) given.push_back(argument->type);
  WEIR_RETURN_IF_ERROR(function.CheckArguments(given, IsAssignable));
  for (size_t i = 0; i < given.size(); ++i) {
    WEIR_RETURN_IF_ERROR(CastArgument(call, i, function.arguments[i].WithNullable(true)));
  }
  call.type = function.result;
  call.function = function.signature->varies ? "$USER_VARYING" : "$USER";
  call.overload = Registry::Get().Find(call.function).front();
  return OkStatus();
}

class UserKernel final : public Kernel {
 public:
  explicit UserKernel(const Expr& call) : function_(LoadedFunction::Find(*call.user)) {}

  StatusOr<ColumnPtr> Run(const KernelInput& input) override {
    WEIR_RETURN_IF_ERROR(function_.status());
    if (!instance_) {
      WEIR_ASSIGN_OR_RETURN(instance_, function_->Instantiate());
    }
    abi::Column result;
    WEIR_RETURN_IF_ERROR(function_->Blame(
        RunUserCode([&] { result = instance_->Call(ViewAsRow(input.arguments, input.size), input.skip); })));
    return CopyOf(result, function_->result);
  }

 private:
  const StatusOr<LoadedFunction> function_;
  std::unique_ptr<abi::Function> instance_;
};

KernelPtr MakeUserKernel(const Expr& call, const EvalContext& /*context*/) {
  return std::make_unique<UserKernel>(call);
}

}  // namespace

StatusOr<ExprPtr> MakeUserCall(UserFunctionPtr function, std::vector<ExprPtr> arguments) {
  Expr call{.kind = Expr::Kind::kCall, .arguments = std::move(arguments), .user = std::move(function)};
  WEIR_RETURN_IF_ERROR(BindUserCall(call));
  ExprPtr result = Seal(std::move(call));
  if (result->depth <= kMaxExprDepth) return result;
  return InvalidArgument("an expression is nested more than {} levels deep; split it up", kMaxExprDepth);
}

void RegisterUserCalls(Registry& registry) {
  registry.Add("$USER(ANY arguments...) -> BOOLEAN", "", MakeUserKernel).Binds(BindUserCall).Fails();
  registry.Add("$USER_VARYING(ANY arguments...) -> BOOLEAN", "", MakeUserKernel).Binds(BindUserCall).Fails().Varies();
}

}  // namespace weir
