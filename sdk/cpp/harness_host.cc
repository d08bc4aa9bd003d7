#include "harness_host.h"

#include <utility>

#include "weir/detail/bytes.h"

namespace weir::inline sdk {
namespace detail {

HarnessHost::HarnessHost(const abi::Module& module, uint32_t node, abi::Setting setting, HarnessState state,
                         const int64_t& now, Outlets outlets)
    : setting_(std::move(setting)), state_(std::move(state)), now_(now), outlets_(std::move(outlets)) {
  setting_.restored = state_.items;
  operator_ = module.MakeOperator(node, *this);
}

void HarnessHost::Round(std::string key, const std::function<void()>& call) {
  key_ = std::move(key);
  operator_->BeginRound(1);
  call();
  operator_->EndRound();
}

void HarnessHost::Process(uint32_t input, const abi::Rows& row, std::string key) {
  Round(std::move(key), [&] { operator_->Process(input, row); });
}

void HarnessHost::FireTimers(abi::Clock clock, int64_t until) {
  auto& timers = TimersOf(clock);
  while (!timers.empty() && timers.begin()->first <= until) {
    const auto [time, key] = timers.extract(timers.begin()).value();
    Round(key, [&, due = time] { operator_->OnTimer(clock, 0, due); });
  }
}

void HarnessHost::AdvanceTo(int64_t watermark) {
  state_.watermark = std::max(state_.watermark, watermark);
  FireTimers(abi::Clock::kEvent, watermark);
  Round("", [&] { operator_->OnWatermark(watermark); });
}

void HarnessHost::EndVersion() {
  Round("", [&] { operator_->EndVersion(); });
}

void HarnessHost::Tick() {
  FireTimers(abi::Clock::kProcessing, now_);
  if (operator_->NextWakeUp() <= now_) Round("", [&] { operator_->WakeUp(); });
}

int64_t HarnessHost::NextProcessingTimer() const {
  const auto& timers = state_.timers[static_cast<size_t>(abi::Clock::kProcessing)];
  return timers.empty() ? abi::kEndOfTime : timers.begin()->first;
}

void HarnessHost::Finish() {
  Round("", [&] { operator_->Finish(); });
}

HarnessState HarnessHost::Snapshot(uint64_t checkpoint) {
  HarnessState stored = state_;
  stored.items = operator_->Snapshot(checkpoint);
  operator_->Commit(checkpoint);
  return stored;
}

abi::Host::Runner HarnessHost::MakeRunner() const {
  return [](const std::function<void()>& work) { work(); };
}

uint32_t HarnessHost::Declare(const abi::StateDeclaration& declaration) {
  const auto [found, is_new] = state_.tables.try_emplace(declaration.name);
  HarnessState::Table& table = found->second;
  try {
    const auto convert = is_new || table.type == declaration.type ? nullptr : declaration.migrate(table.type);
    for (auto& [key, entry] : table.by_key) {
      for (auto& [item, value] : entry.items) {
        if (convert) convert(std::exchange(value, ""), value);
      }
    }
  } catch (const std::runtime_error& error) {
    Fail("state '" + declaration.name + "': " + error.what());
  }
  table.type = declaration.type;
  table.ttl_ms = declaration.ttl_ms;
  tables_.push_back(&table);
  return tables_.size() - 1;
}

HarnessState::Entry& HarnessHost::EntryOf(uint32_t table) {
  HarnessState::Entry& entry = tables_[table]->by_key[key_];
  const int64_t ttl = tables_[table]->ttl_ms;
  if (ttl > 0 && now_ - entry.changed_at >= ttl) entry.items.clear();
  return entry;
}

std::optional<std::string_view> HarnessHost::GetItem(uint32_t table, uint32_t key, std::string_view item) {
  const auto found = SeekItem(table, key, item);
  return found && found->first == item ? std::optional(found->second) : std::nullopt;
}

void HarnessHost::PutItem(uint32_t table, uint32_t /*key*/, std::string_view item,
                          std::optional<std::string_view> value) {
  HarnessState::Entry& entry = EntryOf(table);
  entry.changed_at = now_;
  if (value) {
    entry.items[std::string(item)] = *value;
  } else {
    entry.items.erase(std::string(item));
  }
}

std::optional<std::pair<std::string_view, std::string_view>> HarnessHost::SeekItem(uint32_t table, uint32_t /*key*/,
                                                                                   std::string_view from) {
  const auto& items = EntryOf(table).items;
  const auto found = items.lower_bound(from);
  if (found == items.end()) return std::nullopt;
  return std::pair<std::string_view, std::string_view>(found->first, found->second);
}

}  // namespace detail
}  // namespace weir::inline sdk
