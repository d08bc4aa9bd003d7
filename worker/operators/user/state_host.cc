#include "worker/operators/user/state_host.h"

#include "common/base/cancel.h"
#include "common/plugin/columns.h"
#include "common/plugin/user_code.h"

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
  for (Table& table : tables_) table.looked_up = false;
}

ValueState::Handle StateHost::HandleOf(uint32_t table, uint32_t key) {
  Table& used = tables_[table];
  if (!std::exchange(used.looked_up, true)) Check(used.values->Find(*keys_, Access::kWrite, used.handles));
  return used.handles[key];
}

StateMap& StateHost::MapOf(uint32_t table, uint32_t key) {
  Table& used = tables_[table];
  if (!std::exchange(used.looked_up, true)) Check(used.maps->Find(*keys_, Access::kWrite, used.found));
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
  const StateMap& map = MapOf(table, key);
  const auto found = map.Find(item);
  return found != map.end() ? std::optional((*found)->value()) : std::nullopt;
}

void StateHost::PutItem(uint32_t table, uint32_t key, std::string_view item, std::optional<std::string_view> value) {
  StateMap& map = MapOf(table, key);
  if (value) {
    tables_[table].maps->Put(map, item, *value);
  } else if (const auto found = map.Find(item); found != map.end()) {
    tables_[table].maps->Erase(map, found);
  }
}

std::optional<std::pair<std::string_view, std::string_view>> StateHost::SeekItem(uint32_t table, uint32_t key,
                                                                                 std::string_view from) {
  const StateMap& map = MapOf(table, key);
  const auto found = map.LowerBound(from);
  if (found == map.end()) return std::nullopt;
  return std::pair((*found)->key(), (*found)->value());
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
