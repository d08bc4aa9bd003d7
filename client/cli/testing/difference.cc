#include "client/cli/testing/difference.h"

#include <algorithm>
#include <unordered_map>

#include "client/cli/render/result_printer.h"
#include "common/base/strings.h"
#include "common/base/utf8.h"
#include "common/data/canonical.h"

namespace weir {
namespace {

constexpr size_t kShownOfEachKind = 10;
constexpr size_t kWidestValue = 50;

using RowList = std::vector<uint32_t>;
// An expected row and an actual one.
using Pair = std::pair<uint32_t, uint32_t>;

ByteRows Encoded(const Batch& rows) {
  ByteRows bytes;
  EncodeCanonicalRows(rows.columns, rows.size, bytes);
  return bytes;
}

// Equal values are held alike in it.
Batch ComparedForm(Batch rows, const Comparison& how) {
  for (ColumnPtr& column : rows.columns) {
    column = Canonical(column);
    if (!how.empty_text_is_null || !column->type().is_text()) continue;
    RowList kept(rows.size);
    for (uint32_t row = 0; row < rows.size; ++row)
      kept[row] = column->at<std::string_view>(row).empty() ? kNullRow : row;
    column = column->Take(kept);
  }
  return rows;
}

class Differ {
 public:
  Differ(const Batch& expected, const Batch& actual, const Comparison& how)
      : how_(how),
        shown_expected_(expected),
        shown_actual_(actual),
        expected_(ComparedForm(expected, how)),
        actual_(ComparedForm(actual, how)) {
    for (uint32_t row = 0; row < expected.size; ++row) missing_.push_back(row);
    for (uint32_t row = 0; row < actual.size; ++row) unexpected_.push_back(row);
    Remove(EqualPairs(expected_, actual_));
    Sort(missing_, expected_);
    Sort(unexpected_, actual_);
    changed_ = how.key.empty() ? SimilarPairs() : EqualPairs(expected_.Select(how.key), actual_.Select(how.key));
    Remove(changed_);
  }

  [[nodiscard]] Difference Describe() const {
    std::vector<std::string> counts;
    std::vector<TableRow> rows;
    size_t left_out = 0;
    const auto add = [&](const std::string& kind, const auto& items, const auto& cells_of) {
      if (items.empty()) return;
      const std::string_view noun = items.size() == 1 ? "row " : "rows ";
      counts.push_back(fmt::format("{} {}{}", items.size(), counts.empty() ? noun : "", kind));
      const size_t shown = std::min(items.size(), kShownOfEachKind);
      left_out += items.size() - shown;
      for (const auto& item : std::span(items).first(shown)) {
        TableRow& cells = rows.emplace_back(cells_of(item));
        cells.insert(cells.begin(), kind);
      }
    };
    add("missing", missing_, [&](uint32_t row) { return Clipped(Cells(shown_expected_, row)); });
    add("unexpected", unexpected_, [&](uint32_t row) { return Clipped(Cells(shown_actual_, row)); });
    add("changed", changed_, [&](const Pair& pair) { return ChangedCells(pair); });
    if (counts.empty()) return {};
    std::vector<TableColumn> columns = ResultColumns(how_.row_type);
    columns.insert(columns.begin(), TableColumn());
    return {JoinText(counts, ", "),
            DrawTable(std::move(columns), rows) + (left_out > 0 ? fmt::format("and {} more\n", left_out) : "")};
  }

 private:
  static void Sort(RowList& rows, const Batch& batch) {
    std::ranges::sort(rows, [&](uint32_t a, uint32_t b) {
      for (const ColumnPtr& column : batch.columns) {
        if (const int order = CompareValues(*column, a, *column, b)) return order < 0;
      }
      return a < b;
    });
  }

  [[nodiscard]] bool AreEqual(const Pair& pair, size_t column) const {
    return CompareValues(expected_.column(column), pair.first, actual_.column(column), pair.second) == 0;
  }

  // Among the rows that are left, those that are equal in these columns.
  [[nodiscard]] std::vector<Pair> EqualPairs(const Batch& expected, const Batch& actual) const {
    const ByteRows wanted = Encoded(expected);
    const ByteRows found = Encoded(actual);
    std::unordered_map<std::string_view, RowList> unpaired;
    for (const uint32_t row : unexpected_) unpaired[found[row]].push_back(row);
    std::vector<Pair> pairs;
    for (const uint32_t row : missing_) {
      const auto equal = unpaired.find(wanted[row]);
      if (equal == unpaired.end() || equal->second.empty()) continue;
      pairs.emplace_back(row, equal->second.back());
      equal->second.pop_back();
    }
    return pairs;
  }

