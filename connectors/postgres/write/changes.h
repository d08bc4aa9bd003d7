// Changes to a table, as the statements take them and as the files beside the checkpoints hold them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir::jdbc {

// Each is a TextArray for each of its columns, or empty if it has no rows. The deletes come first. Of written rows
// whose keys the server takes as equal, the last counts.
struct Changes {
  std::vector<std::string> deleted_keys;
  std::vector<std::string> written_rows;
};

// One of those. Here and below, `key` indexes the written columns.
struct RowChange {
  std::string KeyText(std::span<const uint32_t> key) const;
  RowChange AsDelete(std::span<const uint32_t> key) const;

  bool deletes = false;
  // For a delete, only those of the key.
  std::vector<std::optional<std::string_view>> values;
};

// In order. They point into `all`.
std::vector<RowChange> RowChangesOf(std::span<const Changes> all);
// The last change of each key, in their order. With no key, all of them.
Changes LastChanges(std::span<const RowChange> all, std::span<const uint32_t> key);

struct ChangeFile {
  // In version 1, values are spelled by the server's own settings, and there is no `read_at`.
  static constexpr uint8_t kVersion = 2;

  uint8_t version = kVersion;
  // RowWriter's.
  uint64_t shape = 0;
  // For rows that were read from the table: when, in microseconds of the server's clock.
  int64_t read_at = 0;
  Changes changes;

  std::string Encode() const;
  // Nothing if it is damaged or of an unknown version.
  static std::optional<ChangeFile> Decode(std::string_view bytes);
};

// The integers that dashes join in a file's name. Empty unless there are `count` of them.
std::vector<int64_t> NumbersInName(std::string_view name, size_t count);

}  // namespace weir::jdbc
