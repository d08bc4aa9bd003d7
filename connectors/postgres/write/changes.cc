#include "connectors/postgres/write/changes.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>

#include "common/base/bytes.h"
#include "common/base/strings.h"
#include "connectors/postgres/text_array.h"

namespace weir::jdbc {
namespace {

using TextRow = std::vector<std::optional<std::string_view>>;

std::vector<TextRow> RowsOf(const std::vector<std::string>& columns) {
  std::vector<TextRow> rows;
  for (const std::string& column : columns) {
    const auto elements = ElementsOf(column);
    rows.resize(elements.size());
    for (size_t row = 0; row < rows.size(); ++row) rows[row].push_back(elements[row]);
  }
  return rows;
}

std::vector<std::string> ColumnsInReverse(const std::vector<TextRow>& rows) {
  std::vector<TextArray> arrays(rows.empty() ? 0 : rows[0].size());
  for (const TextRow& row : std::views::reverse(rows)) {
    for (size_t i = 0; i < arrays.size(); ++i) arrays[i].AddOrNull(row[i]);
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

Changes LastChanges(std::span<const Changes> all, std::span<const uint32_t> key) {
  absl::flat_hash_set<std::string> seen;
  const auto keep_unseen = [&](const std::vector<std::string>& columns, bool are_keys, std::vector<TextRow>& kept) {
    std::vector<TextRow> rows = RowsOf(columns);
    for (TextRow& row : std::views::reverse(rows)) {
      std::string texts;
      for (size_t i = 0; i < key.size(); ++i) PutSized(texts, row[are_keys ? i : key[i]].value_or(""));
      if (seen.insert(std::move(texts)).second) kept.push_back(std::move(row));
    }
  };
  std::vector<TextRow> deleted;
  std::vector<TextRow> written;
  for (const Changes& changes : std::views::reverse(all)) {
    keep_unseen(changes.written_rows, /*are_keys=*/false, written);
    keep_unseen(changes.deleted_keys, /*are_keys=*/true, deleted);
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
