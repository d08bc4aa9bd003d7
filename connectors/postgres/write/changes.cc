#include "connectors/postgres/write/changes.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "connectors/postgres/text_array.h"

namespace weir::jdbc {
namespace {

void AddRows(const std::vector<std::string>& columns, bool deletes, std::vector<RowChange>& rows) {
  const size_t first = rows.size();
  for (const std::string& column : columns) {
    const auto elements = ElementsOf(column);
    rows.resize(first + elements.size(), {.deletes = deletes});
    for (size_t row = 0; row < elements.size(); ++row) rows[first + row].values.push_back(elements[row]);
  }
}

std::vector<std::string> ColumnsInReverse(const std::vector<const RowChange*>& rows) {
  std::vector<TextArray> arrays(rows.empty() ? 0 : rows[0]->values.size());
  for (const RowChange* row : std::views::reverse(rows)) {
    for (size_t i = 0; i < arrays.size(); ++i) arrays[i].AddOrNull(row->values[i]);
  }
  return Finished(std::move(arrays));
}

void PutList(std::string& bytes, const std::vector<std::string>& list) {
  PutFixed(bytes, static_cast<uint32_t>(list.size()));
  for (const std::string& item : list) PutSized(bytes, item);
}

std::vector<std::string> TakeList(ByteReader& reader) {
  std::vector<std::string> list;
  for (auto left = reader.Fixed<uint32_t>(); left > 0 && reader.ok(); --left) list.emplace_back(reader.Sized());
  return list;
}

}  // namespace

std::string RowChange::KeyText(std::span<const uint32_t> key) const {
  std::string texts;
  for (size_t i = 0; i < key.size(); ++i) PutSized(texts, values[deletes ? i : key[i]].value_or(""));
  return texts;
}

RowChange RowChange::AsDelete(std::span<const uint32_t> key) const {
  if (deletes) return *this;
  RowChange deletion = {.deletes = true};
  for (const uint32_t column : key) deletion.values.push_back(values[column]);
  return deletion;
}

std::vector<RowChange> RowChangesOf(std::span<const Changes> all) {
  std::vector<RowChange> rows;
  for (const Changes& changes : all) {
    AddRows(changes.deleted_keys, /*deletes=*/true, rows);
    AddRows(changes.written_rows, /*deletes=*/false, rows);
  }
  return rows;
}

Changes LastChanges(std::span<const RowChange> all, std::span<const uint32_t> key) {
  absl::flat_hash_set<std::string> seen;
  std::vector<const RowChange*> deleted;
  std::vector<const RowChange*> written;
  for (const RowChange& change : std::views::reverse(all)) {
    if (key.empty() || seen.insert(change.KeyText(key)).second) (change.deletes ? deleted : written).push_back(&change);
  }
  return {ColumnsInReverse(deleted), ColumnsInReverse(written)};
}

std::string ChangeFile::Encode() const {
  std::string bytes(sizeof(uint64_t), '\0');
  PutFixed(bytes, kVersion);
  PutFixed(bytes, shape);
  PutFixed(bytes, read_at);
  PutList(bytes, changes.deleted_keys);
  PutList(bytes, changes.written_rows);
  Store(bytes.data(), HashBytes(std::string_view(bytes).substr(sizeof(uint64_t))));
  return bytes;
}

std::optional<ChangeFile> ChangeFile::Decode(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto checksum = reader.Fixed<uint64_t>();
  if (checksum != HashBytes(reader.rest())) return std::nullopt;
  ChangeFile file = {.version = reader.Fixed<uint8_t>(), .shape = reader.Fixed<uint64_t>()};
  if (file.version < 1 || file.version > kVersion) return std::nullopt;
  if (file.version > 1) file.read_at = reader.Fixed<int64_t>();
  file.changes = {TakeList(reader), TakeList(reader)};
  return reader.ok() ? std::optional(std::move(file)) : std::nullopt;
}

std::vector<int64_t> NumbersInName(std::string_view name, size_t count) {
  std::vector<int64_t> numbers;
  for (const std::string_view part : SplitText(name, '-')) {
    const std::optional<int64_t> number = ToInteger(part);
    if (!number) return {};
    numbers.push_back(*number);
  }
  if (numbers.size() != count) numbers.clear();
  return numbers;
}

}  // namespace weir::jdbc
