#include "client/cli/render/text_table.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <utility>

namespace weir {
namespace {

struct CodePoint {
  // Negative for a byte that is not UTF-8.
  utf8proc_int32_t value = -1;
  size_t size = 1;
};

CodePoint FirstCodePoint(std::string_view text) {
  utf8proc_int32_t value = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                                 static_cast<utf8proc_ssize_t>(text.size()), &value);
  return size > 0 ? CodePoint{value, static_cast<size_t>(size)} : CodePoint{};
}

bool IsPlainAscii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

bool BreaksOrReordersLine(utf8proc_int32_t value) {
  return (value >= 0x80 && value <= 0x9f) || (value >= 0x2028 && value <= 0x202e) ||
         (value >= 0x2066 && value <= 0x2069);
}

}  // namespace

std::string Printable(std::string_view text) {
  if (IsPlainAscii(text)) return std::string(text);
  std::string out;
  while (!text.empty()) {
    const CodePoint point = FirstCodePoint(text);
    if (point.value == '\n') {
      out += "\\n";
    } else if (point.value == '\r') {
      out += "\\r";
    } else if (point.value == '\t') {
      out += "\\t";
    } else if (point.value < ' ' || point.value == 0x7f) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (BreaksOrReordersLine(point.value)) {
      out += fmt::format("\\u{:04x}", point.value);
    } else {
      out += text.substr(0, point.size);
    }
    text.remove_prefix(point.size);
  }
  return out;
}

size_t DisplayWidth(std::string_view printable) {
  if (IsPlainAscii(printable)) return printable.size();
  size_t width = 0;
  while (!printable.empty()) {
    const CodePoint point = FirstCodePoint(printable);
    width += utf8proc_charwidth(point.value);
    printable.remove_prefix(point.size);
  }
  return width;
}

std::string Clip(std::string_view printable, size_t width) {
  if (DisplayWidth(printable) <= width) return std::string(printable);
  if (width == 0) return {};
  size_t end = 0;
  for (size_t used = 0;;) {
    const CodePoint point = FirstCodePoint(printable.substr(end));
    used += utf8proc_charwidth(point.value);
    if (used >= width) break;
    end += point.size;
  }
  return fmt::format("{}…", printable.substr(0, end));
}

TableLayout::TableLayout(std::vector<TableColumn> columns) : columns_(std::move(columns)) {
  for (TableColumn& column : columns_) {
    column.title = Printable(column.title);
    column.width = std::max(column.width, DisplayWidth(column.title));
  }
}

void TableLayout::Widen(const TableRow& row) {
  for (size_t i = 0; i < columns_.size(); ++i) {
    columns_[i].width = std::max(columns_[i].width, std::min(kWidestPadding, DisplayWidth(row[i])));
  }
}

size_t TableLayout::LineWidth() const {
  size_t total = 1;
  for (const TableColumn& column : columns_) total += column.width + 3;
  return total;
}

void TableLayout::CutOffAt(size_t width) {
  while (columns_.size() > 1 && LineWidth() > width) columns_.pop_back();
}

void TableLayout::FitInto(size_t width) {
  constexpr size_t kNarrowest = 4;
  clips_ = true;
  for (size_t total = LineWidth(); total > width && !columns_.empty(); --total) {
    TableColumn& widest = *std::ranges::max_element(columns_, {}, &TableColumn::width);
    if (widest.width <= kNarrowest) break;
    --widest.width;
  }
}

void TableLayout::AppendHeader(std::string& out) const {
  TableRow titles;
  titles.reserve(columns_.size());
  for (const TableColumn& column : columns_) titles.push_back(column.title);
  AppendBorder(out);
  AppendRow(titles, out);
  AppendBorder(out);
}

void TableLayout::AppendBorder(std::string& out) const {
  for (const TableColumn& column : columns_) out.append("+").append(column.width + 2, '-');
  out += "+\n";
}

void TableLayout::AppendRow(const TableRow& row, std::string& out) const {
  std::string clipped;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const TableColumn& column = columns_[i];
    if (clips_) clipped = Clip(row[i], column.width);
    const std::string& cell = clips_ ? clipped : row[i];
    const size_t padding = column.width - std::min(column.width, DisplayWidth(cell));
    out.append("| ").append(column.align_right ? padding : 0, ' ').append(cell);
    out.append((column.align_right ? 0 : padding) + 1, ' ');
  }
  out += "|\n";
}

std::string DrawTable(std::vector<TableColumn> columns, std::span<const TableRow> rows, size_t width) {
  TableLayout layout(std::move(columns));
  for (const TableRow& row : rows) layout.Widen(row);
  layout.CutOffAt(width);
  std::string out;
  layout.AppendHeader(out);
  for (const TableRow& row : rows) layout.AppendRow(row, out);
  if (!rows.empty()) layout.AppendBorder(out);
  return out;
}

}  // namespace weir
