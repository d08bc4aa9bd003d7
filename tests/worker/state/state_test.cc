// The state structures against a model, through spills, checkpoints and restores at other parallelisms.
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/worker/state/state_rig.h"

namespace weir {
namespace {

struct StateModel {
  std::map<std::string, std::string> values;
  std::map<std::string, std::map<std::string, std::string>> maps;
  std::set<std::pair<Millis, std::string>> timers;
};

void ChangeOneKey(std::mt19937_64& random, StateRig& rig, StateModel& model) {
  const std::string key = std::to_string(random() % 30);
  const std::string item = std::to_string(random() % 5);
  const std::string value(1 + (random() % 600), static_cast<char>(random()));
  const auto time = static_cast<Millis>(random() % 40) - 20;
  const Keys keys = KeyOf(key);
  StateRig::Subtask& owner = rig.Owner(keys);
  const bool appends = random() % 3 == 0;
  std::vector<ValueState::Handle> handles;
  std::vector<StateMap*> maps;
  ASSERT_OK(owner.values->Find(keys, appends ? Access::kAppend : Access::kWrite, handles));
  ASSERT_OK(owner.maps->Find(keys, appends ? Access::kAppend : Access::kWrite, maps));
  if (!appends) {
    ASSERT_EQ(handles[0].value(), model.values[key]);
    std::map<std::string, std::string> items;
    for (const MapItem* found : *maps[0]) items.emplace(found->key(), found->value());
    ASSERT_EQ(items, model.maps[key]);
  }
  if (appends || random() % 2 == 0) {
    owner.values->Put(handles[0], model.values[key] = value);
    owner.maps->Put(*maps[0], item, model.maps[key][item] = value);
    owner.timers->Add(time, keys.group(0), key);
    model.timers.emplace(time, key);
  } else {
    owner.values->Erase(handles[0]);
    model.values.erase(key);
    if (model.maps[key].erase(item) > 0) owner.maps->Erase(*maps[0], maps[0]->Find(item));
    owner.timers->Remove(time, keys.group(0), key);
    model.timers.erase({time, key});
  }
  ASSERT_OK(owner.backend->Maintain());
}

void FireTimers(Millis now, StateRig& rig, StateModel& model) {
  for (StateRig::Subtask& subtask : rig.subtasks()) {
    Keys keys(kKeyGroups);
    std::vector<Millis> times;
    do {
      ASSERT_OK(subtask.timers->TakeDue(now, 4, keys, times));
      ASSERT_TRUE(std::ranges::is_sorted(times));
      for (size_t i = 0; i < times.size(); ++i) ASSERT_EQ(model.timers.erase({times[i], std::string(keys[i])}), 1U);
    } while (!times.empty());
  }
  ASSERT_TRUE(model.timers.empty() || model.timers.begin()->first > now);
}

TEST(State, AgreesWithAModel) {
  for (int seed = 0; seed < 9; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    StateRig rig(std::array<int64_t, 3>{0, 40'000, 1 << 30}[seed % 3]);
    rig.Restart(2);
    StateModel model;
    StateModel saved;
    for (int step = 0; step < 400 && !HasFatalFailure(); ++step) {
      const uint64_t action = random() % 100;
      if (action < 4) {
        rig.Checkpoint();
        saved = model;
      } else if (action < 6) {
        rig.Restart(1 + (random() % 3));
        model = saved;
      } else if (action < 10) {
        FireTimers(static_cast<Millis>(random() % 40) - 25, rig, model);
      } else {
        ChangeOneKey(random, rig, model);
      }
    }
  }
}

TEST(State, ACheckpointHoldsNoChangeThatCameWhileItWasWritten) {
  std::mt19937_64 random(1);
  StateRig rig(1 << 30);
  rig.Restart(1);
  StateModel model;
  const auto change_many = [&] {
    for (int i = 0; i < 200 && !HasFatalFailure(); ++i) ChangeOneKey(random, rig, model);
  };
  for (int round = 0; round < 6; ++round) {
    change_many();
    const StateModel saved = model;
    rig.Checkpoint(change_many);
    if (round % 2 == 0) continue;
    rig.Restart(1);
    model = saved;
  }
  change_many();
}

TEST(State, ValuesThatCheckpointsHaveReadAreFreed) {
  StateRig rig(1 << 30);
  rig.Restart(1);
  StateRig::Subtask& subtask = rig.subtasks()[0];
  const std::string value(100'000, 'x');
  const auto overwrite = [&] {
    std::vector<ValueState::Handle> handles;
    std::vector<StateMap*> maps;
    ASSERT_OK(subtask.values->Find(KeyOf("key"), Access::kWrite, handles));
    ASSERT_OK(subtask.maps->Find(KeyOf("key"), Access::kWrite, maps));
    subtask.values->Put(handles[0], value);
    subtask.maps->Put(*maps[0], "item", value);
    ASSERT_OK(subtask.backend->Maintain());
  };
  for (int i = 0; i < 20; ++i) {
    overwrite();
    rig.Checkpoint(overwrite);
  }
  EXPECT_LT(subtask.backend->size().memory_bytes, 10 * value.size());
}

constexpr Millis kHour = 3'600'000;

void PutInBoth(StateRig& rig, const std::string& key) {
  StateRig::Subtask& owner = rig.Owner(KeyOf(key));
  std::vector<ValueState::Handle> handles;
  std::vector<StateMap*> maps;
  ASSERT_OK(owner.values->Find(KeyOf(key), Access::kWrite, handles));
  ASSERT_OK(owner.maps->Find(KeyOf(key), Access::kWrite, maps));
  owner.values->Put(handles[0], "value");
  owner.maps->Put(*maps[0], "item", "value");
}

// Of the value, and then of the map's item.
std::vector<Millis> ExpiriesOf(StateRig& rig, const std::string& key) {
  std::vector<Millis> expiries;
  for (const char* table : {"v", "m"}) {
    EXPECT_OK(rig.Owner(KeyOf(key)).backend->Scan(table, [&](StoredTables::Entries entries) {
      for (const StateEntry& entry : entries) {
        if (entry.key == key) expiries.push_back(entry.value.expires_at);
      }
      return OkStatus();
    }));
  }
  return expiries;
}

void AwaitTime(Millis time) {
  while (WallMillis() <= time) std::this_thread::yield();
}

TEST(State, AChangedTtlAppliesToWhatIsStored) {
  StateRig rig(1 << 30);
  rig.Restart(1);
  PutInBoth(rig, "key");
  const auto change_ttl = [&](uint32_t parallelism, Millis ttl) {
    rig.Checkpoint();
    rig.Restart(parallelism, ttl);
    return ExpiriesOf(rig, "key");
  };
  const Millis before = WallMillis();
  const std::vector<Millis> set = change_ttl(2, kHour);
  ASSERT_EQ(set.size(), 2U);
  const Millis changed_at = set[0] - kHour;
  EXPECT_TRUE(before <= changed_at && changed_at <= WallMillis());
  EXPECT_EQ(set[1], set[0]);
  AwaitTime(changed_at);
  EXPECT_EQ(change_ttl(2, 5 * kHour), std::vector(2, changed_at + (5 * kHour)));
  EXPECT_EQ(change_ttl(3, 2 * kHour), std::vector(2, changed_at + (2 * kHour)));
  EXPECT_EQ(change_ttl(1, 0), std::vector(2, kMaxTime));
  AwaitTime(change_ttl(1, kHour).at(0) - kHour);
  EXPECT_TRUE(change_ttl(1, 1).empty());
}

TEST(State, ALongerTtlSavesWhatWasAliveAtTheCheckpointAndNothingElse) {
  constexpr Millis kTtl = 200;
  StateRig rig(1 << 30);
  rig.Restart(1, kTtl);
  PutInBoth(rig, "dead");
  rig.Checkpoint();
  AwaitTime(WallMillis() + kTtl);
  // On a busy machine, the checkpoint may come too late for it.
  Millis put_at = 0;
  for (Millis taken_at = kMaxTime; taken_at - put_at >= kTtl;) {
    put_at = WallMillis();
    PutInBoth(rig, "alive");
    rig.Checkpoint([&] { taken_at = WallMillis(); });
  }
  AwaitTime(WallMillis() + kTtl);
  rig.Restart(2, kHour);
  EXPECT_EQ(ExpiriesOf(rig, "alive").size(), 2U);
  EXPECT_TRUE(ExpiriesOf(rig, "dead").empty());
}

TEST(State, OneChangeToALargeMapUploadsLittle) {
  StateRig rig(1 << 30);
  rig.Restart(1);
  std::mt19937_64 random(1);
  std::vector<StateMap*> maps;
  MapState& table = *rig.subtasks()[0].maps;
  ASSERT_OK(table.Find(KeyOf("hot"), Access::kWrite, maps));
  for (int i = 0; i < 50'000; ++i) table.Put(*maps[0], std::to_string(i), std::to_string(random()));
  const uint64_t whole = rig.Checkpoint();
  table.Put(*maps[0], "7", "changed");
  EXPECT_LT(rig.Checkpoint() * 20, whole);
}

}  // namespace

}  // namespace weir
