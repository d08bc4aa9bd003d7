// State far larger than its budget: maps that are read in parts, eviction, and what checkpoints upload.
#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "tests/worker/state/state_rig.h"
#include "worker/state/map_walk.h"

namespace weir {
namespace {

using Items = std::map<std::string, std::string>;

StateMap& FindMap(StateRig::Subtask& owner, const std::string& key, Access access) {
  std::vector<StateMap*> maps;
  EXPECT_OK(owner.maps->Find(KeyOf(key), access, maps));
  return *maps[0];
}

// Random operations on a few maps, of which one is large.
class MapTrial {
 public:
  MapTrial(int seed, int64_t memory) : random_(seed), rig_(memory) { rig_.Restart(1); }

  void Step() {
    const uint64_t action = Below(100);
    if (action < 3) {
      rig_.Checkpoint();
      saved_ = model_;
    } else if (action < 4) {
      rig_.Restart(1 + Below(3));
      model_ = saved_;
    } else if (action < 8) {
      Walk(std::to_string(Below(4)));
    } else {
      const std::string key = std::to_string(Below(2) * Below(4));
      StateRig::Subtask& owner = rig_.Owner(KeyOf(key));
      StateMap& map = FindMap(owner, key, Below(2) == 0 ? Access::kAppend : Access::kWrite);
      for (uint64_t count = 1 + Below(4); count > 0; --count) Use(*owner.maps, map, model_[key], key == "0" ? 300 : 6);
      ASSERT_OK(owner.backend->Maintain());
    }
  }

 private:
  uint64_t Below(uint64_t end) { return random_() % end; }
  std::string SomeKey() { return Below(100) == 0 ? "" : std::to_string(Below(4000)) + std::string(Below(2), '\0'); }
  std::string HeldKey(const Items& items) {
    const auto held = items.lower_bound(SomeKey());
    return held == items.end() || Below(4) == 0 ? SomeKey() : held->first;
  }

  static void ExpectAt(const StateMap& map, StateMap::Iterator got, const Items& items, Items::const_iterator wanted) {
    ASSERT_EQ(got == map.end(), wanted == items.end());
    if (got == map.end()) return;
    ASSERT_EQ((*got)->key(), wanted->first);
    ASSERT_EQ((*got)->value(), wanted->second);
  }

  void Use(MapState& table, StateMap& map, Items& items, uint64_t most) {
    switch (Below(6)) {
      case 0:
      case 1: return Put(table, map, items, Below(most));
      case 2:
        for (uint64_t count = Below(most / 2); count > 0; --count) {
          const std::string key = HeldKey(items);
          table.Erase(map, key);
          items.erase(key);
        }
        return;
      case 3: return Fetch(table, map, items);
      default: return Roam(table, map, items);
    }
  }

  void Put(MapState& table, StateMap& map, Items& items, uint64_t count) {
    for (; count > 0; --count) {
      const std::string key = SomeKey();
      const std::string value(Below(120), static_cast<char>(random_()));
      items.contains(key) || Below(2) == 0 ? table.Put(map, key, value) : table.Add(map, key, value);
      items[key] = value;
    }
  }

  void Fetch(MapState& table, StateMap& map, Items& items) {
    ByteRows keys;
    for (int i = 0; i < 20; ++i) keys.Add(std::string_view(HeldKey(items)));
    if (Below(2) == 0) ASSERT_OK(table.FetchItems(std::vector(keys.size(), &map), keys));
    for (size_t i = 0; i < keys.size(); ++i) ExpectAt(map, map.Find(keys[i]), items, items.find(std::string(keys[i])));
    ASSERT_EQ(map.empty(), items.empty());
    if (Below(40) != 0) return;
    table.Clear(map);
    items.clear();
  }

  void Roam(MapState& table, StateMap& map, Items& items) {
    const std::string key = HeldKey(items);
    const uint64_t start = Below(4);
    auto got = start == 0   ? map.begin()
               : start == 1 ? map.end()
               : start == 2 ? map.LowerBound(key)
                            : map.UpperBound(key);
    auto wanted = start == 0   ? items.begin()
                  : start == 1 ? items.end()
                  : start == 2 ? items.lower_bound(key)
                               : items.upper_bound(key);
    const uint64_t forward_odds = Below(11);
    for (uint64_t steps = Below(200); steps > 0 && !testing::Test::HasFatalFailure(); --steps) {
      ExpectAt(map, got, items, wanted);
      if (Below(30) == 0) map.LowerBound(SomeKey());  // Changes the tree under the iterator.
      if (wanted != items.end() && Below(10) == 0) {
        got = table.Erase(map, got);
        wanted = items.erase(wanted);
      } else if (wanted != items.end() && Below(10) < forward_odds) {
        ++got;
        ++wanted;
      } else if (wanted != items.begin()) {
        --got;
        --wanted;
      }
    }
  }

