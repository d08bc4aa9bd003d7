#include "worker/operators/user/state_host.h"

#include <algorithm>

#include "common/base/cancel.h"
#include "common/plugin/columns.h"
#include "common/plugin/user_code.h"
#include "worker/state/map_walk.h"

namespace weir {
namespace {

StatusOr<TableDescriptor::Converter> MigrationOf(const abi::StateDeclaration& wanted, const Type& key_type,
                                                 const TableDescriptor& stored) {
  const std::string state = fmt::format("state '{}'", wanted.name);
  if (stored.key_type != key_type) {
    return FailedPrecondition("{} was stored by keys of {}, but the job's keys are {}; a key's type cannot change",
                              state, stored.key_type.ToString(), key_type.ToString());
  }
  abi::StateDeclaration::Converter convert;
  const Status status = RunUserCode([&] { convert = wanted.migrate(TypeToAbi(stored.layout.ContentType())); });
  if (!status.ok()) return FailedPrecondition("{}: {}", state, Message(status));
  return [state, convert](std::string_view from, std::string& to) {
    return Annotate(RunUserCode([&] { convert(from, to); }), state);
  };
}

}  // namespace

Status StateHost::OpenState(Type key_type) {
  key_type_ = std::move(key_type);
  if (key_type_.fields().empty()) return OkStatus();
  WEIR_ASSIGN_OR_RETURN(timers_[0], context_.state.DeclareTimers("$event-timers", key_type_));
  WEIR_ASSIGN_OR_RETURN(timers_[1], context_.state.DeclareTimers("$processing-timers", key_type_));
  return OkStatus();
}

void StateHost::Check(const Status& status) {
  if (status.ok()) return;
  failure_.Update(status);
  throw abi::Interruption();
}

void StateHost::CheckCancelled() { Check(weir::CheckCancelled()); }

uint32_t StateHost::Declare(const abi::StateDeclaration& declaration) {
  if (key_type_.fields().empty() && context_.parallelism != 1)
    Check(InvalidArgument("malformed job graph: state without keys needs a singleton"));
  const StatusOr<Type> type = TypeFromAbi(declaration.type);
  Check(type.status());
  // The type has the value, and then the key of a map's items.
  const std::span<const Field> fields = type->fields();
  const StateLayout layout = {.key = {part::Keys(key_type_)},
                              .item_key = {part::Opaque(Type::Row({fields.begin() + 1, fields.end()}))},
                              .value = {part::Columns(Type::Row({{"value", fields[0].type}}))}};
  const TableDescriptor descriptor{declaration.name, key_type_, layout, declaration.ttl_ms,
                                   [declaration, key_type = key_type_](const TableDescriptor& stored) {
                                     return MigrationOf(declaration, key_type, stored);
                                   }};
  const auto unwrap = [&](const auto& declared) {
    Check(declared.status());
    return *declared;
  };
  tables_.push_back(declaration.is_map ? Table{.maps = unwrap(context_.state.DeclareMaps(descriptor))}
                                       : Table{.values = unwrap(context_.state.DeclareValues(descriptor))});
  return tables_.size() - 1;
}

void StateHost::UseKeys(const Keys& keys) {
  keys_ = &keys;
  ++round_;
  ForgetLookups();
}

void StateHost::ForgetLookups() {
  for (Table& table : tables_) table.looked_up.reset();
  work_ = 0;
}

ValueState::Handle StateHost::HandleOf(uint32_t table, uint32_t key) {
  Table& used = tables_[table];
  if (!std::exchange(used.looked_up, Access::kWrite)) Check(used.values->Find(*keys_, Access::kWrite, used.handles));
  return used.handles[key];
}

StateMap& StateHost::MapOf(uint32_t table, uint32_t key, Access access) {
  constexpr size_t kWorkOfACall = 64;
  constexpr size_t kMostWork = size_t{4} << 20;
  Table& used = tables_[table];
  work_ += kWorkOfACall;
  if (work_ > kMostWork || used.maps->has_read_much()) {
    CheckCancelled();
    Check(context_.state.Maintain());
    ForgetLookups();
    // To fetch the first items of all maps once more could be much again.
    used.looked_up = Access::kWrite;
    Check(used.maps->Find(*keys_, Access::kAppend, used.found));
  } else if (used.looked_up != Access::kWrite && used.looked_up != access) {
    used.looked_up = access;
    Check(used.maps->Find(*keys_, access, used.found));
  }
  return *used.found[key];
}

std::optional<std::string_view> StateHost::GetValue(uint32_t table, uint32_t key) {
  const ValueState::Handle handle = HandleOf(table, key);
  return handle.exists() ? std::optional(handle.value()) : std::nullopt;
}

void StateHost::PutValue(uint32_t table, uint32_t key, std::optional<std::string_view> value) {
  const ValueState::Handle handle = HandleOf(table, key);
  value ? tables_[table].values->Put(handle, *value) : tables_[table].values->Erase(handle);
}

std::optional<std::string_view> StateHost::GetItem(uint32_t table, uint32_t key, std::string_view item) {
  const StateMap& map = MapOf(table, key, Access::kWrite);
  const auto found = map.Find(item);
  if (found != map.end()) return (*found)->value();
  return std::nullopt;
}

void StateHost::PutItem(uint32_t table, uint32_t key, std::string_view item, std::optional<std::string_view> value) {
  StateMap& map = MapOf(table, key, Access::kAppend);
  Table& used = tables_[table];
  if (const MapSizes::Size* known = used.sizes.Find(Key(key))) {
    MapSizes::Size size = *known;
    size.items = size.items + (value ? 1 : 0) - (map.Find(item) != map.end() ? 1 : 0);
    used.sizes.Set(Key(key), size);
  }
  work_ += item.size() + value.value_or("").size();
  if (value) {
    used.maps->Put(map, item, *value);
  } else {
    used.maps->Erase(map, item);
  }
}

size_t StateHost::CountItems(uint32_t table, uint32_t key) {
  constexpr size_t kCountedAtOnce = 4096;
  const StateMap& map = MapOf(table, key, Access::kWrite);
  Table& used = tables_[table];
  const MapSizes::Size* known = used.sizes.Find(Key(key));
  if (known != nullptr && (known->expires_at == kMaxTime || known->round == round_ || WallMillis() < known->expires_at))
    return known->items;

  MapSizes::Size size = {.round = round_};
  const auto count = [&](const MapItem* item) {
    ++size.items;
    size.expires_at = std::min(size.expires_at, item->expires_at);
  };
  auto item = map.begin();
  for (; item != map.end() && !used.maps->has_read_much() && size.items < kCountedAtOnce; ++item) count(*item);
  if (item != map.end()) {
    const std::string rest((*item)->key());
    Check(WalkMap(context_.state, *used.maps, {.group = keys_->group(key), .key = Key(key), .from = rest},
                  [&](StateMap& /*map*/, MapItems items) {
                    std::ranges::for_each(items, count);
                    return true;
                  }));
    ForgetLookups();
  }
  used.sizes.Set(Key(key), size);
  return size.items;
}

std::optional<std::pair<std::string_view, std::string_view>> StateHost::SeekItem(uint32_t table, uint32_t key,
                                                                                 std::string_view from) {
  const StateMap& map = MapOf(table, key, Access::kWrite);
  const auto found = map.LowerBound(from);
  if (found != map.end()) return std::pair((*found)->key(), (*found)->value());
  return std::nullopt;
}

void StateHost::SetTimer(abi::Clock clock, uint32_t key, int64_t time) {
  if (!IsLoaded(clock, time)) return TimersOf(clock).Add(time, keys_->group(key), Key(key));
  // The table may have more timers of the last time that was loaded.
  TimersOf(clock).Remove(time, keys_->group(key), Key(key));
  loaded_.emplace(time, key);
}

void StateHost::DeleteTimer(abi::Clock clock, uint32_t key, int64_t time) {
  TimersOf(clock).Remove(time, keys_->group(key), Key(key));
  if (IsLoaded(clock, time)) loaded_.erase({time, key});
}

Millis StateHost::EarliestTimer(abi::Clock clock) const {
  return timers_[0] != nullptr ? TimersOf(clock).earliest() : kMaxTime;
}

size_t StateHost::LoadTimers(abi::Clock clock, Millis now) {
  constexpr size_t kTimersPerRound = 512;
  if (timers_[0] == nullptr || EarliestTimer(clock) > now) return 0;
  Check(TimersOf(clock).TakeDue(now, kTimersPerRound, due_keys_, due_times_));
  if (due_times_.empty()) return 0;
  distinct_due_keys_.Build(due_keys_);
  for (size_t i = 0; i < due_times_.size(); ++i) loaded_.emplace(due_times_[i], distinct_due_keys_.ids()[i]);
  loaded_clock_ = clock;
  loaded_until_ = due_times_.back();
  UseKeys(distinct_due_keys_.keys());
  return distinct_due_keys_.size();
}

std::optional<std::pair<uint32_t, Millis>> StateHost::NextTimer() {
  CheckCancelled();
  if (loaded_.empty()) {
    loaded_clock_.reset();
    return std::nullopt;
  }
  const auto [time, key] = loaded_.extract(loaded_.begin()).value();
  return std::pair(key, time);
}

}  // namespace weir
