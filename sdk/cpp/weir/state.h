// State that survives failures and rescaling. Declare it as a member of a function object, or capture it by value in
// a lambda, under a name that is unique in that function.
//
// Keyed state is that of the current row's or timer's key. With a `ttl`, a key's state goes that long after its
// last change, in processing time. References last until the function returns.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weir/detail/state_cells.h"

namespace weir::inline sdk {

template <typename T>
class ValueState : detail::StateHandle<detail::ValueCell<T>, Duration, T> {
 public:
  explicit ValueState(std::string name, Duration ttl = {}) : ValueState::StateHandle(std::move(name), ttl) {}

  [[nodiscard]] bool has_value() const { return slot().present; }
  // Throws if there is none.
  [[nodiscard]] const T& value() const {
    if (!has_value()) detail::Fail("the state has no value for this key; ask has_value() first");
    return slot().value;
  }
  [[nodiscard]] T value_or(T otherwise) const { return has_value() ? slot().value : std::move(otherwise); }

  // The value to change, which starts as T{}.
  T& Edit() {
    auto& own = slot();
    if (!std::exchange(own.present, true)) own.value = T{};
    own.changed = true;
    return own.value;
  }
  void Set(T value) { Edit() = std::move(value); }
  void Clear() {
    auto& own = slot();
    own.changed = own.changed || own.present;
    own.present = false;
  }

 private:
  auto& slot() const { return this->cell().Current(); }
};

// Each entry is stored by itself, so a change does not rewrite the rest.
template <typename K, typename V>
class MapState : detail::StateHandle<detail::MapCell<K, V>, Duration, K, V> {
 public:
  explicit MapState(std::string name, Duration ttl = {}) : MapState::StateHandle(std::move(name), ttl) {}

  [[nodiscard]] size_t size() const { return this->cell().size(); }
  [[nodiscard]] bool empty() const { return this->cell().empty(); }
  [[nodiscard]] bool contains(const K& key) const { return Get(key).has_value(); }
  [[nodiscard]] std::optional<V> Get(const K& key) const {
    V value{};
    return this->cell().Get(key, value) ? std::optional(std::move(value)) : std::nullopt;
  }
  // In order of key.
  [[nodiscard]] std::vector<std::pair<K, V>> Entries() const {
    std::vector<std::pair<K, V>> entries;
    this->cell().Scan(nullptr, [&](const K& key, const V& value) { return entries.emplace_back(key, value), true; });
    return entries;
  }

  void Put(const K& key, const V& value) { this->cell().Put(key, value); }
  void Erase(const K& key) { this->cell().Erase(key); }
  void Clear() {
    this->cell().EraseWhile([](const K& /*key*/) { return true; });
  }
};

template <typename T>
class ListState : detail::StateHandle<detail::MapCell<int64_t, T>, Duration, T> {
 public:
  explicit ListState(std::string name, Duration ttl = {}) : ListState::StateHandle(std::move(name), ttl) {}

  [[nodiscard]] size_t size() const { return this->cell().size(); }
  [[nodiscard]] bool empty() const { return this->cell().empty(); }
  // In the order in which they were added.
  [[nodiscard]] std::vector<T> Values() const {
    std::vector<T> values;
    this->cell().Scan(nullptr, [&](int64_t /*sequence*/, const T& value) { return values.push_back(value), true; });
    return values;
  }

  void Add(const T& value) { this->cell().Put(this->cell().NextSequence(), value); }
  void Clear() {
    this->cell().EraseWhile([](int64_t /*sequence*/) { return true; });
  }
};

// An Aggregate is a record that is its own accumulator. It starts as Aggregate{}, and has:
//
//   void Add(const Input&);
//   Output Result() const;
//   void Merge(const Aggregate&);   only for session windows and for SQL
template <typename Aggregate>
class AggregatingState {
 public:
  explicit AggregatingState(std::string name, Duration ttl = {}) : state_(std::move(name), ttl) {}

  [[nodiscard]] bool empty() const { return !state_.has_value(); }
  [[nodiscard]] auto Result() const { return empty() ? Aggregate{}.Result() : state_.value().Result(); }

  template <typename... Inputs>
  void Add(const Inputs&... inputs) {
    state_.Edit().Add(inputs...);
  }
  void Clear() { state_.Clear(); }

 private:
  ValueState<Aggregate> state_;
};

// On a restore, kSplit gives each item to one subtask, and kAllToEach gives every subtask all of them.
using Deal = detail::Deal;

// A list that belongs to the subtask rather than to a key. It is held in memory, and stored whole with each checkpoint.
template <typename T>
class OperatorState : detail::StateHandle<detail::ItemsCell<T>, Deal, T> {
 public:
  explicit OperatorState(std::string name, Deal deal = Deal::kSplit)
      : OperatorState::StateHandle(std::move(name), deal) {}

  [[nodiscard]] std::vector<T>& items() { return this->cell().items; }
  [[nodiscard]] const std::vector<T>& items() const { return this->cell().items; }
};

// The map that a broadcast stream maintains. See Stream::BroadcastState.
template <typename K, typename V>
class BroadcastState {
 public:
  BroadcastState(detail::Runtime& runtime, detail::MapCell<K, V>& entries) : runtime_(runtime), entries_(entries) {}

  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] std::optional<V> Get(const K& key) const {
    V value{};
    return entries_.Get(key, value) ? std::optional(std::move(value)) : std::nullopt;
  }

  void Put(const K& key, const V& value) {
    entries_.Put(key, value);
    runtime_.outlet().Add(Entry(key, value, true));
  }
  void Erase(const K& key) {
    entries_.Erase(key);
    runtime_.outlet().Add(Entry(key, V{}, false));
  }
  void Clear() {
    entries_.Scan(nullptr, [&](const K& key, const V& /*value*/) { return Erase(key), true; });
  }

  // As a change travels to the readers: whether the key is present comes last.
  using Entry = std::tuple<K, V, bool>;

 private:
  detail::Runtime& runtime_;
  detail::MapCell<K, V>& entries_;
};

}  // namespace weir::inline sdk
