// A function of a user's library, as plans name it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/type.h"
#include "common/plugin/library.h"
#include "common/plugin/weir/abi.h"

namespace weir {

// "NAME CPP <the library's id> <the function's index there>".
std::string UserFunctionKey(std::string_view name, const Library& library, size_t index);
inline bool IsUserFunctionKey(std::string_view text) { return text.find(" CPP ") != std::string_view::npos; }
inline std::string_view UserFunctionName(std::string_view key) { return key.substr(0, key.rfind(" CPP ")); }

struct UserFunction {
  // InvalidArgument unless something in this process holds its library.
  static StatusOr<UserFunction> Find(std::string_view key);

  // InvalidArgument, naming what it takes, unless values of these types can be assigned to its arguments.
  Status CheckArguments(std::span<const Type> given, bool (*assignable)(const Type& from, const Type& to)) const;
  StatusOr<std::unique_ptr<abi::Function>> Instantiate() const;
  // Puts the function's name before an error that it has raised.
  Status Blame(const Status& status) const { return Annotate(status, "function " + name); }

  std::string name;
  std::shared_ptr<const Library> library;
  uint32_t index = 0;
  const abi::Signature* signature = nullptr;
  std::vector<Type> arguments;
  Type result;
};

}  // namespace weir
