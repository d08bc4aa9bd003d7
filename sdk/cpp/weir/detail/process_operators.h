// The operators of process functions, with one input, two, or a broadcast state.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "weir/detail/row_operators.h"
#include "weir/state.h"

namespace weir::inline sdk {
namespace detail {

// Key is void for a stream without keys.
template <typename Key, typename Out>
using ContextFor = std::conditional_t<std::is_void_v<Key>, Context<Out>,
                                      KeyedContext<std::conditional_t<std::is_void_v<Key>, int, Key>, Out>>;

// A process function is a lambda, or has a method Process.
template <typename Function, typename... Arguments>
concept Processes = std::invocable<Function&, Arguments...> ||
                    requires(Function function, Arguments... arguments) { function.Process(arguments...); };

template <typename Function, typename... Arguments>
void CallProcess(Function& function, Arguments&... arguments) {
  if constexpr (std::invocable<Function&, Arguments&...>) {
    function(arguments...);
  } else {
    function.Process(arguments...);
  }
}

// `Shared` is the map of a broadcast state, which the function is given before its context, or nothing.
template <typename In, typename Key, typename Out, typename Function, typename... Shared>
class ProcessBase : public Unary<In, Function> {
 public:
  ProcessBase(abi::Host& engine, const Step& step, const Function& function)
      : Unary<In, Function>(engine, step, function) {
    this->takes_timers = kTakesTimers;
  }

  void OnTimer(abi::Clock clock, uint32_t timer_key, int64_t timer_time) override {
    this->MoveTo(clock, timer_key, timer_time);
    const Timer timer{FromMillis(timer_time), clock};
    if constexpr (kTakesTimers) this->function_.OnTimer(timer, std::as_const(std::get<Shared>(shared_))..., context_);
  }

  void Finish() override {
    this->MoveOffRows();
    if constexpr (kFinishes) this->function_.Finish(context_);
  }

 protected:
  using OwnContext = ContextFor<Key, Out>;
  static constexpr bool kTakesTimers = requires(Function function, OwnContext context) {
    function.OnTimer(Timer(), std::declval<const Shared&>()..., context);
  };
  static constexpr bool kFinishes = requires(Function function, OwnContext context) { function.Finish(context); };
  static_assert(
      kTakesTimers || !requires { &Function::OnTimer; },
      "weir: OnTimer must take what Process takes, with a const weir::Timer& in place of the record");
  static_assert(
      kFinishes || !requires { &Function::Finish; }, "weir: Finish must take only the context that Process takes");

  OwnContext context_{*this};
  std::tuple<Shared...> shared_;
};

template <typename In, typename Key, typename Out, typename Function>
class ProcessOperator final : public ProcessBase<In, Key, Out, Function> {
 public:
  using ProcessOperator::ProcessBase::ProcessBase;

  void Process(uint32_t /*input*/, const abi::Rows& rows) override {
    this->ForEachRow(this->reader_, rows,
                     [&](const In& record) { CallProcess(this->function_, record, this->context_); });
  }
};

template <typename First, typename Second, typename Key, typename Out, typename Function>
class CoProcessOperator final : public ProcessBase<First, Key, Out, Function> {
 public:
  using CoProcessOperator::ProcessBase::ProcessBase;

  void Process(uint32_t input, const abi::Rows& rows) override {
    if (input == 0) {
      this->ForEachRow(this->reader_, rows,
                       [&](const First& record) { this->function_.ProcessFirst(record, this->context_); });
    } else {
      this->ForEachRow(second_, rows,
                       [&](const Second& record) { this->function_.ProcessSecond(record, this->context_); });
    }
  }

 private:
  RecordReader<Second> second_{this->setting.inputs[1]};
};

// Holds a broadcast state, as the one copy that is checkpointed. It sends the readers its changes, and after a restore
// its whole content, and tells them when what they have is a whole version.
template <typename In, typename K, typename V, typename Function>
class BroadcastHolder final : public Unary<In, Function> {
 public:
  BroadcastHolder(abi::Host& engine, const Step& step, const Function& function)
      : Unary<In, Function>(engine, step, function),
        awaits_load_(step.node.inputs[0].spread == abi::Node::Spread::kVersionsToOne) {}

