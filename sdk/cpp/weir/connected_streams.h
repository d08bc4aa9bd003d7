// Process functions, on one stream or two. See Stream::Connect.
#pragma once

#include <map>
#include <utility>

#include "weir/detail/process_operators.h"
#include "weir/detail/stream_base.h"

namespace weir::inline sdk {

// A map that every subtask of its readers holds in memory, and that is checkpointed once. A reader sees a batch of
// changes whole or not at all.
template <typename K, typename V>
class BroadcastStream : public detail::Configurable<BroadcastStream<K, V>> {
 public:
  explicit BroadcastStream(detail::Tap tap) : BroadcastStream::Configurable(tap) {}

  // The readers' other rows wait until the source has been read once, and then see each version of it whole, without
  // the rows that a watched file has lost. The job ends with its other inputs. Between the source and this there may
  // be only Map, Filter and FlatMap.
  BroadcastStream WaitForFirstLoad() const {
    this->tap_.step().node.inputs[0].spread = detail::Spread::kVersionsToOne;
    return *this;
  }
};

// Key is void if the streams have none.
template <typename First, typename Second, typename Key>
class ConnectedStreams {
 public:
  ConnectedStreams(detail::Tap first, detail::Tap second) : first_(first), second_(second) {}

  // As Stream::Process, but the function has the methods ProcessFirst and ProcessSecond. The rows of the two streams
  // come in no fixed order among each other.
  template <typename Out, typename Function>
  Stream<Out> Process(Function function, detail::Place place = detail::Place::current()) const {
    constexpr bool kChecked = detail::Record<First> && detail::Record<Second> && !std::same_as<Key, detail::Mistake>;
    constexpr bool kSound = requires(const First& first, const Second& second, detail::ContextFor<Key, Out>& context) {
      requires kChecked;
      function.ProcessFirst(first, context);
      function.ProcessSecond(second, context);
    };
    static_assert(
        kSound || !kChecked,
        "weir: the function needs ProcessFirst(const First&, context&) and ProcessSecond(const Second&, context&), "
        "where the context is weir::Context<Out>, or weir::KeyedContext<Key, Out> if the streams are keyed");
    return detail::Then<Out, detail::CoProcessOperator<First, Second, Key, Out, Function>, kSound>(
        "CoProcess", {first_, second_}, place, std::move(function));
  }

 private:
  detail::Tap first_;
  detail::Tap second_;
};

template <typename T, typename Key, typename K, typename V>
class StreamWithBroadcast {
 public:
  StreamWithBroadcast(detail::Tap rows, detail::Tap broadcast)
      : rows_(rows), broadcast_(broadcast.With(detail::Spread::kVersionsToAll)) {}

  // As Stream::Process, but Process and OnTimer take a const std::map<K, V>& before the context.
  template <typename Out, typename Function>
  Stream<Out> Process(Function function, detail::Place place = detail::Place::current()) const {
    constexpr bool kChecked =
        detail::Record<T> && detail::Storable<K> && detail::Storable<V> && !std::same_as<Key, detail::Mistake>;
    constexpr bool kSound = requires {
      requires kChecked && detail::Processes<Function, const T&, const std::map<K, V>&, detail::ContextFor<Key, Out>&>;
    };
    static_assert(kSound || !kChecked,
                  "weir: the function must take (const Record&, const std::map<K, V>&, context&), where the context is "
                  "weir::Context<Out>, or weir::KeyedContext<Key, Out> if the stream is keyed");
    return detail::Then<Out, detail::BroadcastReader<T, Key, Out, K, V, Function>, kSound>(
        "BroadcastProcess", {rows_, broadcast_}, place, std::move(function));
  }

 private:
  detail::Tap rows_;
  detail::Tap broadcast_;
};

}  // namespace weir::inline sdk
