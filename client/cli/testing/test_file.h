// A file with rows of a table, which need not be in the table's own format. docs/testing.md has the forms.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/cli/testing/file_rows.h"
#include "sql/table_substitutes.h"

namespace weir {

// Errors name the file, and a bad row's place.
class TestFile {
 public:
  enum class BadRows : uint8_t { kRefuse, kAsTheFormatSays, kSetAside };

  // Works out the file's format and its columns.
  static StatusOr<TestFile> Open(const std::string& path, TableUse table);
  // For a table that declares no columns.
  static StatusOr<std::optional<Type>> InferRowType(const std::string& path, const TableSpec& table);

  // `column` is an index into TableUse::columns.
  [[nodiscard]] bool Has(size_t column) const { return !names_[column].empty(); }
  // InvalidArgument if it has a column that the table lacks.
  [[nodiscard]] Status CheckNames() const;
  // Whether NULL and the empty string are written alike.
  [[nodiscard]] bool hides_null_text() const;

  // The columns that the file lacks are NULL.
  [[nodiscard]] StatusOr<FileRows> Read(const ReadRequest& request, BadRows bad_rows) const;

 private:
  // Where a row tells its kind of change, unless the format does: in a column `op`, or in {"op": ..., "row": ...}.
  enum class Changes : uint8_t { kNone, kColumn, kWrapper };

  TestFile(TableSpec file, TableUse table) : file_(std::move(file)), table_(std::move(table)) {}

  [[nodiscard]] std::string format() const { return file_.Option("format"); }
  // Gives how many of them are the table's.
  size_t MatchNames(const Type& shape);
  void TakeInOrder(bool with_metadata);
  void ExamineCsv();
  Status ExamineRecords();
  // Of the column that the file has for a field of a request.
  [[nodiscard]] std::optional<size_t> IndexOf(const std::string& name, bool is_metadata) const;
  [[nodiscard]] TableSpec TableToRead(BadRows bad_rows) const;
  // As the file names them, with its format's metadata after them.
  StatusOr<FileRows> ReadColumns(const TableSpec& file, ReadRequest request) const;
  [[nodiscard]] Status CheckAbsent(const Field& field) const;

  // Of the file connector, without its columns.
  TableSpec file_;
  TableUse table_;
  // What the file calls each of the table's columns. Empty if it lacks it.
  std::vector<std::string> names_;
  std::vector<std::string> other_names_;
  Changes changes_ = Changes::kNone;
};

}  // namespace weir
