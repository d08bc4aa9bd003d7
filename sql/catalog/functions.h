// The functions that a script or a C++ job has declared. They belong to no database, and hide built-in ones.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/options/options.h"
#include "common/expr/expr.h"
#include "sql/parse/ast.h"

namespace weir {
class Library;
}  // namespace weir

namespace weir::sql {

// The first three have the numbers of abi::Signature::Role.
enum class FunctionRole : uint8_t { kScalar, kTable, kAggregate, kTemporal };

struct FunctionDefinition {
  FunctionRole role = FunctionRole::kScalar;
  // Null for kTemporal.
  UserFunctionPtr code;

  // For kTemporal. Without a time, the row of a key that arrived last is the one in force.
  ast::Path table;
  std::vector<ast::Name> primary_key;
  std::optional<ast::Name> time;
};

class Functions {
 public:
  // Null if there is none. `name` is in upper case.
  const FunctionDefinition* Find(std::string_view name) const;
  std::vector<std::string> Names() const;
  std::vector<std::string> NamesWithBuiltIns() const;
  // All that functions have come from. Holding them keeps them loaded.
  const std::vector<std::shared_ptr<const Library>>& libraries() const { return libraries_; }

  // Loads the library, which it reads under the `s3.*` options of `session`.
  Status Create(const ast::CreateFunction& create, const Options& session);
  // All that the library of a C++ job has, under their own names.
  Status CreateAll(const std::shared_ptr<const Library>& library);
  Status Put(const ast::Name& name, FunctionDefinition definition);
  Status Drop(const ast::Drop& drop);

 private:
  std::map<std::string, FunctionDefinition, std::less<>> by_name_;
  std::vector<std::shared_ptr<const Library>> libraries_;
};

}  // namespace weir::sql
