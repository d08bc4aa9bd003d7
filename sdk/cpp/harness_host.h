// The engine as one operator of a Harness sees it.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "weir/abi.h"

namespace weir::inline sdk {
namespace detail {

struct HarnessState {
  struct Entry {
    // A value is the item "".
    std::map<std::string, std::string, std::less<>> items;
    int64_t changed_at = 0;
  };
  struct Table {
    abi::Type type;
    int64_t ttl_ms = 0;
    std::map<std::string, Entry> by_key;
  };

  std::map<std::string, Table> tables;
  // For each clock, the time and the key.
  std::array<std::set<std::pair<int64_t, std::string>>, 2> timers;
  std::vector<std::string> items;
  int64_t watermark = abi::kNoTime;
  int64_t sequence = 0;
};

class HarnessHost final : public abi::Host {
 public:
  struct Outlets {
    std::function<void(uint32_t output, const abi::Rows& rows)> rows;
    std::function<void(int64_t watermark)> watermark;
    std::function<void()> version_end;
  };

  // `now` outlives it.
  HarnessHost(const abi::Module& module, uint32_t node, abi::Setting setting, HarnessState state, const int64_t& now,
              Outlets outlets);

  void Process(uint32_t input, const abi::Rows& row, std::string key);
  void AdvanceTo(int64_t watermark);
  void EndVersion();
  // The clock has moved, or may have.
  void Tick();
  [[nodiscard]] int64_t NextProcessingTimer() const;
  void Finish();
  HarnessState Snapshot(uint64_t checkpoint);

  [[nodiscard]] const abi::Setting& setting() const override { return setting_; }
  [[nodiscard]] int64_t Watermark() const override { return state_.watermark; }
  [[nodiscard]] int64_t Now() const override { return now_; }
  void Emit(uint32_t output, const abi::Rows& rows) override { outlets_.rows(output, rows); }
  void EmitWatermark(int64_t watermark) override { outlets_.watermark(watermark); }
  void EmitVersionEnd() override { outlets_.version_end(); }
  void CountLate(size_t /*rows*/) override {}
  void CheckCancelled() override {}
  void Wake() override {}
  [[nodiscard]] Runner MakeRunner() const override;
  uint32_t Declare(const abi::StateDeclaration& declaration) override;
  [[nodiscard]] std::string_view Key(uint32_t /*key*/) const override { return key_; }
  std::optional<std::string_view> GetValue(uint32_t table, uint32_t key) override { return GetItem(table, key, ""); }
  void PutValue(uint32_t table, uint32_t key, std::optional<std::string_view> value) override {
    PutItem(table, key, "", value);
  }
  std::optional<std::string_view> GetItem(uint32_t table, uint32_t key, std::string_view item) override;
  void PutItem(uint32_t table, uint32_t key, std::string_view item, std::optional<std::string_view> value) override;
  size_t CountItems(uint32_t table, uint32_t /*key*/) override { return EntryOf(table).items.size(); }
  std::optional<std::pair<std::string_view, std::string_view>> SeekItem(uint32_t table, uint32_t key,
                                                                        std::string_view from) override;
  int64_t NextSequence() override { return ++state_.sequence; }
  void SetTimer(abi::Clock clock, uint32_t /*key*/, int64_t time) override { TimersOf(clock).emplace(time, key_); }
  void DeleteTimer(abi::Clock clock, uint32_t /*key*/, int64_t time) override { TimersOf(clock).erase({time, key_}); }
  void FireAllTimers(abi::Clock clock) override { FireTimers(clock, abi::kEndOfTime); }

 private:
  HarnessState::Entry& EntryOf(uint32_t table);
  std::set<std::pair<int64_t, std::string>>& TimersOf(abi::Clock clock) {
    return state_.timers.at(static_cast<size_t>(clock));
  }
  void Round(std::string key, const std::function<void()>& call);
  void FireTimers(abi::Clock clock, int64_t until);

  abi::Setting setting_;
  HarnessState state_;
  const int64_t& now_;
  const Outlets outlets_;
  std::vector<HarnessState::Table*> tables_;
  // A round has one key.
  std::string key_;
  std::unique_ptr<abi::Operator> operator_;
};

}  // namespace detail
}  // namespace weir::inline sdk
