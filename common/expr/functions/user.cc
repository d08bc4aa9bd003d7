// Calls of the scalar and table functions of users' libraries. The first argument is the function's key.
#include "common/expr/registry.h"
#include "common/plugin/columns.h"
#include "common/plugin/user_code.h"
#include "common/plugin/user_function.h"

namespace weir {
namespace {

StatusOr<UserFunction> CalledFunction(const Expr& call) {
  const bool named = call.arguments[0]->type.is_text();
  return UserFunction::Find(named ? ConstantOf<std::string_view>(call.arguments[0]).value_or("") : "");
}

Status BindUserCall(Expr& call) {
  WEIR_ASSIGN_OR_RETURN(const UserFunction function, CalledFunction(call));
  if (function.signature->role == abi::Signature::Role::kAggregate)
    return InvalidArgument("{} is an aggregate", function.name);
  std::vector<Type> given;
  for (size_t i = 1; i < call.arguments.size(); ++i) given.push_back(call.arguments[i]->type);
  WEIR_RETURN_IF_ERROR(function.CheckArguments(given, IsAssignable));
  for (size_t i = 0; i < given.size(); ++i)
    WEIR_RETURN_IF_ERROR(CastArgument(call, i + 1, function.arguments[i].WithNullable(true)));
  call.type = function.result;
  return OkStatus();
}

class UserKernel final : public Kernel {
 public:
  explicit UserKernel(const Expr& call) : function_(CalledFunction(call)) {}

  StatusOr<ColumnPtr> Run(const KernelInput& input) override {
    WEIR_RETURN_IF_ERROR(function_.status());
    if (!instance_) {
      WEIR_ASSIGN_OR_RETURN(instance_, function_->Instantiate());
    }
    abi::Column result;
    WEIR_RETURN_IF_ERROR(function_->Blame(
        RunUserCode([&] { result = instance_->Call(ViewAsRow(input.arguments.subspan(1), input.size), input.skip); })));
    return CopyOf(result, function_->result);
  }

 private:
  const StatusOr<UserFunction> function_;
  std::unique_ptr<abi::Function> instance_;
};

KernelPtr MakeUserKernel(const Expr& call, const EvalContext& /*context*/) {
  return std::make_unique<UserKernel>(call);
}

}  // namespace

void RegisterUserCalls(Registry& registry) {
  registry.Add("$CPP(ANY arguments...) -> BOOLEAN", "", MakeUserKernel).Binds(BindUserCall).Fails();
  registry.Add("$CPP_VARYING(ANY arguments...) -> BOOLEAN", "", MakeUserKernel).Binds(BindUserCall).Fails().Varies();
}

}  // namespace weir
