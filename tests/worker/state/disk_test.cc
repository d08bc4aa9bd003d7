// A table's runs against a model, and its files byte by byte.
#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "tests/support/test_support.h"
#include "worker/state/disk/disk_cursor.h"
#include "worker/state/disk/disk_table.h"
#include "worker/state/disk/lookup.h"

namespace weir {
namespace {

using Entries = std::map<std::string, std::string>;

class TableOnDisk {
 public:
  explicit TableOnDisk(int64_t index_memory)
      : budget_(0, index_memory),
        config_{.budget = &budget_, .instance_dir = directory_ / "instance", .key_groups = {0, 4}},
        files_(config_),
        table_(TableKind::kMaps, files_, config_) {}

  DiskTable* operator->() { return &table_; }

  StatusOr<Entries> Read(const KeyRange& range) {
    const auto runs = table_.runs();
    DiskCursor cursor(TableKind::kMaps, range, *runs);
    Entries entries;
    while (const DiskEntry* entry = cursor.NextLive(0)) {
      const auto added = entries.emplace(entry->key, entry->value.bytes).first;
      EXPECT_TRUE(added == (range.descending ? entries.begin() : std::prev(entries.end())));
    }
    WEIR_RETURN_IF_ERROR(cursor.status());
    return entries;
  }

  StatusOr<Entries> Find(const std::vector<std::string>& keys) {
    Lookup lookup(keys.size());
    for (const std::string& key : keys) lookup.Add({key});
    Entries entries;
    WEIR_RETURN_IF_ERROR(lookup.FindEntries(*table_.runs(), [&](uint32_t i, const DiskEntry& entry) {
      if (entry.IsLive(0)) entries.emplace(keys[i], entry.value.bytes);
    }));
    return entries;
  }

