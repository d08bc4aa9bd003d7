// A table of the connector 'filesystem'. One table may be read and written, so both know all options.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/connector/table.h"
#include "common/format/format.h"
#include "common/storage/file_system.h"
#include "connectors/filesystem/partitioning.h"
#include "formats/text/name_filter.h"
#include "formats/text/text_value.h"

namespace weir {

struct RollingPolicy {
  size_t file_bytes = 0;
  // If set, a file stays open across checkpoints until it is this old.
  std::optional<Millis> age;
  Millis inactivity = 0;
};

// When a partition counts as complete, and gets its success file.
struct PartitionCommitPolicy {
  // Empty if partitions are not committed.
  std::string success_file;
  // By the watermark and the time in the partition's name, rather than by the clock.
  bool by_partition_time = false;
  Millis delay = 0;
  // With a $key for each partition value that it uses.
  std::string time_pattern;
  TimeReader read_time;
  TimeZone watermark_zone;
};

// What a change to a watched file means. See docs/files.md.
enum class OnChange : uint8_t { kIgnore, kReread, kAppend, kDiff };

struct WatchPolicy {
  Millis interval = 0;
  OnChange on_change = OnChange::kIgnore;

  // Whether the table is read version by version, rather than file by file.
  [[nodiscard]] bool has_versions() const { return on_change == OnChange::kReread || on_change == OnChange::kDiff; }
};

struct FileTable {
  // Without a slash at its end.
  std::string path;
  FileSystem* files = nullptr;
  Partitioning partitioning;
  // For the columns that are not partition keys.
  std::shared_ptr<const Format> format;
  std::vector<std::string> primary_key;
  NameFilter path_filter;
  std::optional<WatchPolicy> watch;
  bool keeps_dead_letters = false;
  RollingPolicy rolling;
  PartitionCommitPolicy commit;

  ChangeMode change_mode() const { return format->is_changelog() ? ChangeMode::kRetract : ChangeMode::kInsertOnly; }
};

// Such files and directories are no part of a table.
inline bool IsHiddenName(std::string_view name) { return name.starts_with('.') || name.starts_with('_'); }

// It may be used only if `options` has no error afterwards.
std::shared_ptr<const FileTable> ReadFileTable(const TableSpec& table, TableOptions& options);

}  // namespace weir
