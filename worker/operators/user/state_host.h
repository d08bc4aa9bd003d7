// The part of abi::Host that gives a user's operator its keyed state and timers.
#pragma once

#include <array>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "common/plugin/weir/abi.h"
#include "worker/operators/operator.h"
#include "worker/operators/user/map_sizes.h"
#include "worker/state/keys.h"
#include "worker/state/map_state.h"
#include "worker/state/timer_state.h"
#include "worker/state/value_state.h"

namespace weir {

// A table looks all of a round's keys up together, when it is first used. A round that reads or writes much lets state
// spill in between, and then looks them up again.
class StateHost : public abi::Host {
 public:
  uint32_t Declare(const abi::StateDeclaration& declaration) override;
  [[nodiscard]] std::string_view Key(uint32_t key) const override { return (*keys_)[key]; }
  std::optional<std::string_view> GetValue(uint32_t table, uint32_t key) override;
  void PutValue(uint32_t table, uint32_t key, std::optional<std::string_view> value) override;
  std::optional<std::string_view> GetItem(uint32_t table, uint32_t key, std::string_view item) override;
  void PutItem(uint32_t table, uint32_t key, std::string_view item, std::optional<std::string_view> value) override;
  size_t CountItems(uint32_t table, uint32_t key) override;
  std::optional<std::pair<std::string_view, std::string_view>> SeekItem(uint32_t table, uint32_t key,
                                                                        std::string_view from) override;
  int64_t NextSequence() override { return context_.state.NextSequence(); }
  void SetTimer(abi::Clock clock, uint32_t key, int64_t time) override;
  void DeleteTimer(abi::Clock clock, uint32_t key, int64_t time) override;
  void CheckCancelled() override;

 protected:
  explicit StateHost(OperatorContext& context) : context_(context) {}

  // `key_type` has no fields if the operator has no keys.
  Status OpenState(Type key_type);
  // `keys` are distinct, and last until the next call.
  void UseKeys(const Keys& keys);
  // Remembers an error of the engine's, and unwinds the user's code.
  void Check(const Status& status);
  [[nodiscard]] const Status& failure() const { return failure_; }

  [[nodiscard]] Millis EarliestTimer(abi::Clock clock) const;
  // Takes out some of the timers that are due, and makes their keys those in use. Gives how many keys they have.
  size_t LoadTimers(abi::Clock clock, Millis now);
  // The earliest of them, and of those that were set among them meanwhile, as its key and time.
  std::optional<std::pair<uint32_t, Millis>> NextTimer();

  OperatorContext& context_;

 private:
  struct Table {
    ValueState* values = nullptr;
    MapState* maps = nullptr;
    // How its keys were looked up, if they were.
    std::optional<Access> looked_up;
    std::vector<ValueState::Handle> handles;
    std::vector<StateMap*> found;
    MapSizes sizes;
  };

  ValueState::Handle HandleOf(uint32_t table, uint32_t key);
  // It may call Maintain first.
  StateMap& MapOf(uint32_t table, uint32_t key, Access access);
  void ForgetLookups();
  TimerState& TimersOf(abi::Clock clock) const { return *timers_[static_cast<size_t>(clock)]; }
  [[nodiscard]] bool IsLoaded(abi::Clock clock, Millis time) const {
    return clock == loaded_clock_ && time <= loaded_until_;
  }

  Type key_type_;
  std::vector<Table> tables_;
  std::array<TimerState*, 2> timers_{};
  const Keys* keys_ = nullptr;
  uint64_t round_ = 0;
  // About the bytes that maps have been asked for and given since Maintain was last called.
  size_t work_ = 0;
  Status failure_;

  Keys due_keys_{context_.key_group_count};
  DistinctKeys distinct_due_keys_{context_.key_group_count};
  std::vector<Millis> due_times_;
  // The timers that have left their table but not yet fired.
  std::set<std::pair<Millis, uint32_t>> loaded_;
  std::optional<abi::Clock> loaded_clock_;
  Millis loaded_until_ = kMinTime;
};

}  // namespace weir
