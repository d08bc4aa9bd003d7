#include "common/plugin/user_function.h"

#include <algorithm>

#include "common/base/strings.h"
#include "common/plugin/columns.h"
#include "common/plugin/user_code.h"

namespace weir {
namespace {

std::string ListOfTypes(std::span<const Type> types) {
  std::vector<std::string> names;
  for (const Type& type : types) names.push_back(type.WithNullable(true).ToString());
  return JoinText(names, ", ");
}

}  // namespace

std::string UserFunctionKey(std::string_view name, const Library& library, size_t index) {
  return fmt::format("{} CPP {} {}", name, library.description().id(), index);
}

StatusOr<UserFunction> UserFunction::Find(std::string_view key) {
  const size_t mark = key.rfind(" CPP ");
  const std::vector<std::string_view> parts = SplitText(key.substr(mark + 1), ' ');
  if (mark == std::string_view::npos || parts.size() != 3) return InvalidArgument("{} names no function", Quoted(key));
  UserFunction function{.name = std::string(key.substr(0, mark))};
  WEIR_ASSIGN_OR_RETURN(function.library, Library::Find(parts[1]));
  const std::span<const abi::Signature> signatures = function.library->module().functions();
  const int64_t index = ToInteger(parts[2]).value_or(-1);
  if (index < 0 || index >= std::ssize(signatures)) return InvalidArgument("{} names no function", Quoted(key));
  function.index = index;
  function.signature = &signatures[index];
  for (const abi::Type& argument : function.signature->arguments) {
    WEIR_ASSIGN_OR_RETURN(function.arguments.emplace_back(), TypeFromAbi(argument));
  }
  WEIR_ASSIGN_OR_RETURN(const Type result, TypeFromAbi(function.signature->result));
  function.result = result.WithNullable(true);
  return function;
}

Status UserFunction::CheckArguments(std::span<const Type> given, bool (*assignable)(const Type&, const Type&)) const {
  if (std::ranges::equal(given, arguments, assignable)) return OkStatus();
  return InvalidArgument("'{}' cannot take ({}): it takes ({})", name, ListOfTypes(given), ListOfTypes(arguments));
}

StatusOr<std::unique_ptr<abi::Function>> UserFunction::Instantiate() const {
  std::unique_ptr<abi::Function> made;
  WEIR_RETURN_IF_ERROR(Blame(RunUserCode([&] { made = library->module().MakeFunction(index); })));
  return made;
}

}  // namespace weir
