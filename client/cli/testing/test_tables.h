// Which files a test has for the tables of its script.
#pragma once

#include <string>
#include <vector>

#include "sql/table_substitutes.h"
#include "weir/v1/job_graph.pb.h"

namespace weir {

// The value of --input or --expect.
struct NamedFile {
  // A table's name, perhaps after that of its database.
  std::string table;
  std::string path;

  [[nodiscard]] bool IsFor(const std::string& database, const std::string& name) const;
  [[nodiscard]] bool IsFor(const TableUse& use) const { return IsFor(use.database, use.table.name); }
};

// Whether it is on this machine, and needs no login.
bool IsLocal(const TableSpec& table);

// The planner gets a stand-in for every table, so a job that is planned with this holds no address and no secret.
class TestTables final : public TableSubstitutes {
 public:
  // Each is TABLE=FILE.
  static StatusOr<TestTables> Parse(const std::vector<std::string>& inputs, const std::vector<std::string>& expected);

  TableSpec SubstituteFor(TableUse use, const Type& row_type) override;
  StatusOr<std::optional<Type>> InferRowType(const std::string& database, const TableSpec& table,
                                             const Options& session) override;

  // What the stand-in replaces. REQUIRES: it is as SubstituteFor gave it.
  [[nodiscard]] const TableUse& Original(const v1::Table& stand_in) const;
  // InvalidArgument if a file is for none of these tables, or if two are for one.
  [[nodiscard]] Status CheckFiles(const std::vector<const TableUse*>& sources,
                                  const std::vector<const TableUse*>& sinks) const;

  [[nodiscard]] const std::vector<NamedFile>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<NamedFile>& expected() const { return expected_; }

 private:
  std::vector<NamedFile> inputs_;
  std::vector<NamedFile> expected_;
  std::vector<TableUse> uses_;
  // The names of the files that have told a table's columns, which is a use too.
  std::vector<std::string> sampled_;
};

}  // namespace weir
