// Text in aligned columns, safe to show on a terminal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

// `text` with escapes (\n, \x1b, \u202e) for control characters, for those that reorder a line, and
// for bytes that are not UTF-8.
std::string Printable(std::string_view text);

// The terminal cells that `printable` takes.
size_t DisplayWidth(std::string_view printable);

// `printable`, or as much of it as fits in `width` cells together with an ellipsis.
std::string Clip(std::string_view printable, size_t width);

struct TableColumn {
  std::string title;
  bool align_right = false;
  size_t width = 0;
};

// Printable text, one for each column.
using TableRow = std::vector<std::string>;

// Draws the lines of a table. Each Append method adds one or more whole lines.
class TableLayout {
 public:
  explicit TableLayout(std::vector<TableColumn> columns);

  // Widens columns to hold `row`, up to a limit.
  void Widen(const TableRow& row);
  // Narrows the widest columns until a line fits in `width` cells, and clips cells from now on.
  void FitInto(size_t width);
  // Leaves out the last columns instead.
  void CutOffAt(size_t width);

  // A border, the titles, and a border.
  void AppendHeader(std::string& out) const;
  void AppendBorder(std::string& out) const;
  // Unless it is clipped, a cell that is too wide pushes the rest of its line to the right.
  void AppendRow(const TableRow& row, std::string& out) const;

 private:
  // One huge value does not pad every other line.
  static constexpr size_t kWidestPadding = 100;

  size_t LineWidth() const;

  std::vector<TableColumn> columns_;
  bool clips_ = false;
};

// A whole table, without those of its last columns that do not fit in `width` cells.
std::string DrawTable(std::vector<TableColumn> columns, std::span<const TableRow> rows, size_t width = SIZE_MAX);

}  // namespace weir
