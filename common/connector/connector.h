// What a connector offers, and how the engine finds a table's. Any thread may call these functions.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/options/options.h"
#include "common/connector/table.h"
#include "common/format/declared_option.h"

namespace weir {

class Sink;
class Source;
class TableOptions;

// All that the engine knows of a connector. A function that it lacks is null.
struct Connector {
  // What the option 'connector' says.
  std::string_view name;
  // These report errors to `options`, and what they return is used only if there are none. They touch nothing outside
  // the process, and keep neither argument.
  std::unique_ptr<Source> (*make_source)(const TableSpec& table, TableOptions& options) = nullptr;
  std::unique_ptr<Sink> (*make_sink)(const TableSpec& table, TableOptions& options) = nullptr;
  // Beside OptionsOfAnyTable(). One table may be read and written, so source and sink share them.
  std::vector<DeclaredOption> options = {};
  // The physical columns that a table's data suggests.
  StatusOr<Type> (*infer_row_type)(const TableSpec& table, TableOptions& options, const Options& session) = nullptr;
  // For the one that writes the rows which a job sets aside: a table of one STRING column, with a line for each row.
  TableSpec (*table_of_lines)(const std::string& directory) = nullptr;
  // If not, no edit of a job can leave rows that its sink has written wrong.
  bool keeps_rows = true;
  // Whether its sink writes to the worker's standard output or error.
  bool prints = false;
  // Only Weir's own code makes its tables, so neither messages nor the reference offer it.
  bool is_internal = false;
};

// Those that connectors/CMakeLists.txt lists. They last as long as the program.
std::span<const Connector> RegisteredConnectors();
// Null if the table names none that is known.
const Connector* ConnectorOf(const v1::Table& table);
std::span<const DeclaredOption> OptionsOfAnyTable();

// These check the table's options and touch nothing outside the process. InvalidArgument or
// Unsupported names what is wrong. What deserves only a warning is appended to `warnings`, if given.
StatusOr<std::unique_ptr<Source>> MakeSource(const TableSpec& table, std::vector<std::string>* warnings = nullptr);
StatusOr<std::unique_ptr<Sink>> MakeSink(const TableSpec& table, std::vector<std::string>* warnings = nullptr);
// Writes each value of one STRING column as a line of a file in `directory`, exactly once.
StatusOr<std::unique_ptr<Sink>> MakeSinkOfLines(const std::string& directory);

// The physical columns that the table's data suggests, or nothing if its connector cannot tell. It blocks while it
// reads, under the `s3.*` options of `session`.
StatusOr<std::optional<Type>> InferRowType(const TableSpec& table, const Options& session);

// What follows from the declarations of options.

// Makes the paths in the table's options absolute, so that they mean the same on every machine.
void ResolvePaths(TableSpec& table);
// Writes the defaults that have changed into a sink's table, so that a stored job keeps those that it was planned with.
void PinDefaults(TableSpec& table);
// Of an option of that connector or of a format. Without a name, the highest that any connector gives it. A key that
// sounds like a secret's is one in any case.
Secrecy SecrecyOf(std::string_view key, std::string_view connector = {});
// Leaves a reference that leads nowhere in place of each secret.
void RemoveSecrets(v1::Table& table);
// The key of an option that differs so that a source's stored positions mean nothing any more, if one does.
std::optional<std::string> OptionThatVoidsPositions(const v1::Table& before, const v1::Table& after);

}  // namespace weir
