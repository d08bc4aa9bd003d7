// The operators that look at one row at a time.
#pragma once

#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "weir/context.h"

namespace weir::inline sdk {
namespace detail {

// An operator with one input and one function of the user's.
template <typename In, typename Function>
class Unary : public Runtime {
 public:
  Unary(abi::Host& engine, const Step& step, const Function& function)
      : Runtime(engine, step), function_(Bind(function)) {
    OpenFunction(function_, *this);
  }

 protected:
  Function function_;
  RecordReader<In> reader_{setting.inputs[0]};
};

// Serves Map too, and a sink that is only a function.
template <typename In, typename Out, typename Function, typename Apply>
class FlatMapOperator final : public Unary<In, Function> {
 public:
  using Unary<In, Function>::Unary;

  void Process(uint32_t /*input*/, const abi::Rows& rows) override {
    this->ForEachRow(this->reader_, rows, [&](const In& record) {
      if (!kIsChange<In> && rows.changes != nullptr) this->change = rows.changes[this->row];
      Apply()(this->function_, record, output_);
    });
  }

 private:
  Output<Out> output_{*this};
};

struct ApplyMap {
  void operator()(auto& function, const auto& record, auto& output) const {
    output.Emit(std::invoke(function, record));
  }
};
struct ApplyFlatMap {
  void operator()(auto& function, const auto& record, auto& output) const { function(record, output); }
};
struct ApplyEach {
  void operator()(auto& function, const auto& record, auto& /*output*/) const { function(record); }
};

template <typename In, typename Function>
class FilterOperator final : public Unary<In, Function> {
 public:
  using Unary<In, Function>::Unary;

  void Process(uint32_t /*input*/, const abi::Rows& rows) override {
    kept_.clear();
    this->ForEachRow(this->reader_, rows, [&](const In& record) {
      if (std::invoke(this->function_, record)) kept_.push_back(this->row);
    });
    this->PassOn(rows, kept_);
  }

 private:
  std::vector<uint32_t> kept_;
};

inline std::span<const uint32_t> FirstRows(size_t count, std::vector<uint32_t>& rows) {
  for (size_t row = rows.size(); row < count; ++row) rows.push_back(row);
  return {rows.data(), count};
}

// Stands where only the way in which rows are spread is to change.
class PassOperator final : public Runtime {
 public:
  using Runtime::Runtime;
  void Process(uint32_t /*input*/, const abi::Rows& rows) override { PassOn(rows, FirstRows(rows.records.size, all_)); }

 private:
  std::vector<uint32_t> all_;
};

template <typename Key>
abi::Type KeyColumnType() {
  return RowOf({Named(Codec<Key>::Type(), "key")});
}

// Adds the key as a last column.
template <typename In, typename Key, typename Function>
class KeyOperator final : public Unary<In, Function> {
 public:
  using Unary<In, Function>::Unary;

  void Process(uint32_t /*input*/, const abi::Rows& rows) override {
    keys_.Clear();
    this->ForEachRow(this->reader_, rows, [&](const In& record) {
      Codec<Key>::Append(keys_.child(0), std::invoke(this->function_, record));
    });
    this->PassOn(rows, FirstRows(rows.records.size, all_), nullptr, &keys_);
  }

 private:
  ColumnBuilder keys_{KeyColumnType<Key>()};
  std::vector<uint32_t> all_;
};

// A batch is cut only where a row is behind a watermark that has not yet been emitted.
template <typename In, typename Function, typename Generator>
class TimeOperator final : public Unary<In, Function> {
 public:
  TimeOperator(abi::Host& engine, const Step& step, const Function& function, const Generator& generator)
      : Unary<In, Function>(engine, step, function), generator_(this->Bind(generator)) {}

  void Process(uint32_t /*input*/, const abi::Rows& rows) override {
    const std::span<const uint32_t> all = FirstRows(rows.records.size, all_);
    times_.clear();
    size_t first = 0;
    this->ForEachRow(this->reader_, rows, [&](const In& record) {
      const Timestamp stamp = TimeOf(record);
      if (ToMillis(stamp) <= watermark_ && watermark_ > emitted_) {
        this->PassOn(rows, all.subspan(first, this->row - first), times_.data());
        first = this->row;
        Announce();
      }
      times_.push_back(ToMillis(stamp));
      Raise(generator_.OnRow(record, stamp));
    });
    this->PassOn(rows, all.subspan(first), times_.data());
    Announce();
  }

  [[nodiscard]] int64_t NextWakeUp() const override { return kTicks ? next_tick_ : abi::kEndOfTime; }

  void WakeUp() override {
    constexpr int64_t kTickMillis = 200;
    next_tick_ = this->host.Now() + kTickMillis;
    if constexpr (kTicks) Raise(generator_.OnTick(FromMillis(this->host.Now())));
    Announce();
  }

 private:
  static constexpr bool kTicks = requires(Generator generator) { generator.OnTick(Timestamp()); };

  Timestamp TimeOf(const In& record) {
    if constexpr (std::is_same_v<Function, std::nullptr_t>) {
      return FromMillis(std::max(this->host.Now(), watermark_ + 1));
    } else {
      return std::chrono::floor<Duration>(std::invoke(this->function_, record));
    }
  }
  void Raise(std::optional<Timestamp> watermark) {
    if (watermark) watermark_ = std::max(watermark_, ToMillis(*watermark));
  }
  void Announce() {
    if (watermark_ > emitted_) this->EmitWatermark(emitted_ = watermark_);
  }

  Generator generator_;
  int64_t watermark_ = abi::kNoTime;
  int64_t emitted_ = abi::kNoTime;
  int64_t next_tick_ = 0;
  std::vector<uint32_t> all_;
  std::vector<int64_t> times_;
};

struct BoundedLateness {
  std::optional<Timestamp> OnRow(const auto& /*record*/, Timestamp time) const {
    return time > Timestamp::min() + lateness ? std::optional(time - lateness - Duration(1)) : std::nullopt;
  }
  Duration lateness;
};

struct FollowsTheClock {
  static std::optional<Timestamp> OnRow(const auto& /*record*/, Timestamp time) { return time - Duration(1); }
  static std::optional<Timestamp> OnTick(Timestamp now) { return now - Duration(1); }
};

}  // namespace detail
}  // namespace weir::inline sdk
