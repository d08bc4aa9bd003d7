#include "worker/operators/rows/updates.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "common/data/encoding.h"

namespace weir {
namespace {

// Leaves in `pairs` each i for which row rows[i] of `before` equals row rows[i + 1] of `after`.
void KeepEqual(const ColumnPtr& before, const ColumnPtr& after, Rows rows, std::vector<uint32_t>& pairs) {
  const auto keep_if = [&](auto is_equal) {
    size_t kept = 0;
    for (const uint32_t pair : pairs) {
      pairs[kept] = pair;
      kept += is_equal(rows[pair], rows[pair + 1]) ? 1 : 0;
    }
    pairs.resize(kept);
  };
  if (before->type().is_nested()) {
    ByteRows old_values;
    ByteRows new_values;
    EncodeRows({&before, 1}, before->size(), old_values);
    EncodeRows({&after, 1}, after->size(), new_values);
    return keep_if([&](uint32_t was, uint32_t is) { return old_values[was] == new_values[is]; });
  }
  VisitScalar(before->layout(), [&]<typename T>(T) {
    keep_if([&](uint32_t was, uint32_t is) {
      if (before->IsNull(was) || after->IsNull(is)) return before->IsNull(was) == after->IsNull(is);
      if constexpr (std::is_same_v<T, double>) return before->at<int64_t>(was) == after->at<int64_t>(is);
      return before->at<T>(was) == after->at<T>(is);
    });
  });
}

// Takes each retraction's row from `before`, and any other from `after`.
ColumnPtr Interleave(const Column& before, const Column& after, std::span<const Change> changes, Rows rows) {
  if (after.type().is_nested()) {
    const MutableColumnPtr column = Column::Make(after.type());
    for (size_t i = 0; i < rows.size(); ++i) column->AppendRow(IsRetraction(changes[i]) ? before : after, rows[i]);
    return column;
  }
  const MutableColumnPtr column = Column::Make(after.type(), rows.size());
  VisitScalar(after.layout(), [&]<typename T>(T) {
    const std::array sides = {after.values<T>(), before.values<T>()};
    T* to = column->mutable_values<T>();
    for (size_t i = 0; i < rows.size(); ++i) to[i] = sides[IsRetraction(changes[i])][rows[i]];
  });
  if (before.nulls() != nullptr || after.nulls() != nullptr) {
    bool* nulls = column->mutable_nulls();
    const std::array sides = {&after, &before};
    for (size_t i = 0; i < rows.size(); ++i) nulls[i] = sides[IsRetraction(changes[i])]->IsNull(rows[i]);
  }
  column->RetainStringsOf(before);
  column->RetainStringsOf(after);
  return column;
}

}  // namespace

void Updates::DropUnchanged(std::span<const ColumnPtr> before, std::span<const ColumnPtr> after) {
  alike_.clear();
  for (uint32_t i = 0; i < changes_.size(); ++i) {
    if (changes_[i] == Change::kUpdateBefore) alike_.push_back(i);
  }
  for (size_t column = 0; column < before.size() && !alike_.empty(); ++column)
    KeepEqual(before[column], after[column], rows_, alike_);
  if (alike_.empty()) return;
  size_t kept = 0;
  for (size_t i = 0, next = 0; i < changes_.size(); ++i) {
    if (next < alike_.size() && alike_[next] == i) {
      ++next;
      ++i;
      continue;
    }
    changes_[kept] = changes_[i];
    rows_[kept++] = rows_[i];
  }
  changes_.resize(kept);
  rows_.resize(kept);
}

Status Updates::Emit(std::span<const ColumnPtr> before, std::span<const ColumnPtr> after, size_t batch_rows,
                     Output& out) {
  for (size_t first = 0, count = 0; first < changes_.size(); first += count) {
    count = std::min(batch_rows, changes_.size() - first);
    if (changes_[first + count - 1] == Change::kUpdateBefore) ++count;
    const std::span<const Change> changes = std::span(changes_).subspan(first, count);
    const Rows rows = Rows(rows_).subspan(first, count);
    const bool only_inserts = std::ranges::count(changes, Change::kInsert) == std::ssize(changes);
    Batch batch{.size = count};
    if (!only_inserts) batch.changes.assign(changes.begin(), changes.end());
    for (size_t i = 0; i < after.size(); ++i)
      batch.columns.push_back(only_inserts ? after[i]->Take(rows) : Interleave(*before[i], *after[i], changes, rows));
    WEIR_RETURN_IF_ERROR(out.Emit(batch));
  }
  changes_.clear();
  rows_.clear();
  return OkStatus();
}

}  // namespace weir
