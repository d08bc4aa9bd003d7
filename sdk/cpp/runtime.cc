#include "weir/detail/runtime.h"

#include <algorithm>

#include "weir/detail/state_cells.h"

namespace weir::inline sdk {
namespace detail {
namespace {

thread_local Runtime* binding = nullptr;

constexpr char kShareFormatVersion = 1;

// What tells keys apart. Whether a part is optional does not.
std::string KeyShape(const abi::Type& type) {
  std::string shape;
  PutType(shape, type);
  return shape;
}

}  // namespace

Outlet::Outlet(Runtime& runtime, uint32_t index)
    : runtime_(runtime), index_(index), type_(runtime.setting.outputs[index]), records_(type_) {}

void Outlet::Flush() {
  if (records_.size() == 0) return;
  if (!changes_.empty()) changes_.resize(records_.size());
  runtime_.host.Emit(index_, {records_.View(), times_.data(), changes_.empty() ? nullptr : changes_.data()});
  records_.Clear();
  times_.clear();
  changes_.clear();
}

Runtime::BindingScope::BindingScope(Runtime* runtime) { binding = runtime; }
Runtime::BindingScope::~BindingScope() { binding = nullptr; }
Runtime* Runtime::Binding() { return binding; }

Runtime::Runtime(abi::Host& engine, const Step& step) : host(engine), setting(engine.setting()), step_(step) {
  for (uint32_t index = 0; index < setting.outputs.size(); ++index) outlets_.emplace_back(*this, index);
}

void Runtime::ClaimName(const std::string& name) {
  if (std::ranges::count(state_names_, name) > 0) Fail("two states are named '" + name + "'");
  state_names_.push_back(name);
}

void Runtime::BeginRound(size_t keys) {
  for (const auto& cell : cells_) cell->BeginRound(keys);
}

void Runtime::EndRound() {
  has_key = false;
  change = ChangeKind::kInsert;
  for (const auto& cell : cells_) cell->EndRound();
  for (Outlet& outlet : outlets_) outlet.Flush();
}

std::vector<std::string> Runtime::Snapshot(uint64_t /*checkpoint*/) {
  std::vector<std::string> items;
  for (const auto& cell : cells_) cell->Snapshot(items);
  return items;
}

Subtask Runtime::subtask() const { return {setting.job_id, setting.attempt, setting.subtask, setting.parallelism}; }

bool Runtime::CanHaveKeyedState() const { return setting.keyed || step_.node.keeps_state_after_end; }

Outlet* Runtime::SideOutlet(std::string_view name, const std::string& type_tag) {
  for (size_t i = 0; i < step_.side_outputs.size(); ++i) {
    const auto& [own_name, own_tag] = step_.side_outputs[i];
    if (own_name != name) continue;
    if (own_tag != &type_tag && *own_tag != type_tag)
      Fail("two side outputs of different types are named '" + own_name + "'");
    return &outlets_[i + 1];
  }
  return nullptr;
}

void Runtime::EmitWatermark(int64_t watermark) {
  for (Outlet& outlet : outlets_) outlet.Flush();
  host.EmitWatermark(watermark);
}

void Runtime::EmitVersionEnd() {
  for (Outlet& outlet : outlets_) outlet.Flush();
  host.EmitVersionEnd();
}

void Runtime::MoveTo(abi::Clock clock, uint32_t timer_key, int64_t timer_time) {
  MoveOffRows();
  has_key = true;
  key = timer_key;
  if (clock == abi::Clock::kEvent) time = timer_time;
}

void Runtime::MoveOffRows() {
  has_key = false;
  time = std::min(host.Watermark(), abi::kEndOfTime - 1) + 1;
}

void Runtime::PassOn(const abi::Rows& input, std::span<const uint32_t> rows, const int64_t* times,
                     ColumnBuilder* added) {
  if (rows.empty()) return;
  const auto take = [&](const auto* all, auto& taken) -> decltype(all) {
    if (all == nullptr || rows.size() == input.records.size) return all;
    taken.clear();
    for (const uint32_t index : rows) taken.push_back(all[index]);
    return taken.data();
  };
  abi::Rows passed{added != nullptr ? added->View() : abi::Column(),
                   take(times != nullptr ? times : input.times, passed_times_), take(input.changes, passed_changes_),
                   nullptr, rows.data()};
  passed.records.size = rows.size();
  host.Emit(0, passed);
}

uint32_t DeclareTable(Runtime& runtime, const std::string& name, Duration ttl, const abi::Type& value,
                      const std::optional<abi::Type>& item,
                      void (*convert)(std::string_view bytes, const abi::Type& stored, std::string& converted)) {
  if (!runtime.CanHaveKeyedState())
    Fail("state '" + name + "' is kept by key; call KeyBy first, or use weir::OperatorState");
  if (ttl < Duration()) Fail("state '" + name + "' has a negative TTL");
  abi::Type type = RowOf({Named(value, "$value")});
  if (item) type.fields.push_back(Named(*item, "$key"));
  const auto migrate = [type, convert](const abi::Type& stored) -> abi::StateDeclaration::Converter {
    if (stored.fields.size() != type.fields.size()) Fail("it was stored as another kind of state");
    if (type.fields.size() > 1 && KeyShape(stored.fields[1]) != KeyShape(type.fields[1]))
      Fail("its keys were stored as " + SqlType(stored.fields[1]) + ", but are now " + SqlType(type.fields[1]) +
           "; a key's type cannot change");
    CheckMigration(stored.fields[0], type.fields[0], "its value");
    return [old = stored.fields[0], convert](std::string_view bytes, std::string& converted) {
      convert(bytes, old, converted);
    };
  };
  return runtime.host.Declare({name, item.has_value(), type, ttl.count(), migrate});
}

std::string ShareHeader(const Runtime& runtime, std::string_view name) {
  std::string header(1, kShareFormatVersion);
  PutCell<Encoding::kStored>(header, name);
  PutRaw(header, runtime.setting.subtask);
  return header;
}

std::vector<StoredShare> RestoredShares(const Runtime& runtime, std::string_view name) {
  std::vector<StoredShare> shares;
  for (std::string_view item : runtime.setting.restored) {
    if (TakeRaw<char>(item) != kShareFormatVersion) Fail("the operator's state was stored by a later release of Weir");
    if (TakeCell<Encoding::kStored, std::string_view>(item) != name) continue;
    const auto subtask = TakeRaw<uint32_t>(item);
    shares.push_back({subtask, item});
  }
  std::ranges::sort(shares, {}, &StoredShare::subtask);
  return shares;
}

}  // namespace detail
}  // namespace weir::inline sdk