  // Without a key, two rows count as one that has changed if they share the first column, or most columns.
  [[nodiscard]] std::vector<Pair> SimilarPairs() const {
    constexpr size_t kMostCandidates = 1'000'000;
    if (missing_.size() * unexpected_.size() > kMostCandidates) return {};
    const size_t width = expected_.columns.size();
    std::vector<std::pair<size_t, Pair>> candidates;
    for (const uint32_t wanted : missing_) {
      for (const uint32_t found : unexpected_) {
        size_t equal = 0;
        for (size_t column = 0; column < width; ++column) equal += AreEqual({wanted, found}, column) ? 1 : 0;
        const bool begins_alike = AreEqual({wanted, found}, 0);
        if (begins_alike || 2 * equal > width)
          candidates.emplace_back((2 * (width - equal)) + (begins_alike ? 0 : 1), Pair(wanted, found));
      }
    }
    std::ranges::sort(candidates);
    std::vector<Pair> pairs;
    std::vector<bool> wanted_is_paired(expected_.size);
    std::vector<bool> found_is_paired(actual_.size);
    for (const auto& [distance, pair] : candidates) {
      if (wanted_is_paired[pair.first] || found_is_paired[pair.second]) continue;
      wanted_is_paired[pair.first] = found_is_paired[pair.second] = true;
      pairs.push_back(pair);
    }
    std::ranges::sort(pairs);
    return pairs;
  }

  void Remove(const std::vector<Pair>& pairs) {
    std::vector<bool> wanted_is_paired(expected_.size);
    std::vector<bool> found_is_paired(actual_.size);
    for (const auto& [wanted, found] : pairs) wanted_is_paired[wanted] = found_is_paired[found] = true;
    std::erase_if(missing_, [&](uint32_t row) { return wanted_is_paired[row]; });
    std::erase_if(unexpected_, [&](uint32_t row) { return found_is_paired[row]; });
  }

  // Quotes show the spaces around text, and tell it from NULL.
  [[nodiscard]] TableRow Cells(const Batch& batch, size_t row) const {
    TableRow cells = ResultCells(batch, row, how_.zone);
    for (size_t i = 0; i < cells.size(); ++i) {
      if (batch.column(i).type().is_text() && !batch.column(i).IsNull(row)) cells[i] = "'" + cells[i] + "'";
    }
    return cells;
  }

  static TableRow Clipped(TableRow cells) {
    for (std::string& cell : cells) cell = Clip(cell, kWidestValue);
    return cells;
  }

  [[nodiscard]] TableRow ChangedCells(const Pair& pair) const {
    const TableRow wanted = Cells(shown_expected_, pair.first);
    const TableRow found = Cells(shown_actual_, pair.second);
    TableRow cells = Clipped(found);
    for (size_t i = 0; i < cells.size(); ++i) {
      if (AreEqual(pair, i)) continue;
      // Long values are shown from a little before the place where they part.
      const size_t alike = std::ranges::mismatch(found[i], wanted[i]).in1 - found[i].begin();
      size_t start = alike > kWidestValue - 10 ? alike - 10 : 0;
      while (!StartsCharacter(found[i][start]) && start > 0) --start;
      const auto part = [&](const std::string& cell) {
        return (start > 0 ? "..." : "") + Clip(cell.substr(start), kWidestValue);
      };
      cells[i] = fmt::format("{} (expected {})", part(found[i]), part(wanted[i]));
    }
    return cells;
  }

  const Comparison& how_;
  const Batch& shown_expected_;
  const Batch& shown_actual_;
  const Batch expected_;
  const Batch actual_;
  RowList missing_;
  RowList unexpected_;
  std::vector<Pair> changed_;
};

}  // namespace

Batch FoldChanges(const Batch& changes, std::span<const uint32_t> key) {
  const ByteRows identities = Encoded(key.empty() ? changes : changes.Select(key));
  std::unordered_map<std::string_view, RowList> live;
  for (uint32_t row = 0; row < changes.size; ++row) {
    RowList& same = live[identities[row]];
    const bool retracts = IsRetraction(changes.change(row));
    if (!same.empty() && (retracts || !key.empty())) same.pop_back();
    if (!retracts) same.push_back(row);
  }
  RowList left;
  for (const auto& [identity, rows] : live) left.insert(left.end(), rows.begin(), rows.end());
  std::ranges::sort(left);
  Batch table = changes.Take(left);
  table.changes.clear();
  return table;
}

Difference CompareRows(const Batch& expected, const Batch& actual, const Comparison& how) {
  return Differ(expected, actual, how).Describe();
}

}  // namespace weir
