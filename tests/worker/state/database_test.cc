// The real RocksDB against a std::map, in every way that state uses it.
#include "worker/state/disk/database.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "tests/support/test_support.h"

namespace weir {
namespace {

constexpr KeyGroup kGroups = 4;
// A few keys that are written again and again, many that seldom are, and keys that move on, as those of timers do.
constexpr uint8_t kHotTable = 0;
constexpr uint8_t kWideTable = 1;
constexpr uint8_t kMovingTable = 2;

class ModelledDatabase {
 public:
  explicit ModelledDatabase(int seed) : random_(seed), database_(Must(Database::Open(NextDirectory()))) {}

  void Step() {
    ++round_;
    for (const uint8_t table : {kHotTable, kWideTable, kMovingTable}) {
      // The larger runs are ingested as files, and the smaller go through the memtable.
      const size_t size = std::array<size_t, 4>{0, 1 + (random_() % 8), 2100, 2400}[random_() % 4];
      if (size > 0) Write(table, size);
    }
    const uint64_t action = random_() % 40;
    if (action < 20) ASSERT_OK(database_->WithLiveFiles([](auto /*files*/) { return OkStatus(); }));
    if (action == 20) database_->PurgeExpired();
    if (action == 21) DropTable(random_() % 3);
    if (action == 22 || action == 23) database_ = Restored();
    if (action == 24) Rescale();
    CheckSomeKeys();
  }

  void CheckAll() {
    const std::unique_ptr<Database::Cursor> cursor = database_->NewCursor(false);
    cursor->Seek("");
    for (const auto& [key, value] : model_) {
      ASSERT_EQ(cursor->key(), key) << "round " << round_;
      ASSERT_EQ(StoredValue::Parse(cursor->value()).bytes, value) << "round " << round_;
      cursor->Next();
    }
    ASSERT_EQ(cursor->key(), "");
    ASSERT_OK(cursor->status());
  }

 private:
  std::string NextDirectory() { return directory_ / std::to_string(instances_++); }

  std::string RandomKey(uint8_t table) {
    const uint64_t number = table == kHotTable    ? random_() % 3000
                            : table == kWideTable ? random_() % 30'000
                                                  : (round_ * 2500) + (random_() % 3500);
    const KeyGroup group = table == kMovingTable ? 0 : number % kGroups;
    return fmt::format("{}{:09}", KeyPrefix(table, group).view(), number);
  }

  void Write(uint8_t table, size_t size) {
    std::map<std::string, std::string> changes;
    while (changes.size() < size) changes[RandomKey(table)] = random_() % 8 == 0 ? "" : std::to_string(round_);
    weir::Run run;
    for (const auto& [key, value] : changes) {
      if (value.empty()) {
        run.Delete({key});
        model_.erase(key);
      } else {
        run.Put({key}, {model_[key] = value});
      }
    }
    ASSERT_OK(database_->Write(run));
  }

  void DropTable(uint8_t table) {
    ASSERT_OK(database_->DropTable(table));
    std::erase_if(model_, [&](const auto& entry) { return TableOf(entry.first) == table; });
  }

  // Another instance, from a checkpoint of the one that was made last.
  std::unique_ptr<Database> Restored() {
    const std::filesystem::path from = directory_ / std::to_string(instances_ - 1);
    const std::filesystem::path to = NextDirectory();
    std::filesystem::create_directory(to);
    std::vector<Database::LiveFile> copies;
    EXPECT_OK(database_->WithLiveFiles([&](std::span<const Database::LiveFile> files) {
      for (const Database::LiveFile& file : files) {
        std::filesystem::copy_file(from / file.name, to / file.name);
        std::filesystem::resize_file(to / file.name, file.size);
        copies.push_back(file);
      }
      return OkStatus();
    }));
    return Must(Database::Open(to, copies));
  }

  void Rescale() {
    const std::unique_ptr<Database> old = Restored();
    database_ = Must(Database::Open(NextDirectory()));
    ASSERT_OK(database_->Import(*old, {0, 1}));
    ASSERT_OK(database_->Import(*old, {1, kGroups}));
  }

  // Some of the keys repeat.
  void CheckSomeKeys() {
    std::vector<std::string> keys(300);
    for (std::string& key : keys) key = RandomKey(random_() % 3);
    std::vector<std::string> found(keys.size());
    ASSERT_OK(database_->Get(std::vector<std::string_view>(keys.begin(), keys.end()),
                             [&](size_t i, std::string_view value) { found[i] = StoredValue::Parse(value).bytes; }));
    for (size_t i = 0; i < keys.size(); ++i)
      ASSERT_EQ(found[i], model_.contains(keys[i]) ? model_[keys[i]] : "") << "round " << round_;
  }

  std::mt19937_64 random_;
  TempDir directory_;
  int instances_ = 0;
  uint64_t round_ = 0;
  std::unique_ptr<Database> database_;
  std::map<std::string, std::string> model_;
};

TEST(Database, AgreesWithAMap) {
  for (int seed = 0; seed < 4 && !HasFatalFailure(); ++seed) {
    SCOPED_TRACE(seed);
    ModelledDatabase database(seed);
    for (int round = 1; round <= 80 && !HasFatalFailure(); ++round) {
      database.Step();
      if (round % 20 == 0) database.CheckAll();
    }
  }
}

}  // namespace
}  // namespace weir
