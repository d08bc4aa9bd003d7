// Users' functions. Plans hold a v1::UserFunction, which is plain data, and a process that calls one loads it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/data/type.h"
#include "common/plugin/library.h"
#include "common/plugin/weir/abi.h"
#include "weir/v1/data.pb.h"

namespace weir {

// Whether they have the same name and code. Null, for a built-in function, equals only null.
bool SameFunction(const v1::UserFunction* a, const v1::UserFunction* b);

// It keeps its library loaded. Any thread may use it.
struct LoadedFunction {
  // InvalidArgument unless something in this process holds its library.
  static StatusOr<LoadedFunction> Find(const v1::UserFunction& function);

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