 private:
  TempDir directory_;
  StateBudget budget_;
  StateConfig config_;
  StateFiles files_;
  DiskTable table_;
};

// One map is large, and its keys are much alike. Some hashes are the same.
std::string SomeMap(std::mt19937_64& random) {
  const uint32_t number = random() % 2 == 0 ? 0 : random() % 3000;
  const std::string key = std::to_string(number);
  return std::string(KeyPrefix::OfMap(number % 4, number / 8 * 2654435761U, key.size()).view()) + key;
}

std::string SomeKey(std::mt19937_64& random) {
  std::string key = SomeMap(random);
  if (key.size() > kTagSize + 2) return key + std::string(random() % 3, '\0');
  return key + std::string(random() % 3 * 10, '\xFF') + std::to_string(random() % 5000);
}

void WriteRun(std::mt19937_64& random, TableOnDisk& table, Entries& model) {
  ChangeSet changes(ChangeSet::Values::kCopied);
  std::set<std::string> keys;
  for (uint64_t count = 1 + (random() % (random() % 4 == 0 ? 8000 : 100)); count > 0; --count)
    keys.insert(SomeKey(random));
  for (const std::string& key : keys) {
    const bool was_there = model.erase(key) > 0;
    const bool deletes = was_there && random() % 2 == 0;
    if (deletes) changes.Delete({key});
    if (deletes && random() % 2 == 0) continue;
    const std::string& value = model[key] =
        std::string(random() % (random() % 500 == 0 ? 20'000 : 200), static_cast<char>(random()));
    changes.Put({key}, {value}, /*hides=*/was_there && !deletes);
  }
  ASSERT_OK(table->Write(changes).status());
}

void ExpectSmallMaps(std::mt19937_64& random, TableOnDisk& table, const Entries& model) {
  std::set<std::string> distinct;
  for (int i = 0; i < 300; ++i) distinct.insert(SomeMap(random));
  const std::vector<std::string> maps(distinct.begin(), distinct.end());
  Lookup lookup(maps.size());
  for (const std::string& map : maps) lookup.Add({map});
  std::map<std::string, std::optional<std::string>> newest;
  const auto note = [&](uint32_t /*map*/, const DiskEntry& entry) {
    newest.emplace(entry.key, entry.is_deletion ? std::nullopt : std::optional<std::string>(entry.value.bytes));
  };
  std::vector<uint8_t> passed_over;
  ASSERT_OK(lookup.FindSmallMaps(*table->runs(), 1 << 30, note, passed_over));
  EXPECT_LT(std::ranges::count(passed_over, 1), 20);
  std::erase_if(newest, [](const auto& entry) { return !entry.second; });
  decltype(newest) wanted;
  for (size_t i = 0; i < maps.size(); ++i) {
    for (auto item = model.lower_bound(maps[i]); item != model.end() && item->first.starts_with(maps[i]); ++item) {
      if (passed_over[i] == 0) wanted.insert(*item);
    }
  }
  ASSERT_TRUE(newest == wanted);
}

TEST(DiskTable, AgreesWithAModelInTheMiddleOfMerges) {
  for (int seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    TableOnDisk table(seed % 2 == 0 ? 1 << 30 : 0);
    Entries model;
    for (int round = 0; round < 50 && !HasFatalFailure(); ++round) {
      WriteRun(random, table, model);
      for (int step = 0; step < 2 && table->PlanMerge(); ++step)
        ASSERT_OK(table->MergeStep(random() % 600'000 + 1).status());

      const auto [from, until] = std::pair<std::string, std::string>(std::minmax(SomeKey(random), SomeKey(random)));
      ASSERT_TRUE(Must(table.Read({from, until, round % 2 == 0})) ==
                  Entries(model.lower_bound(from), model.lower_bound(until)));
      std::vector<std::string> keys;
      Entries wanted;
      for (int i = 0; i < 400; ++i) {
        if (const auto held = model.find(keys.emplace_back(SomeKey(random))); held != model.end()) wanted.insert(*held);
      }
      ASSERT_TRUE(Must(table.Find(keys)) == wanted);
      ExpectSmallMaps(random, table, model);
    }
    while (table->PlanMerge()) ASSERT_OK(table->MergeStep(1 << 20).status());
    EXPECT_LT(table->runs()->size(), 20U);
    EXPECT_TRUE(Must(table.Read({})) == model);
  }
}

const std::vector<std::string>& PinnedKeys() {
  static const auto* const keys = [] {
    auto* made = new std::vector<std::string>;
    for (uint32_t i = 0; i < 40; ++i) made->push_back(std::string(KeyPrefix::OfMap(i % 4, i << 24, 1).view()) + "k");
    return made;
  }();
  return *keys;
}

std::shared_ptr<StateFile> WritePinnedFile(TableOnDisk& table) {
  ChangeSet changes(ChangeSet::Values::kCopied);
  changes.Delete({PinnedKeys()[0]});
  for (size_t i = 1; i < PinnedKeys().size(); ++i)
    changes.Put({PinnedKeys()[i]}, {std::string(i * 2, 'v'), i % 2 == 0 ? kMaxTime : 77}, i % 3 == 0);
  EXPECT_OK(table->Write(changes).status());
  return table->runs()->front().segments[0].file->bytes();
}

TEST(DiskTable, TheFormatOfFilesIsPinned) {
  TableOnDisk table(1 << 30);
  EXPECT_EQ(WritePinnedFile(table)->checksum(), 10931451806827171946U);
}

TEST(DiskTable, NoDamagedByteIsServed) {
  TableOnDisk table(0);
  const std::shared_ptr<StateFile> file = WritePinnedFile(table);
  const Entries whole = Must(table.Read({}));
  std::fstream bytes(file->name(), std::ios::in | std::ios::out | std::ios::binary);
  const auto flip = [&](std::streamoff offset) {
    const auto byte = static_cast<char>(bytes.seekg(offset).get());
    ASSERT_TRUE(bytes.seekp(offset).put(static_cast<char>(byte ^ 0x41)).flush());
  };
  for (std::streamoff offset = 0; std::cmp_less(offset, file->size()); ++offset) {
    flip(offset);
    StateBudget budget(0);
    bool was_noticed = !TableFile::Open(file, budget).ok();
    for (const StatusOr<Entries>& read : {table.Read({}), table.Read({.descending = true}), table.Find(PinnedKeys())}) {
      ASSERT_TRUE(!read.ok() || *read == whole) << offset;
      was_noticed |= !read.ok();
    }
    ASSERT_TRUE(was_noticed) << offset;
    flip(offset);
  }
}

TEST(ChangeSet, SortsKeysThatAreMuchAlike) {
  for (int seed = 0; seed < 12; ++seed) {
    std::mt19937_64 random(seed);
    const auto unusual_byte = [&] { return static_cast<char>(seed < 6 ? 0xF0 : random()); };
    ChangeSet changes(seed % 2 == 0 ? ChangeSet::Values::kCopied : ChangeSet::Values::kBorrowed);
    // Empty for a deletion.
    Entries model;
    for (int i = 0; i < 3000; ++i) {
      std::string key(random() % 50, '\0');
      for (char& byte : key) byte = random() % (seed < 10 ? 40 : 2) == 0 ? unusual_byte() : '\0';
      std::string& value = model[key];
      if (!value.empty() || random() % 2 == 0) {
        changes.Delete({key});
        continue;
      }
      value.assign(1 + (random() % 100), static_cast<char>(i));
      changes.Put({key}, {value, value.size() % 2 == 0 ? kMaxTime : std::ssize(value)}, /*hides=*/false);
    }
    std::vector<Entries::value_type> sorted;
    ASSERT_OK(changes.ForEachInOrder([&](const DiskEntry& entry) {
      EXPECT_EQ(entry.value.expires_at, entry.value.bytes.size() % 2 == 0 ? kMaxTime : std::ssize(entry.value.bytes));
      sorted.emplace_back(entry.key, entry.value.bytes);
      return OkStatus();
    }));
    ASSERT_TRUE(std::ranges::equal(sorted, model)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace weir