  void Walk(const std::string& key) {
    StateRig::Subtask& owner = rig_.Owner(KeyOf(key));
    Items& items = model_[key];
    const std::string from = Below(2) == 0 ? "" : SomeKey();
    const std::string until = std::max(from, Below(2) == 0 ? "z" : SomeKey());
    const MapWalk walk = {KeyOf(key).group(0), key, from, until, /*erases=*/Below(5) == 0};
    std::vector<Items::value_type> seen;
    ASSERT_OK(WalkMap(*owner.backend, *owner.maps, walk, [&](StateMap& /*map*/, MapItems some) {
      for (const MapItem* item : some) seen.emplace_back(item->key(), item->value());
      return true;
    }));
    ASSERT_TRUE(std::equal(seen.begin(), seen.end(), items.lower_bound(from), items.lower_bound(until)));
    if (walk.erases) items.erase(items.lower_bound(from), items.lower_bound(until));
  }

  std::mt19937_64 random_;
  StateRig rig_;
  std::map<std::string, Items> model_;
  std::map<std::string, Items> saved_;
};

TEST(LargeState, MapsThatAreReadInPartsAgreeWithAModel) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    MapTrial trial(seed, std::array<int64_t, 4>{0, 30'000, 100'000, 300'000}[seed % 4]);
    for (int step = 0; step < 500 && !HasFatalFailure(); ++step) trial.Step();
  }
}

// Adds one to the counts of some keys, a subtask's share at a time, and checks what they were.
void CountUp(StateRig& rig, const std::set<uint64_t>& numbers, std::map<uint64_t, int64_t>& model, size_t padding = 0) {
  for (StateRig::Subtask& subtask : rig.subtasks()) {
    Keys keys(kKeyGroups);
    std::vector<uint64_t> own;
    for (const uint64_t number : numbers) {
      const Keys key = KeyOf(std::to_string(number));
      if (&rig.Owner(key) != &subtask) continue;
      keys.AddFrom(key, 0);
      own.push_back(number);
    }
    std::vector<ValueState::Handle> handles;
    ASSERT_OK(subtask.values->Find(keys, Access::kWrite, handles));
    for (size_t i = 0; i < own.size(); ++i) {
      int64_t& count = model[own[i]];
      ASSERT_EQ(handles[i].exists() ? Load<int64_t>(handles[i].value().data()) : 0, count) << own[i];
      Store(subtask.values->Change(handles[i], sizeof(count) + padding), ++count);
    }
    ASSERT_OK(subtask.backend->Maintain());
  }
}

std::set<uint64_t> SomeNumbers(std::mt19937_64& random, size_t count, uint64_t end) {
  std::set<uint64_t> numbers;
  while (numbers.size() < count) numbers.insert(random() % end);
  return numbers;
}

TEST(LargeState, ValuesSurviveSpillsMergesAndRescales) {
  for (const int64_t index_memory : {0, 1 << 20}) {
    std::mt19937_64 random(index_memory);
    StateRig rig(20'000, index_memory);
    rig.Restart(2);
    std::map<uint64_t, int64_t> model;
    for (int step = 1; step <= 150 && !HasFatalFailure(); ++step) {
      CountUp(rig, SomeNumbers(random, 500, 30'000), model, 60);
      if (step % 15 != 0) continue;
      rig.Checkpoint();
      rig.Restart(1 + (random() % 5));
    }
  }
}

TEST(LargeState, AMigrationAppliesOnceWhetherAValueIsReadBeforeItOrAfter) {
  std::mt19937_64 random(1);
  StateRig rig(20'000);
  rig.Restart(2);
  std::map<uint64_t, int64_t> model;
  const auto triple_counts = [](StoredTables& tables) {
    EXPECT_OK(tables.ConvertValues("v", [counts = std::vector<int64_t>()](std::span<StateEntry> entries) mutable {
      counts.resize(entries.size());
      for (size_t i = 0; i < entries.size(); ++i) {
        counts[i] = 3 * Load<int64_t>(entries[i].value.bytes.data());
        entries[i].value.bytes = {reinterpret_cast<const char*>(&counts[i]), sizeof(int64_t)};
      }
      return OkStatus();
    }));
  };
  for (int round = 0; round < 6 && !HasFatalFailure(); ++round) {
    for (int step = 0; step < (round % 2 == 0 ? 20 : 1); ++step) CountUp(rig, SomeNumbers(random, 500, 10'000), model);
    rig.Checkpoint();
    rig.Restart(1 + (round % 3), 0, [&](StoredTables& tables) {
      triple_counts(tables);
      triple_counts(tables);
    });
    for (auto& [number, count] : model) count *= 9;
  }
  CountUp(rig, SomeNumbers(random, 10'000, 10'000), model);
}

TEST(LargeState, EvictionKeepsWhatIsUsedAgainAndAgain) {
  StateRig rig(400'000);
  rig.Restart(1);
  StateRig::Subtask& subtask = rig.subtasks()[0];
  std::map<uint64_t, int64_t> model;
  size_t fewest_values = SIZE_MAX;
  size_t fewest_items = SIZE_MAX;
  for (uint64_t step = 1; step <= 200; ++step) {
    StateMap& map = FindMap(subtask, "top", Access::kAppend);
    std::set<uint64_t> numbers;
    for (uint64_t i = 0; i < 100; ++i) {
      numbers.insert({i, (step * 100) + i});
      subtask.maps->Add(map, std::to_string(100'000 + (step * 100) + i), "row");
    }
    ASSERT_EQ((*std::next(map.begin(), 9))->key(), "100109");
    CountUp(rig, numbers, model);
    fewest_values = std::min(fewest_values, subtask.values->memory_entries());
    fewest_items = std::min(fewest_items, subtask.maps->memory_entries());
  }
  EXPECT_EQ(fewest_values, 100U);
  EXPECT_EQ(fewest_items, 10U);
}

TEST(LargeState, NoCheckpointUploadsMuchOfTheState) {
  constexpr uint64_t kKeys = 10'000;
  constexpr size_t kPadding = 300;
  std::mt19937_64 random(1);
  StateRig rig(1 << 30);
  rig.Restart(1);
  std::map<uint64_t, int64_t> model;
  CountUp(rig, SomeNumbers(random, kKeys, kKeys), model, kPadding);
  const uint64_t whole = rig.Checkpoint();
  for (int i = 0; i < 150; ++i) {
    CountUp(rig, SomeNumbers(random, kKeys / 50, kKeys), model, kPadding);
    ASSERT_LT(rig.Checkpoint(), whole / 5) << i;
  }
  // Four times the state has been written, and merges catch up with that.
  while (rig.stored_bytes() > whole * 3) rig.Checkpoint();
}

TEST(LargeState, ValuesGoByTheClockOfTheirOperator) {
  StateRig rig(50'000);
  rig.Restart(1);
  std::vector<ValueState::Handle> handles;
  const auto find = [&](Millis window, int number) {
    const Keys key = KeyOf(fmt::format("{} {}", window, number));
    EXPECT_OK(rig.Owner(key).windows->Find(key, Access::kWrite, handles));
    return handles[0];
  };
  for (Millis window = 1; window <= 3; ++window) {
    for (int number = 0; number < 2000; ++number) {
      rig.subtasks()[0].windows->Put(find(window, number), "seen", window);
      ASSERT_OK(rig.subtasks()[0].backend->Maintain());
    }
  }
  rig.subtasks()[0].windows->ExpireUpTo(1);
  // What the clock says after the barrier takes nothing from the checkpoint.
  rig.Checkpoint([&] { rig.subtasks()[0].windows->ExpireUpTo(3); });
  rig.Restart(2);
  for (Millis window = 1; window <= 3; ++window) {
    for (int number = 0; number < 2000; number += 7) ASSERT_EQ(find(window, number).exists(), window > 1);
  }
  while (rig.stored_bytes() > 0) {
    for (StateRig::Subtask& subtask : rig.subtasks()) {
      subtask.windows->ExpireUpTo(3);
      ASSERT_OK(subtask.backend->Maintain());
      ASSERT_EQ(subtask.windows->memory_entries(), 0U);
    }
    rig.Checkpoint();
  }
}

TEST(LargeState, TimersFireOnceAndInOrderAndLeaveNothingOnDisk) {
  std::mt19937_64 random(1);
  StateRig rig(30'000);
  rig.Restart(3);
  std::set<std::pair<Millis, std::string>> model;
  for (Millis now = 0; now <= 3000 && !HasFatalFailure(); now += 20) {
    for (int i = 0; i < 300 && now < 2000; ++i) {
      const Keys key = KeyOf(std::to_string(random() % 500));
      const Millis time = now - 10 + static_cast<Millis>(random() % 1000);
      rig.Owner(key).timers->Add(time, key.group(0), key[0]);
      model.emplace(time, key[0]);
    }
    for (StateRig::Subtask& subtask : rig.subtasks()) {
      Keys keys(kKeyGroups);
      std::vector<Millis> times;
      do {
        ASSERT_OK(subtask.timers->TakeDue(now, 50, keys, times));
        ASSERT_TRUE(std::ranges::is_sorted(times));
        for (size_t i = 0; i < times.size(); ++i) ASSERT_EQ(model.erase({times[i], std::string(keys[i])}), 1U);
        ASSERT_OK(subtask.backend->Maintain());
      } while (!times.empty());
    }
    ASSERT_TRUE(model.empty() || model.begin()->first > now);
    if (now % 500 != 0) continue;
    rig.Checkpoint();
    rig.Restart(1 + (random() % 3));
  }
  EXPECT_EQ(rig.stored_bytes(), 0U);
}

}  // namespace
}  // namespace weir
