// State as one subtask sees it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weir/detail/runtime.h"

namespace weir::inline sdk {
namespace detail {

// `item` is the type of a map's keys.
uint32_t DeclareTable(Runtime& runtime, const std::string& name, Duration ttl, const abi::Type& value,
                      const std::optional<abi::Type>& item,
                      void (*convert)(std::string_view bytes, const abi::Type& stored, std::string& converted));

template <typename T>
void Convert(std::string_view bytes, const abi::Type& stored, std::string& converted) {
  PutValue<Encoding::kStored>(converted, Decode<Encoding::kStored, T>(bytes, &stored));
}

// Each key's value is decoded at its first use in a round, and encoded at the round's end if it has changed.
template <typename T>
class ValueCell final : public StateCell {
 public:
  struct Slot {
    T value{};
    bool loaded = false;
    bool present = false;
    bool changed = false;
  };

  ValueCell(Runtime& runtime, const std::string& name, Duration ttl)
      : runtime_(runtime), table_(DeclareTable(runtime, name, ttl, Codec<T>::Type(), std::nullopt, Convert<T>)) {}

  Slot& Current() {
    const uint32_t key = runtime_.RequireKey();
    Slot& slot = slots_[key];
    if (slot.loaded) return slot;
    std::optional<std::string_view> bytes = runtime_.host.GetValue(table_, key);
    if (bytes) TakeValue<Encoding::kStored>(*bytes, slot.value);
    slot.loaded = true;
    slot.present = bytes.has_value();
    loaded_.push_back(key);
    return slot;
  }

  void BeginRound(size_t keys) override { slots_.resize(std::max(keys, slots_.size())); }

  void EndRound() override {
    for (const uint32_t key : loaded_) {
      Slot& slot = slots_[key];
      if (slot.changed)
        runtime_.host.PutValue(
            table_, key,
            slot.present ? std::optional(Encode<Encoding::kStored>(slot.value, runtime_.value_buffer)) : std::nullopt);
      slot.loaded = slot.changed = false;
    }
    loaded_.clear();
  }

 private:
  Runtime& runtime_;
  const uint32_t table_;
  std::vector<Slot> slots_;
  std::vector<uint32_t> loaded_;
};

// The current key's map, in order of K.
template <typename K, typename V>
class MapCell final : public StateCell {
 public:
  MapCell(Runtime& runtime, const std::string& name, Duration ttl)
      : runtime_(runtime), table_(DeclareTable(runtime, name, ttl, Codec<V>::Type(), Codec<K>::Type(), Convert<V>)) {}

  [[nodiscard]] size_t size() const { return runtime_.host.CountItems(table_, runtime_.RequireKey()); }
  [[nodiscard]] bool empty() const { return !runtime_.host.SeekItem(table_, runtime_.RequireKey(), ""); }

  // False, with `value` untouched, if there is none.
  bool Get(const K& item, V& value) const {
    std::optional<std::string_view> bytes = runtime_.host.GetItem(table_, runtime_.RequireKey(), KeyOf(item));
    if (bytes) TakeValue<Encoding::kStored>(*bytes, value);
    return bytes.has_value();
  }
  void Put(const K& item, const V& value) {
    runtime_.host.PutItem(table_, runtime_.RequireKey(), KeyOf(item),
                          Encode<Encoding::kStored>(value, runtime_.value_buffer));
  }
  void Erase(const K& item) { runtime_.host.PutItem(table_, runtime_.RequireKey(), KeyOf(item), std::nullopt); }

  // Calls visit(item, value) from the first item at or after `*from`, until it gives false. It may change the map.
  template <typename Visit>
  void Scan(const K* from, const Visit& visit) const {
    std::string next(from != nullptr ? KeyOf(*from) : "");
    K item{};
    V value{};
    while (auto found = runtime_.host.SeekItem(table_, runtime_.RequireKey(), next)) {
      (next = found->first).push_back(0);
      TakeValue<Encoding::kKey>(found->first, item);
      TakeValue<Encoding::kStored>(found->second, value);
      if (!visit(std::as_const(item), value)) return;
    }
  }

  // Erases the items before the first for which `goes(item)` is false.
  template <typename Goes>
  void EraseWhile(const Goes& goes) {
    const uint32_t key = runtime_.RequireKey();
    std::string last;
    while (const auto found = runtime_.host.SeekItem(table_, key, last)) {
      if (!goes(Decode<Encoding::kKey, K>(found->first))) return;
      runtime_.host.PutItem(table_, key, last = found->first, std::nullopt);
    }
  }

  [[nodiscard]] int64_t NextSequence() const { return runtime_.host.NextSequence(); }

 private:
  std::string_view KeyOf(const K& item) const { return Encode<Encoding::kKey>(item, runtime_.key_buffer); }

  Runtime& runtime_;
  const uint32_t table_;
};

// One subtask's part of an operator's state, as it was stored.
struct StoredShare {
  uint32_t subtask = 0;
  std::string_view packed;
};
// All that were stored under `name`, in order of subtask.
std::vector<StoredShare> RestoredShares(const Runtime& runtime, std::string_view name);
// What the packed items are to follow.
std::string ShareHeader(const Runtime& runtime, std::string_view name);

// How the items of an operator's state are dealt out when the job is restored.
enum class Deal : uint8_t {
  // Each to one subtask: the same one, unless the parallelism has changed.
  kSplit,
  kAllToEach,
};

template <typename T>
class ItemsCell final : public StateCell {
 public:
  ItemsCell(Runtime& runtime, const std::string& name, Deal deal) : header_(ShareHeader(runtime, name)) {
    const std::vector<StoredShare> shares = RestoredShares(runtime, name);
    const abi::Setting& own = runtime.setting;
    size_t dealt = 0;
    for (const StoredShare& share : shares) {
      for (T& item : Unpack<std::vector<T>>(share.packed, "state '" + name + "'")) {
        const size_t taker = shares.size() == own.parallelism ? share.subtask : dealt++ % own.parallelism;
        if (deal == Deal::kAllToEach || taker == own.subtask) items.push_back(std::move(item));
      }
    }
  }

  void Snapshot(std::vector<std::string>& stored) override { Pack(items, stored.emplace_back(header_)); }

  std::vector<T> items;

 private:
  const std::string header_;
};

template <typename Cell, typename Setting>
std::shared_ptr<Cell> MakeCell(Runtime& runtime, const std::string& name, Setting setting) {
  runtime.ClaimName(name);
  auto cell = std::make_shared<Cell>(runtime, name, setting);
  runtime.AddCell(cell);
  return cell;
}

// The state objects that users declare. When an operator copies its function, their copies get that subtask's cell.
template <typename Cell, typename Setting, typename... Stored>
class StateHandle {
 public:
  StateHandle(const StateHandle& other) : name_(other.name_), setting_(other.setting_), cell_(other.cell_) {
    if constexpr ((Storable<Stored> && ...)) {
      if (Runtime* runtime = Runtime::Binding()) cell_ = MakeCell<Cell>(*runtime, name_, setting_);
    }
  }
  StateHandle& operator=(const StateHandle&) = delete;
  ~StateHandle() = default;

 protected:
  StateHandle(std::string name, Setting setting) : name_(std::move(name)), setting_(setting) {
    (RequireStorable<Stored>(), ...);
  }

  Cell& cell() const {
    if (!cell_)
      Fail("state '" + name_ + "' belongs to no operator; make it a member of the function, or capture it by value");
    return *cell_;
  }

 private:
  std::string name_;
  Setting setting_;
  std::shared_ptr<Cell> cell_;
};

}  // namespace detail
}  // namespace weir::inline sdk
