// The layout in RocksDB, with big-endian numbers in keys:
//
//   key of a value      table (1), key group (2), key
//   key of a map item   table (1), key group (2), size of the map's key (4), the map's key, the item's key
//   key of a timer      table (1), time (8, sign flipped), key group (2), key
//   value               0, bytes     or     1, expiry in wall-clock milliseconds (8), bytes
#include "worker/state/snapshot/version_1.h"

#include <rocksdb/db.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "common/base/cancel.h"
#include "common/base/strings.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/snapshot/table_filler.h"

namespace weir {
namespace {

// Errors come back as statuses.
class NoLog final : public rocksdb::Logger {
 public:
  NoLog() : Logger(rocksdb::InfoLogLevel::FATAL_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return OkStatus();
  if (status.IsCorruption()) return DataLoss("the state that release 0.1 stored is damaged: {}", status.ToString());
  return Unavailable("cannot read the state that release 0.1 stored: {}", status.ToString());
}

std::optional<StateEntry> ParseEntry(TableKind kind, std::string_view key, std::string_view value) {
  StateEntry entry;
  ByteReader key_parts(key.substr(1));
  if (kind == TableKind::kTimers) entry.time = FromOrdered(key_parts.Fixed<uint64_t>());
  entry.group = be16toh(key_parts.Fixed<uint16_t>());
  entry.key =
      key_parts.Bytes(kind == TableKind::kMaps ? be32toh(key_parts.Fixed<uint32_t>()) : key_parts.rest().size());
  entry.item_key = key_parts.rest();
  ByteReader value_parts(value);
  if (value_parts.Fixed<char>() != 0) entry.value.expires_at = value_parts.Fixed<Millis>();
  entry.value.bytes = value_parts.rest();
  return key_parts.ok() && value_parts.ok() ? std::optional(entry) : std::nullopt;
}

Status ImportTable(rocksdb::Iterator& stored, const v1::StateTable& table, KeyGroupRange groups, DiskStore& disk) {
  const std::string prefix(1, static_cast<char>(table.id()));
  TableFiller filler(disk, table.id());
  for (stored.Seek(prefix); stored.Valid() && stored.key().starts_with(prefix); stored.Next()) {
    WEIR_RETURN_IF_ERROR(CheckCancelled());
    const std::optional<StateEntry> entry =
        ParseEntry(KindOfTable(table.id()), stored.key().ToStringView(), stored.value().ToStringView());
    if (!entry) return DataLoss("state '{}' has an entry that is cut short", table.name());
    if (groups.Contains(entry->group)) filler.Put(*entry);
  }
  WEIR_RETURN_IF_ERROR(FromRocks(stored.status()));
  return filler.Finish();
}

Status Import(const v1::SubtaskState& state, KeyGroupRange groups, const StateFiles& files,
              const std::string& directory, DiskStore& disk) {
  for (const v1::StateFile& file : state.files()) {
    const std::string& name = file.local_name();
    if (name.empty() || name[0] == '.' || name.find('/') != std::string::npos)
      return DataLoss("the checkpoint names a state file {}", Quoted(name));
    WEIR_RETURN_IF_ERROR(files.Download(file, fmt::format("{}/{}", directory, name)));
    if (name.starts_with("MANIFEST")) std::ofstream(directory + "/CURRENT") << name << '\n';
  }
  rocksdb::Options options;
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.info_log = std::make_shared<NoLog>();
  options.max_open_files = 256;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  rocksdb::DB* opened = nullptr;
  WEIR_RETURN_IF_ERROR(FromRocks(rocksdb::DB::OpenForReadOnly(options, directory, &opened)));
  const std::unique_ptr<rocksdb::DB> database(opened);
  rocksdb::ReadOptions reading;
  reading.total_order_seek = true;
  reading.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> stored(database->NewIterator(reading));
  for (const v1::StateTable& table : state.tables()) WEIR_RETURN_IF_ERROR(ImportTable(*stored, table, groups, disk));
  return OkStatus();
}

}  // namespace

bool IsInRocksDb(const v1::SubtaskState& state) {
  return !state.files().empty() &&
         std::ranges::all_of(state.tables(), [](const v1::StateTable& table) { return table.segments().empty(); });
}

Status ImportFromRocksDb(const v1::SubtaskState& state, KeyGroupRange groups, const StateFiles& files,
                         const std::string& scratch_dir, DiskStore& disk) {
  Status imported = Import(state, groups, files, scratch_dir, disk);
  std::error_code ignored;
  std::filesystem::remove_all(scratch_dir, ignored);
  return imported;
}

}  // namespace weir
