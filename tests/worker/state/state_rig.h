#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <latch>
#include <memory>
#include <string>
#include <vector>

#include "common/base/executor.h"
#include "tests/support/test_support.h"
#include "weir/v1/checkpoint.pb.h"
#include "worker/state/map_state.h"
#include "worker/state/state_backend.h"
#include "worker/state/timer_state.h"
#include "worker/state/value_state.h"

namespace weir {

inline constexpr uint32_t kKeyGroups = 16;

inline Keys KeyOf(const std::string& key) {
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
    // With its own clock.
    ValueState* windows = nullptr;
  };

  explicit StateRig(int64_t memory, int64_t index_memory = 0) : budget_(memory, index_memory) {
    std::filesystem::create_directory(directory_ / "uploads");
  }
  ~StateRig() { writer_.Drain(); }

  std::vector<Subtask>& subtasks() { return subtasks_; }
  // The bytes of the files of the last checkpoint.
  uint64_t stored_bytes() const {
    uint64_t bytes = 0;
    for (const v1::SubtaskState& state : states_) {
      for (const v1::StateFile& file : state.files()) bytes += file.size();
    }
    return bytes;
  }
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

  void Restart(
      uint32_t parallelism, Millis ttl = 0,
      const std::function<void(StoredTables&)>& migrate = [](StoredTables& /*tables*/) {}) {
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
      migrate(backend->stored_tables());
      StateBackend& state = *backend;
      subtasks_.push_back(
          {std::move(backend), Must(state.DeclareValues({"v", type, OpaqueLayout(type), ttl})),
           Must(state.DeclareMaps({"m", type, OpaqueLayout(type), ttl})), Must(state.DeclareTimers("t", type)),
           Must(
               state.DeclareValues({.name = "w", .key_type = type, .layout = OpaqueLayout(type), .own_clock = true}))});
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

}  // namespace weir
