// The rows that a sink should be left with.
#pragma once

#include <string>
#include <vector>

#include "client/cli/testing/difference.h"
#include "sql/table_substitutes.h"

namespace weir {

// A sink's columns, with its metadata last, under the names of their declarations.
Type WrittenType(const TableUse& sink);
// The rows that its changes, which have that type, leave in it.
Batch FinalRows(const TableUse& sink, const Batch& changes);

class Expectation {
 public:
  struct Verdict {
    bool holds = false;
    // Whole lines.
    std::string text;
  };

  // Times without an offset are in `zone`.
  static StatusOr<Expectation> Read(const std::string& path, const TableUse& sink, const TimeZone& zone);

  // `rows` are as from FinalRows, and `name` is what the user calls the table.
  [[nodiscard]] Verdict Check(const Batch& rows, const std::string& name) const;

 private:
  std::string path_;
  // The columns of WrittenType that the file has, and the names of the others.
  std::vector<uint32_t> compared_;
  std::vector<std::string> not_compared_;
  Comparison how_;
  Batch rows_;
};

}  // namespace weir
