#include "worker/state/disk/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/compaction_filter.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/snapshot.h>
#include <rocksdb/sst_file_writer.h>
#include <rocksdb/table.h>
#include <rocksdb/write_buffer_manager.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <numeric>

#include "common/base/cancel.h"
#include "common/base/log.h"
#include "worker/state/disk/unsynced_env.h"

namespace weir {
namespace {

// Below this, a run goes through the memtable, as a file of its own would cost more.
constexpr size_t kLeastEntriesToIngest = 2048;
constexpr size_t kFirstCacheBytes = size_t{32} << 20;
constexpr uint64_t kTargetFileSize = uint64_t{64} << 20;

class MapPrefix final : public rocksdb::SliceTransform {
 public:
  const char* Name() const override { return "weir.MapPrefix"; }
  bool InDomain(const rocksdb::Slice& slice) const override {
    const std::string_view key = slice.ToStringView();
    return key.size() >= kMapKeyStart && TableOf(key) >= kFirstMapTable && TableOf(key) < kFirstTimerTable &&
           key.size() >= MapPrefixSize(key);
  }
  rocksdb::Slice Transform(const rocksdb::Slice& key) const override {
    return {key.data(), MapPrefixSize(key.ToStringView())};
  }
};

class ExpiryFilter final : public rocksdb::CompactionFilter {
 public:
  explicit ExpiryFilter(const std::atomic<bool>* active) : active_(active) {}

  const char* Name() const override { return "weir.Expiry"; }
  bool Filter(int /*level*/, const rocksdb::Slice& /*key*/, const rocksdb::Slice& value, std::string* /*new_value*/,
              bool* /*value_changed*/) const override {
    const Millis expires_at = StoredValue::Parse(value.ToStringView()).expires_at;
    return expires_at != kMaxTime && active_ != nullptr && *active_ && expires_at <= WallMillis();
  }

