// Finds a table's connector.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/connector/table.h"

namespace weir {

class Sink;
class Source;
class TableOptions;

// A factory reports errors to `options`, and what it returns is used only if there are none.
struct Connector {
  std::string_view name;
  std::unique_ptr<Source> (*make_source)(const TableSpec& table, TableOptions& options);
  std::unique_ptr<Sink> (*make_sink)(const TableSpec& table, TableOptions& options);
  // The option that holds a path, if one does.
  std::string_view path_key = {};
  StatusOr<Type> (*infer_row_type)(const TableSpec& table, TableOptions& options) = nullptr;
  void (*pin_guarantee)(TableSpec& table) = nullptr;
};

// Those that connectors/CMakeLists.txt lists.
std::span<const Connector> RegisteredConnectors();

// These check the table's options and touch nothing outside the process. InvalidArgument or
// Unsupported names what is wrong. What deserves only a warning is appended to `warnings`, if given.
StatusOr<std::unique_ptr<Source>> MakeSource(const TableSpec& table, std::vector<std::string>* warnings = nullptr);
StatusOr<std::unique_ptr<Sink>> MakeSink(const TableSpec& table, std::vector<std::string>* warnings = nullptr);

// The physical columns that the table's data suggests, or nothing if its connector cannot tell.
StatusOr<std::optional<Type>> InferRowType(const TableSpec& table);

// Makes the paths in the table's options absolute, so that they mean the same on every machine.
void ResolvePaths(TableSpec& table);
// Writes a sink's guarantee into the table's options, so that a stored job keeps the one that it was planned with.
void PinGuarantee(TableSpec& table);

}  // namespace weir
