// What users' functions emit through, and ask about the row that they are at.
#pragma once

#include <string>
#include <utility>

#include "weir/detail/runtime.h"

namespace weir::inline sdk {

// Names a further output of a process function or a window. Stream::Side gives its stream.
template <typename T>
struct SideOutput {
  std::string name;
};

template <typename Out>
class Output {
 public:
  explicit Output(detail::Runtime& runtime) : runtime_(runtime) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() = default;

  // It has the event time of the row, timer or window that it comes from.
  void Emit(const Out& record) {
    if constexpr (detail::Record<Out>) runtime_.outlet().Add(record);
  }

 protected:
  detail::Runtime& runtime_;
};

// For process functions.
template <typename Out>
class Context : public Output<Out> {
 public:
  using Output<Out>::Output;
  using Output<Out>::Emit;

  // Dropped if nothing reads that output.
  template <typename T>
  void Emit(const SideOutput<T>& output, const std::type_identity_t<T>& record) {
    detail::RequireStorable<T>();
    if constexpr (detail::Storable<T>) {
      if (detail::Outlet* outlet = this->runtime_.SideOutlet(output.name, detail::TypeTag<T>())) outlet->Add(record);
    }
  }

  // The event time of the row or the timer. Throws if the stream has none.
  [[nodiscard]] Timestamp time() const {
    if (!this->runtime_.setting.timed) detail::Fail("the stream has no event time; call WithEventTime on it");
    return detail::FromMillis(this->runtime_.time);
  }
  // No row at or before it is expected. Timestamp::min() until the first.
  [[nodiscard]] Timestamp watermark() const { return detail::FromMillis(this->runtime_.host.Watermark()); }
  // Processing time.
  [[nodiscard]] Timestamp now() const { return detail::FromMillis(this->runtime_.host.Now()); }
};

// kEvent or kProcessing.
using Clock = abi::Clock;

struct Timer {
  Timestamp time;
  Clock clock = Clock::kEvent;
};

// For process functions on keyed streams.
template <typename Key, typename Out>
class KeyedContext : public Context<Out> {
 public:
  using Context<Out>::Context;

  // Of the row or the timer.
  const Key& key() {
    std::string_view bytes = this->runtime_.host.Key(this->runtime_.RequireKey());
    if constexpr (detail::Storable<Key>) detail::TakeValue<detail::Encoding::kKey>(bytes, key_);
    return key_;
  }

  // The function's OnTimer is called for this key once the clock reaches `time`. A key has at most one timer for
  // each time and clock. When the input ends, all event-time timers fire, and the others do not.
  void SetTimer(Timestamp time, Clock clock = Clock::kEvent) {
    if (!this->runtime_.takes_timers)
      detail::Fail("a timer is set, but the function has no OnTimer(const weir::Timer&, context&)");
    if (clock == Clock::kEvent) static_cast<void>(this->time());
    this->runtime_.host.SetTimer(clock, this->runtime_.RequireKey(), detail::ToMillis(time));
  }
  void DeleteTimer(Timestamp time, Clock clock = Clock::kEvent) {
    this->runtime_.host.DeleteTimer(clock, this->runtime_.RequireKey(), detail::ToMillis(time));
  }

 private:
  Key key_{};
};

}  // namespace weir::inline sdk
