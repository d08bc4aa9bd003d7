#include "formats/changelog/change_rows.h"

#include <algorithm>

#include "common/format/change_metadata.h"

namespace weir::changelog {

bool IsReadByKey(BatchFiller& out) { return out.FindMetadata(kTruncatesKey) != nullptr; }

ChangeRows::ChangeRows(const JsonParts& parts)
    : scanner_(parts.scanner),
      parser_(parts.rows),
      out_(parts.out),
      by_key_(IsReadByKey(out_)),
      truncates_(out_.FindMetadata(kTruncatesKey)),
      unchanged_(out_.FindMetadata(kUnchangedKey)) {
  for (const Field& field : out_.root().type().fields()) columns_.emplace(field.name, columns_.size());
}

bool ChangeRows::Overlay(const char* object, std::string_view member, RowImage& image) {
  if (object == nullptr || *object != '{') return Refuse(fmt::format("the event has no row in '{}'", member));
  scanner_.ForEach(object, [&](const char* p) {
    std::string_view name;
    p = scanner_.Key(p, name);
    const auto column = columns_.find(name);
    const char* after = scanner_.SkipValue(p);
    if (column != columns_.end()) image[column->second] = {p, after};
    return after;
  });
  return true;
}

bool ChangeRows::Update(const RowImage* before, const RowImage& after) {
  if (!by_key_) return Add(Change::kUpdateBefore, *before) && Add(Change::kUpdateAfter, after);
  if (before != nullptr && ChangesKey(*before, after) && !Delete(*before)) return false;
  return Add(Change::kUpdateAfter, after);
}

bool ChangeRows::ChangesKey(const RowImage& before, const RowImage& after) const {
  const auto is_told = [&](uint32_t column) { return HasValue(before[column]); };
  const auto differs = [&](uint32_t column) { return before[column] != after[column]; };
  return std::ranges::all_of(out_.key_columns(), is_told) && std::ranges::any_of(out_.key_columns(), differs);
}

bool ChangeRows::Truncate(std::string_view what) {
  if (!by_key_)
    return RefuseWithoutKey(fmt::format("the event is {}, which does not list the rows that it ends", what));
  AddRow(Change::kDelete, /*truncates=*/true);
  return true;
}

void ChangeRows::MarkUnchanged(std::span<const uint32_t> columns) {
  if (columns.empty() || unchanged_ == nullptr) return;
  const uint32_t first = unchanged_->element_count();
  for (const uint32_t column : columns) unchanged_->child(0).SetCopy(unchanged_->AddElement(), FieldOf(column).name);
  unchanged_->Set(out_.size() - 1, Range{.offset = first, .size = unchanged_->element_count() - first});
}

size_t ChangeRows::AddRow(Change change, bool truncates) {
  const size_t row = out_.AddRow(change);
  if (by_key_) truncates_->Set(row, truncates);
  return row;
}

bool ChangeRows::Add(Change change, const RowImage& image) {
  const size_t row = AddRow(change, /*truncates=*/false);
  for (uint32_t column = 0; column < image.size(); ++column) {
    if (image[column].empty() || parser_.ParseField(image[column].data(), column, row) != nullptr) continue;
    // Beside its key, such a delete may hold stand-ins that are no values of their columns.
    if (!by_key_ || change != Change::kDelete || std::ranges::count(out_.key_columns(), column) > 0) return false;
    out_.root().child(column).Clear(row);
  }
  if (out_.HasKey(row)) [[likely]]
    return true;
  scanner_.Fail(event_, event_, out_.NullKeyError(row));
  return false;
}

bool ChangeRows::Refuse(std::string problem, std::string cure) {
  scanner_.Fail(event_, event_, std::move(problem), std::move(cure));
  return false;
}

bool ChangeRows::RefuseWithoutKey(std::string problem, std::string_view other_cure) {
  return Refuse(std::move(problem),
                fmt::format("declare the table's PRIMARY KEY, and leave table.exec.source.cdc-events-duplicate on, so "
                            "that its rows are kept by key{}{}",
                            other_cure.empty() ? "" : "; or ", other_cure));
}

}  // namespace weir::changelog