 private:
  const std::atomic<bool>* active_;
};

// Errors come back as statuses, so RocksDB's own log would only fill the disk.
class NoLog final : public rocksdb::Logger {
 public:
  NoLog() : Logger(rocksdb::InfoLogLevel::FATAL_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// Serves all instances of the process. Their indexes, filters and write buffers are charged to it too.
const std::shared_ptr<rocksdb::Cache>& SharedCache() {
  static const auto* const cache = new std::shared_ptr<rocksdb::Cache>(rocksdb::NewLRUCache(kFirstCacheBytes));
  return *cache;
}

const rocksdb::Options& DatabaseOptions() {
  // Never destroyed, as RocksDB's threads outlive main.
  static const rocksdb::Options* const options = [] {
    rocksdb::BlockBasedTableOptions table;
    table.block_cache = SharedCache();
    table.cache_usage_options.options_overrides[rocksdb::CacheEntryRole::kBlockBasedTableReader].charged =
        rocksdb::CacheEntryRoleOptions::Decision::kEnabled;
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    auto* made = new rocksdb::Options;
    made->table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
    made->env = &UnsyncedEnv();
    made->create_if_missing = true;
    made->info_log = std::make_shared<NoLog>();
    made->prefix_extractor = std::make_shared<MapPrefix>();
    made->compression = rocksdb::kLZ4Compression;
    // Merges new files among themselves and rarely rewrites old ones, which checkpoints would upload again.
    made->compaction_style = rocksdb::kCompactionStyleUniversal;
    made->compaction_options_universal.max_size_amplification_percent = 100;
    made->level0_file_num_compaction_trigger = 8;
    made->target_file_size_base = kTargetFileSize;
    made->write_buffer_size = size_t{8} << 20;
    made->write_buffer_manager = std::make_shared<rocksdb::WriteBufferManager>(kFirstCacheBytes / 2, SharedCache());
    made->max_manifest_file_size = size_t{64} << 10;
    made->max_file_opening_threads = 1;
    made->allow_fallocate = false;
    made->avoid_flush_during_shutdown = true;
    made->stats_dump_period_sec = 0;
    made->stats_persist_period_sec = 0;
    return made;
  }();
  return *options;
}

Status FromRocks(const rocksdb::Status& status, const std::string& directory) {
  if (status.ok()) return OkStatus();
  // Even damage is not permanent: a restart takes the files from the checkpoint again.
  return Unavailable("RocksDB in '{}': {}", directory, status.ToString());
}

class RocksCursor final : public Database::Cursor {
 public:
  RocksCursor(rocksdb::Iterator* iterator, const std::string& directory) : iterator_(iterator), directory_(directory) {}

  void Seek(std::string_view key) override { iterator_->Seek(key); }
  void Next() override { iterator_->Next(); }
  std::string_view key() const override { return iterator_->Valid() ? iterator_->key().ToStringView() : ""; }
  std::string_view value() const override { return iterator_->value().ToStringView(); }
  Status status() const override { return FromRocks(iterator_->status(), directory_); }

 private:
  std::unique_ptr<rocksdb::Iterator> iterator_;
  const std::string& directory_;
};

// In the order of their keys, changes lie all over memory. A key is fetched first, as it leads to the value.
void PrefetchNext(std::span<const Run::Change> changes) {
  constexpr size_t kAhead = 4;
  constexpr size_t kLine = 64;
  constexpr size_t kMostBytes = 8 * kLine;
  if (changes.size() <= 2 * kAhead) return;
  __builtin_prefetch(changes[2 * kAhead].key().data());
  __builtin_prefetch(changes[2 * kAhead].key().data() + kLine - 1);
  if (changes[kAhead].is_deletion()) return;
  const std::string_view value = changes[kAhead].value().bytes;
  for (size_t at = 0; at < std::min(value.size() + kLine - 1, kMostBytes); at += kLine)
    __builtin_prefetch(value.data() + at);
}

rocksdb::WriteOptions WithoutLog() {
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  return options;
}

// Writes ascending entries into files, and ingests those.
class Ingestion {
 public:
  Ingestion(rocksdb::DB& db, const std::string& directory)
      : db_(db), directory_(directory), writer_(rocksdb::EnvOptions(), DatabaseOptions(), nullptr, false) {}

  // An empty value is a deletion.
  rocksdb::Status Add(std::string_view key, std::string_view value) {
    if (!open_) {
      paths_.push_back(fmt::format("{}/incoming-{}", directory_, paths_.size()));
      if (rocksdb::Status opened = writer_.Open(paths_.back()); !opened.ok()) return opened;
      open_ = true;
    }
    const rocksdb::Status added = value.empty() ? writer_.Delete(key) : writer_.Put(key, value);
    return added.ok() && writer_.FileSize() >= kTargetFileSize ? CloseFile() : added;
  }

  rocksdb::Status Finish() {
    if (rocksdb::Status closed = CloseFile(); !closed.ok() || paths_.empty()) return closed;
    rocksdb::IngestExternalFileOptions options;
    options.move_files = true;
    options.write_global_seqno = false;
    if (IsUntouched()) return db_.IngestExternalFile(paths_, options);
    // RocksDB before 9.0 can rank an ingested file below older entries: those in the memtable, and under universal
    // compaction those of a level whose sequence number it takes. A snapshot forces a new number, and level 0.
    if (rocksdb::Status flushed = FlushPastSequenceZero(); !flushed.ok()) return flushed;
    const rocksdb::ManagedSnapshot snapshot(&db_);
    return db_.IngestExternalFile(paths_, options);
  }

 private:
  bool IsUntouched() {
    uint64_t bytes = 0;
    return db_.GetLatestSequenceNumber() == 0 &&
           db_.GetIntProperty(rocksdb::DB::Properties::kLiveSstFilesSize, &bytes) && bytes == 0;
  }

  // Before 9.10, a compaction drops live keys while there is a snapshot of sequence number 0.
  rocksdb::Status FlushPastSequenceZero() {
    if (db_.GetLatestSequenceNumber() == 0) {
      constexpr std::string_view kKeyOfNoTable = "\xFF";
      if (rocksdb::Status written = db_.Delete(WithoutLog(), kKeyOfNoTable); !written.ok()) return written;
    }
    return db_.Flush({});
  }

  rocksdb::Status CloseFile() { return std::exchange(open_, false) ? writer_.Finish() : rocksdb::Status::OK(); }

  rocksdb::DB& db_;
  const std::string& directory_;
  rocksdb::SstFileWriter writer_;
  std::vector<std::string> paths_;
  bool open_ = false;
};

class RocksDatabase final : public Database {
 public:
  RocksDatabase(std::unique_ptr<ExpiryFilter> filter, rocksdb::DB* db, std::string directory)
      : filter_(std::move(filter)), db_(db), directory_(std::move(directory)) {}
  ~RocksDatabase() override {
    closing_ = true;
    if (purge_.valid()) purge_.wait();
  }

  Size Measure() override {
    Size size;
    db_->GetIntProperty(rocksdb::DB::Properties::kEstimateNumKeys, &size.entries);
    db_->GetIntProperty(rocksdb::DB::Properties::kLiveSstFilesSize, &size.bytes);
    return size;
  }

  Status Write(Run& run) override {
    const std::span<const Run::Change> changes = run.Sorted();
    return changes.size() >= kLeastEntriesToIngest ? Ingest(changes) : WriteToMemtable(changes);
  }

  Status Import(Database& other, KeyGroupRange groups) override {
    Ingestion ingestion(*db_, directory_);
    const std::unique_ptr<Cursor> cursor = other.NewCursor(false);
    cursor->Seek("");
    for (std::string_view key = cursor->key(); !key.empty(); key = cursor->key()) {
      WEIR_RETURN_IF_ERROR(CheckCancelled());
      if (groups.Contains(GroupOf(key))) {
        WEIR_RETURN_IF_ERROR(Check(ingestion.Add(key, cursor->value())));
        cursor->Next();
      } else if (TableOf(key) >= kFirstTimerTable) {
        // Timers are in order of time, so the groups of others cannot be skipped.
        cursor->Next();
      } else if (GroupOf(key) < groups.first) {
        cursor->Seek(KeyPrefix(TableOf(key), groups.first).view());
      } else {
        cursor->Seek(KeyPrefix(TableOf(key) + 1).view());
      }
    }
    WEIR_RETURN_IF_ERROR(cursor->status());
    return Check(ingestion.Finish());
  }

  Status DropTable(uint8_t table) override {
    return Check(db_->DeleteRange(WithoutLog(), db_->DefaultColumnFamily(), KeyPrefix(table).view(),
                                  KeyPrefix(table + 1).view()));
  }

  void PurgeExpired() override {
    if (purge_.valid() && purge_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    purge_ = std::async(std::launch::async, [this] {
      rocksdb::CompactRangeOptions options;
      options.exclusive_manual_compaction = false;
      options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForce;
      options.canceled = &closing_;
      const Status purged = Check(db_->CompactRange(options, nullptr, nullptr));
      if (!purged.ok() && !closing_) LogWarning("cannot drop expired state: {}", Message(purged));
    });
  }

  Status WithLiveFiles(const std::function<Status(std::span<const LiveFile>)>& use) override {
    WEIR_RETURN_IF_ERROR(Check(db_->DisableFileDeletions()));
    const StatusOr<std::vector<LiveFile>> files = ListLiveFiles();
    Status status = files.ok() ? use(*files) : files.status();
    status.Update(Check(db_->EnableFileDeletions(false)));
    return status;
  }

  Status Get(std::span<const std::string_view> keys,
             const std::function<void(size_t, std::string_view)>& found) override {
    // Each key is asked for once, as MultiGet before 9.0 can give a wrong answer for one that is repeated.
    std::vector<size_t> order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](size_t i) { return keys[i]; });
    std::vector<rocksdb::Slice> distinct;
    for (const size_t i : order) {
      if (distinct.empty() || distinct.back() != keys[i]) distinct.emplace_back(keys[i]);
    }
    std::vector<rocksdb::PinnableSlice> values(distinct.size());
    std::vector<rocksdb::Status> statuses(distinct.size());
    db_->MultiGet(rocksdb::ReadOptions(), db_->DefaultColumnFamily(), distinct.size(), distinct.data(), values.data(),
                  statuses.data(), /*sorted_input=*/true);
    size_t place = 0;
    for (const size_t i : order) {
      if (distinct[place] != keys[i]) ++place;
      if (statuses[place].IsNotFound()) continue;
      WEIR_RETURN_IF_ERROR(Check(statuses[place]));
      found(i, values[place].ToStringView());
    }
    return OkStatus();
  }

  std::unique_ptr<Cursor> NewCursor(bool within_maps) override {
    rocksdb::ReadOptions options;
    options.total_order_seek = !within_maps;
    options.prefix_same_as_start = within_maps;
    options.fill_cache = within_maps;
    return std::make_unique<RocksCursor>(db_->NewIterator(options), directory_);
  }

 private:
  Status Check(const rocksdb::Status& status) const { return FromRocks(status, directory_); }

  Status WriteToMemtable(std::span<const Run::Change> changes) {
    rocksdb::WriteBatch batch;
    Buffer value;
    for (const Run::Change& change : changes) {
      if (change.is_deletion()) {
        WEIR_RETURN_IF_ERROR(Check(batch.Delete(change.key())));
      } else {
        change.value().Format(value);
        WEIR_RETURN_IF_ERROR(Check(batch.Put(change.key(), value.view())));
      }
    }
    return Check(db_->Write(WithoutLog(), &batch));
  }

  Status Ingest(std::span<const Run::Change> changes) {
    Ingestion ingestion(*db_, directory_);
    Buffer value;
    for (size_t i = 0; i < changes.size(); ++i) {
      WEIR_RETURN_IF_ERROR(CheckCancelled());
      PrefetchNext(changes.subspan(i));
      value.Clear();
      if (!changes[i].is_deletion()) changes[i].value().Format(value);
      WEIR_RETURN_IF_ERROR(Check(ingestion.Add(changes[i].key(), value.view())));
    }
    return Check(ingestion.Finish());
  }

  StatusOr<std::vector<LiveFile>> ListLiveFiles() {
    std::vector<rocksdb::LiveFileStorageInfo> infos;
    WEIR_RETURN_IF_ERROR(Check(db_->GetLiveFilesStorageInfo({}, &infos)));
    std::vector<LiveFile> files;
    for (const rocksdb::LiveFileStorageInfo& info : infos) {
      const bool needed = info.file_type == rocksdb::kTableFile || info.file_type == rocksdb::kDescriptorFile;
      if (needed) files.push_back({info.relative_filename, info.size});
    }
    return files;
  }

  std::unique_ptr<ExpiryFilter> filter_;
  std::unique_ptr<rocksdb::DB> db_;
  const std::string directory_;
  std::atomic<bool> closing_ = false;
  std::future<void> purge_;
};

}  // namespace

void Database::LimitMemory(int64_t bytes) {
  SharedCache()->SetCapacity(bytes);
  DatabaseOptions().write_buffer_manager->SetBufferSize(bytes / 2);
}

StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& directory, std::span<const LiveFile> files,
                                                   const std::atomic<bool>* expires) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) return SystemError(error.value(), "make the directory", directory);
  rocksdb::Options options = DatabaseOptions();
  options.create_if_missing = files.empty();
  auto filter = std::make_unique<ExpiryFilter>(expires);
  options.compaction_filter = filter.get();
  for (const LiveFile& file : files) {
    if (!file.is_immutable()) std::ofstream(directory + "/CURRENT") << file.name << '\n';
  }
  rocksdb::DB* db = nullptr;
  WEIR_RETURN_IF_ERROR(FromRocks(rocksdb::DB::Open(options, directory, &db), directory));
  return std::make_unique<RocksDatabase>(std::move(filter), db, directory);
}

}  // namespace weir
