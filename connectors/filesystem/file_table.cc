#include "connectors/filesystem/file_table.h"

#include "common/base/strings.h"
#include "common/storage/local_file_system.h"

namespace weir {
namespace {

std::optional<WatchPolicy> ReadWatchPolicy(const TableSpec& table, bool is_changelog, TableOptions& options) {
  const std::string interval_key = "source.monitor-interval";
  const std::string meaning_key = "source.on-change";
  const std::optional<Millis> interval = options.Duration(interval_key);
  const bool is_set = options.Has(meaning_key);
  const std::string_view meaning = options.Choice(meaning_key);
  if (!interval) {
    if (is_set) options.Reject(meaning_key, "needs a 'source.monitor-interval', such as '10 s'");
    return std::nullopt;
  }
  constexpr Millis kYear = Millis{365} * 86'400'000;
  if (*interval < 1 || *interval > kYear) options.Reject(interval_key, "must be from 1 ms to 365 d");
  if (meaning == "append") return WatchPolicy{*interval, OnChange::kAppend};
  if (is_set ? meaning == "ignore" : table.primary_key.empty() || is_changelog)
    return WatchPolicy{*interval, OnChange::kIgnore};
  if (is_changelog) options.Reject(meaning_key, "does not suit a change log; use 'append' or 'ignore'");
  return WatchPolicy{*interval, meaning == "reread" ? OnChange::kReread : OnChange::kDiff};
}

// Rows that are put aside inside the table would be read as its own.
void RefuseInside(const std::string& path, const std::string& key, TableOptions& options) {
  const std::optional<std::string> aside = options.Text(key);
  if (!aside) return;
  if (aside->empty()) options.Reject(key, "must name a directory");
  const std::string inside = std::string(LocalPath(*aside).value_or(*aside)) + "/";
  const std::string table = std::string(LocalPath(path).value_or(path)) + "/";
  if (inside.starts_with(table) && !IsHiddenName(inside.substr(table.size()))) {
    options.Reject(key, "must be outside the table's 'path', or begin there with '_'");
  }
}

RollingPolicy ReadRollingPolicy(TableOptions& options) {
  return {.file_bytes = static_cast<size_t>(options.ByteSize("sink.rolling-policy.file-size").value()),
          .age = options.Duration("sink.rolling-policy.rollover-interval"),
          .inactivity = options.Duration("sink.rolling-policy.inactivity-interval").value()};
}

std::string ReadSuccessFile(TableOptions& options) {
  const std::string name_key = "sink.partition-commit.success-file.name";
  std::string name = options.Text(name_key).value();
  if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos) {
    options.Reject(name_key, "must be the name of a file, without a directory");
  }
  const std::string kinds = options.Text("sink.partition-commit.policy.kind").value_or("");
  if (kinds.empty()) return "";
  for (const std::string_view kind : SplitText(kinds, ',')) {
    if (EqualsIgnoreCase(TrimSpace(kind), "success-file")) continue;
    options.Fail(
        Unsupported("the 'sink.partition-commit.policy.kind' {} is not supported; use 'success-file'", Quoted(kind)));
  }
  return name;
}

PartitionCommitPolicy ReadCommitPolicy(const TableSpec& table, TableOptions& options) {
  PartitionCommitPolicy policy = {
      .success_file = ReadSuccessFile(options),
      .by_partition_time = options.Choice("sink.partition-commit.trigger") == "partition-time",
      .delay = options.Duration("sink.partition-commit.delay").value(),
      .time_pattern = options.Text("partition.time-extractor.timestamp-pattern")
                          .value_or(table.partition_keys.empty() ? "" : "$" + table.partition_keys.front()),
      .read_time = ReadTimePatternOption("partition.time-extractor.timestamp-formatter", options)};
  if (!policy.read_time) policy.read_time = ReadYearFirstTime;
  const std::string zone_key = "sink.partition-commit.watermark-time-zone";
  const StatusOr<TimeZone> zone = TimeZone::Load(options.Text(zone_key).value());
  if (!zone.ok()) options.Reject(zone_key, "names no known time zone");
  policy.watermark_zone = zone.value_or(TimeZone());
  return policy;
}

}  // namespace

std::shared_ptr<const FileTable> ReadFileTable(const TableSpec& table, TableOptions& options) {
  std::string path = options.Required("path");
  while (path.size() > 1 && path.ends_with('/') && !path.ends_with(":///")) path.pop_back();
  const StatusOr<FileSystem*> files = FileSystem::For(path);
  options.Fail(files.status());
  Partitioning partitioning(table, options);
  std::shared_ptr<const Format> format = MakeFormat(partitioning.stored_type(), options);
  const std::optional<WatchPolicy> watch = ReadWatchPolicy(table, format && format->is_changelog(), options);
  for (const char* key : {kDeadLetterPath, kLateRowsPath}) RefuseInside(path, key, options);
  return std::make_shared<FileTable>(FileTable{.path = std::move(path),
                                               .files = files.value_or(nullptr),
                                               .partitioning = std::move(partitioning),
                                               .format = std::move(format),
                                               .primary_key = table.primary_key,
                                               .path_filter = NameFilter("source.path.regex-pattern", options),
                                               .watch = watch,
                                               .keeps_dead_letters = options.Has(kDeadLetterPath),
                                               .rolling = ReadRollingPolicy(options),
                                               .commit = ReadCommitPolicy(table, options)});
}

}  // namespace weir
