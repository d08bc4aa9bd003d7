// Statements that come a few at a time, as in a shell, and share their catalog and options.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sql/script.h"

namespace weir {

// For one thread at a time. Sessions are independent, so a process may have any number. One keeps only the text of
// the definitions that are in its catalog, and a bounded amount for its jobs to show.
class SqlSession {
 public:
  static std::unique_ptr<SqlSession> Make(const Options& options, sql::Variables variables,
                                          PrecedentFinder find_precedent = nullptr);
  virtual ~SqlSession() = default;

  // Plans each statement in turn and gives it to `run`, until that returns false. An error is as those of
  // PlanScript, and leaves the session as it was before that statement.
  // Without a `file_name`, the text continues the file before.
  virtual Status Execute(std::string_view text, const std::string& file_name,
                         const std::function<bool(Script)>& run) = 0;

  // Keywords and functions in upper case, and the names of tables, views and their columns.
  virtual std::vector<std::string> Vocabulary() = 0;
};

}  // namespace weir
