// The state structures against a model, through spills, checkpoints and restores at other parallelisms.
#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <functional>
#include <latch>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/executor.h"
#include "tests/support/test_support.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/disk/run.h"
#include "worker/state/map_state.h"
#include "worker/state/state_backend.h"
#include "worker/state/timer_state.h"
#include "worker/state/value_state.h"

namespace weir {
namespace {

constexpr uint32_t kKeyGroups = 16;

Keys KeyOf(const std::string& key) {
  Keys keys(kKeyGroups);
  keys.Add(KeyGroupOf(HashBytes(key), kKeyGroups), key);
  return keys;
}

// All subtasks of one operator.
class StateRig {
 public:
  struct Subtask {
    std::unique_ptr<StateBackend> backend;
    ValueState* values = nullptr;
    MapState* maps = nullptr;
    TimerState* timers = nullptr;
  };

  explicit StateRig(int64_t memory) : budget_(memory) { std::filesystem::create_directory(directory_ / "uploads"); }
  ~StateRig() { writer_.Drain(); }

  std::vector<Subtask>& subtasks() { return subtasks_; }
  Subtask& Owner(const Keys& key) { return subtasks_[OwnerOf(key.group(0), kKeyGroups, subtasks_.size())]; }

  // Calls `meanwhile` after the snapshots, before anything of them is written. Gives the bytes that were uploaded.
  uint64_t Checkpoint(const std::function<void()>& meanwhile = [] {}) {
    std::latch held(1);
    writer_.Post([&] { held.wait(); });
    states_.assign(subtasks_.size(), {});
    for (size_t i = 0; i < subtasks_.size(); ++i) {
      states_[i].set_subtask(i);
      writer_.Post([this, i, upload = subtasks_[i].backend->Snapshot(checkpoint_ + 1, checkpoint_)] {
        EXPECT_OK(upload(states_[i]));
      });
    }
    meanwhile();
    held.count_down();
    writer_.Drain();
    ++checkpoint_;
    uint64_t uploaded = 0;
    for (const v1::SubtaskState& state : states_) uploaded += state.uploaded_bytes();
    return uploaded;
  }

  void Restart(uint32_t parallelism, Millis ttl = 0) {
    writer_.Drain();
    subtasks_.clear();
    std::vector<const v1::SubtaskState*> states;
    states.reserve(states_.size());
    for (const v1::SubtaskState& state : states_) states.push_back(&state);
    const Type type = Type::Row({{"bytes", Type::Bytes()}});
    for (uint32_t i = 0; i < parallelism; ++i) {
      auto backend = std::make_unique<StateBackend>(StateConfig{&budget_, &writer_, directory_ / std::to_string(i),
                                                                directory_ / "cache", i, directory_ / "uploads",
                                                                KeyGroupRange::Of(i, kKeyGroups, parallelism)});
      ASSERT_OK(backend->Restore(states, checkpoint_));
      StateBackend& state = *backend;
      subtasks_.push_back({std::move(backend), Must(state.DeclareValues({"v", type, OpaqueLayout(type), ttl})),
                           Must(state.DeclareMaps({"m", type, OpaqueLayout(type), ttl})),
                           Must(state.DeclareTimers("t", type))});
    }
  }

 private:
  TempDir directory_;
  StateBudget budget_;
  Executor writer_;
  std::vector<Subtask> subtasks_;
  std::vector<v1::SubtaskState> states_;
  uint64_t checkpoint_ = 0;
};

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

TEST(State, ARunSortsKeysThatAreMuchAlike) {
  for (int seed = 0; seed < 12; ++seed) {
    std::mt19937_64 random(seed);
    const auto unusual_byte = [&] { return static_cast<char>(seed < 6 ? 0xF0 : random()); };
    weir::Run run(seed % 2 == 0 ? weir::Run::Values::kCopied : weir::Run::Values::kBorrowed);
    // Empty for a deletion.
    std::map<std::string, std::string> model;
    for (int i = 0; i < 3000; ++i) {
      std::string key(random() % 50, '\0');
      for (char& byte : key) byte = random() % (seed < 10 ? 40 : 2) == 0 ? unusual_byte() : '\0';
      std::string& value = model[key];
      if (!value.empty() || random() % 2 == 0) {
        run.Delete({key});
        continue;
      }
      value.assign(1 + (random() % 100), static_cast<char>(i));
      run.Put({key}, {value, value.size() % 2 == 0 ? kMaxTime : std::ssize(value)});
    }
    std::vector<std::pair<const std::string, std::string>> sorted;
    for (const auto& change : run.Sorted()) {
      const StoredValue value = change.is_deletion() ? StoredValue() : change.value();
      ASSERT_EQ(value.expires_at, value.bytes.size() % 2 == 0 ? kMaxTime : std::ssize(value.bytes));
      sorted.emplace_back(change.key(), value.bytes);
    }
    ASSERT_TRUE(std::ranges::equal(sorted, model)) << "seed " << seed;
  }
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