  [[nodiscard]] int64_t NextWakeUp() const override { return replayed_ ? abi::kEndOfTime : 0; }
  void WakeUp() override { Replay(); }

  void Process(uint32_t /*input*/, const abi::Rows& rows) override {
    Replay();
    this->ForEachRow(this->reader_, rows, [&](const In& record) {
      UseTheOneKey();
      const bool retracts = rows.changes != nullptr && Change<int>{rows.changes[this->row]}.retracts();
      if constexpr (requires { this->function_.Retract(record, state_); }) {
        if (retracts) return this->function_.Retract(record, state_);
      }
      if (kIsChange<In> || !retracts) this->function_(record, state_);
    });
    whole_->items.clear();
    if (!awaits_load_) MarkWhole();
  }

  void EndVersion() override {
    Replay();
    MarkWhole();
  }

 private:
  void UseTheOneKey() {
    this->has_key = true;
    this->key = 0;
  }

  void Replay() {
    if (std::exchange(replayed_, true)) return;
    UseTheOneKey();
    entries_->Scan(nullptr, [&](const K& item, const V& value) {
      return this->outlet().Add(std::tuple<K, V, bool>(item, value, true)), true;
    });
    if (!awaits_load_ || !whole_->items.empty()) MarkWhole();
  }

  void MarkWhole() {
    whole_->items = {1};
    this->EmitVersionEnd();
  }

  // The input then ends the versions. Otherwise each batch is one.
  const bool awaits_load_;
  bool replayed_ = false;
  std::shared_ptr<MapCell<K, V>> entries_ = MakeCell<MapCell<K, V>>(*this, "broadcast", Duration());
  // Has an item while the entries are a whole version.
  std::shared_ptr<ItemsCell<int>> whole_ = MakeCell<ItemsCell<int>>(*this, "$whole", Deal::kSplit);
  BroadcastState<K, V> state_{*this, *entries_};
};

// The function of Stream::BroadcastBy.
template <typename In, typename K, typename Selector>
struct KeepLatest {
  using Value = Plain<In>;

  void operator()(const In& record, BroadcastState<K, Value>& state) { state.Put(selector(record), PlainOf(record)); }
  // The row that replaces this one may have come first.
  void Retract(const In& record, BroadcastState<K, Value>& state) {
    const K key = selector(record);
    const std::optional<Value> held = state.Get(key);
    if (held && Encode<Encoding::kStored>(*held, buffers[0]) == Encode<Encoding::kStored>(PlainOf(record), buffers[1]))
      state.Erase(key);
  }

  Selector selector;
  std::array<std::string, 2> buffers{};
};

template <typename In, typename Key, typename Out, typename K, typename V, typename Function>
class BroadcastReader final : public ProcessBase<In, Key, Out, Function, std::map<K, V>> {
 public:
  using BroadcastReader::ProcessBase::ProcessBase;

  void Process(uint32_t input, const abi::Rows& rows) override {
    if (input == 1) return this->ForEachRow(changes_, rows, [&](const Entry& entry) { pending_.push_back(entry); });
    this->ForEachRow(this->reader_, rows, [&](const In& record) {
      CallProcess(this->function_, record, std::as_const(entries_), this->context_);
    });
  }

  void EndVersion() override {
    for (auto& [item, value, present] : std::exchange(pending_, {})) {
      if (present) {
        entries_.insert_or_assign(std::move(item), std::move(value));
      } else {
        entries_.erase(item);
      }
    }
  }

 private:
  using Entry = std::tuple<K, V, bool>;

  RecordReader<Entry> changes_{this->setting.inputs[1]};
  std::vector<Entry> pending_;
  std::map<K, V>& entries_ = std::get<0>(this->shared_);
};

}  // namespace detail
}  // namespace weir::inline sdk
