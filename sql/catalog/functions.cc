#include "sql/catalog/functions.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "common/expr/aggregate.h"
#include "common/expr/expr.h"
#include "common/plugin/user_function.h"
#include "common/storage/file_system.h"

namespace weir::sql {
namespace {

FunctionDefinition DefineFunction(std::string_view name, const Library& library, size_t index) {
  auto code = std::make_shared<v1::UserFunction>();
  code->set_name(ToUpper(name));
  code->mutable_cpp()->set_library(library.description().id());
  code->mutable_cpp()->set_index(index);
  return {static_cast<FunctionRole>(library.module().functions()[index].role), std::move(code)};
}

}  // namespace

const FunctionDefinition* Functions::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? &found->second : nullptr;
}

std::vector<std::string> Functions::Names() const {
  std::vector<std::string> names;
  names.reserve(by_name_.size());
  for (const auto& [name, definition] : by_name_) names.push_back(name);
  return names;
}

std::vector<std::string> Functions::NamesWithBuiltIns() const {
  std::vector<std::string> names = Names();
  for (const auto& more : {ScalarFunctionNames(), AggregateFunctionNames()})
    names.insert(names.end(), more.begin(), more.end());
  std::ranges::sort(names);
  return names;
}

Status Functions::Create(const ast::CreateFunction& create, const Options& session) {
  if (create.if_not_exists && by_name_.contains(ToUpper(create.name.text))) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<const Library> library,
                        At(create.library.span, Library::Read(AbsolutePath(create.library.text), {}, session)));
  const auto known = std::ranges::find(libraries_, library->description().id(),
                                       [](const auto& other) { return other->description().id(); });
  library = known != libraries_.end() ? *known : libraries_.emplace_back(library);

  std::vector<std::string> names;
  for (const abi::Signature& signature : library->module().functions()) {
    if (signature.name == create.identifier.text) {
      if (create.replace) by_name_.erase(ToUpper(create.name.text));
      return Put(create.name, DefineFunction(create.name.text, *library, names.size()));
    }
    names.push_back(signature.name);
  }
  return SqlError(create.identifier.span,
                  fmt::format("{} has no function {}", Quoted(create.library.text), Quoted(create.identifier.text)),
                  names.empty() ? "list its functions in WEIR_FUNCTIONS" : "it has " + JoinText(names, ", "));
}

Status Functions::CreateAll(const std::shared_ptr<const Library>& library) {
  libraries_.push_back(library);
  size_t index = 0;
  for (const abi::Signature& signature : library->module().functions())
    WEIR_RETURN_IF_ERROR(Put({signature.name}, DefineFunction(signature.name, *library, index++)));
  return OkStatus();
}

Status Functions::Put(const ast::Name& name, FunctionDefinition definition) {
  // The parser spells operators as calls, and no function may take their place.
  constexpr auto kOperators = std::to_array<std::string_view>(
      {"AND", "OR", "NOT", "IN", "BETWEEN", "LIKE", "OVERLAPS", "CASE", "CAST", "ROW", "ARRAY", "MAP", "ITEM"});
  if (std::ranges::count(kOperators, ToUpper(name.text)) > 0)
    return SqlError(name.span, fmt::format("{} is an operator of SQL", Quoted(name.text)), "choose another name");
  const bool is_word =
      std::ranges::all_of(name.text, [](unsigned char c) { return c == '_' || c >= 0x80 || std::isalnum(c); });
  if (name.text.empty() || !is_word)
    return SqlError(name.span, fmt::format("{} cannot name a function", Quoted(name.text)),
                    "use letters, digits and _");
  if (by_name_.emplace(ToUpper(name.text), std::move(definition)).second) return OkStatus();
  return SqlError(name.span, fmt::format("function {} already exists", Quoted(name.text)),
                  "drop it first, or add IF NOT EXISTS");
}

Status Functions::Drop(const ast::Drop& drop) {
  if (by_name_.erase(ToUpper(drop.name.ToString())) > 0 || drop.if_exists) return OkStatus();
  return SqlError(drop.name.span(), fmt::format("unknown function {}", Quoted(drop.name.ToString())));
}

}  // namespace weir::sql
