#include "common/plugin/user_function.h"

#include <google/protobuf/util/message_differencer.h>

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

bool SameFunction(const v1::UserFunction* a, const v1::UserFunction* b) {
  return a == b || (a != nullptr && b != nullptr && google::protobuf::util::MessageDifferencer::Equals(*a, *b));
}

StatusOr<LoadedFunction> LoadedFunction::Find(const v1::UserFunction& function) {
  if (!function.has_cpp()) return InvalidArgument("function {} has no code", Quoted(function.name()));
  LoadedFunction loaded{.name = function.name(), .index = function.cpp().index()};
  WEIR_ASSIGN_OR_RETURN(loaded.library, Library::Find(function.cpp().library()));
  const std::span<const abi::Signature> signatures = loaded.library->module().functions();
  if (loaded.index >= signatures.size()) return InvalidArgument("the library of {} lacks it", Quoted(function.name()));
  loaded.signature = &signatures[loaded.index];
  for (const abi::Type& argument : loaded.signature->arguments) {
    WEIR_ASSIGN_OR_RETURN(loaded.arguments.emplace_back(), TypeFromAbi(argument));
  }
  WEIR_ASSIGN_OR_RETURN(const Type result, TypeFromAbi(loaded.signature->result));
  loaded.result = result.WithNullable(true);
  return loaded;
}

Status LoadedFunction::CheckArguments(std::span<const Type> given, bool (*assignable)(const Type&, const Type&)) const {
  if (std::ranges::equal(given, arguments, assignable)) return OkStatus();
  return InvalidArgument("'{}' cannot take ({}): it takes ({})", name, ListOfTypes(given), ListOfTypes(arguments));
}

StatusOr<std::unique_ptr<abi::Function>> LoadedFunction::Instantiate() const {
  std::unique_ptr<abi::Function> made;
  WEIR_RETURN_IF_ERROR(Blame(RunUserCode([&] { made = library->module().MakeFunction(index); })));
  return made;
}

}  // namespace weir
