// The SQL that a job carries for people to read.
#pragma once

#include <span>
#include <string>

#include "sql/parse/ast.h"

namespace weir::sql {

// The statement with the comments before it and on its last line, or after it if it is the last, and without secrets.
// REQUIRES: `statements` are all those of one source.
std::string ShownStatement(std::span<const ast::Statement> statements, size_t index);

// Every checkpoint holds a job's text, so its size is bounded.
class JobText {
 public:
  // For a statement that later jobs may depend on.
  void AddDefinition(std::string_view statement);
  // The definitions so far, or the latest that fit, and then the job's own statement.
  [[nodiscard]] std::string With(std::string_view statement) const;

 private:
  std::string definitions_;
};

}  // namespace weir::sql
