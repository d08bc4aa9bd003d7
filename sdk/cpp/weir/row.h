// Records whose columns are known only once the job is planned.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weir/detail/column_builder.h"
#include "weir/types.h"

namespace weir::inline sdk {

// A value of any SQL type.
struct Value {
  // A DECIMAL: `unscaled` divided by 10 to the power of `scale`.
  struct Number {
    __int128_t unscaled = 0;
    int scale = 0;
    friend bool operator==(const Number&, const Number&) = default;
  };
  using Time = std::chrono::sys_time<std::chrono::microseconds>;
  // An ARRAY's elements, a ROW's fields, or for a MAP a List of key and value for each entry.
  using List = std::vector<Value>;

  // NULL.
  Value() = default;
  Value(std::nullopt_t /*null*/) {}
  Value(bool value) : data(value) {}
  template <std::integral T>
  Value(T value) : data(static_cast<int64_t>(value)) {}
  Value(double value) : data(value) {}
  Value(Number value) : data(value) {}
  Value(const char* value) : data(std::string(value)) {}
  Value(std::string value) : data(std::move(value)) {}
  Value(Date value) : data(value) {}
  Value(Timestamp value) : data(Time(value)) {}
  Value(Time value) : data(value) {}
  Value(List value) : data(std::move(value)) {}

  [[nodiscard]] bool is_null() const { return data.index() == 0; }

  // Throws unless it holds a T. Any integer type serves for an integer, and double for any number.
  template <typename T>
  [[nodiscard]] T As() const {
    if constexpr (std::is_same_v<T, Timestamp>) {
      return std::chrono::floor<Duration>(As<Time>());
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(ToDouble());
    } else {
      using Held = std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, int64_t, T>;
      if (!std::holds_alternative<Held>(data)) FailToBe(Value(Held()));
      return static_cast<T>(std::get<Held>(data));
    }
  }
  friend bool operator==(const Value& a, const Value& b) { return a.data == b.data; }

  // TIME and intervals are integers, as in the engine's columns. BYTES are a string.
  std::variant<std::monostate, bool, int64_t, double, Number, std::string, Date, Time, List> data;

 private:
  [[nodiscard]] double ToDouble() const;
  [[noreturn]] void FailToBe(const Value& wanted) const;
};

class Row {
 public:
  Row() = default;
  // The columns of such a row are those that Stream::Returns declares.
  Row(std::initializer_list<Value> values) : values_(values) {}
  explicit Row(std::vector<Value> values) : values_(std::move(values)) {}

  [[nodiscard]] size_t size() const { return values_.size(); }
  // These throw if there is no such column. Only a row that has come from a stream knows its names.
  [[nodiscard]] const std::string& name(size_t index) const;
  const Value& operator[](size_t index) const { return values_.at(index); }
  Value& operator[](size_t index) { return values_.at(index); }
  const Value& operator[](std::string_view name) const { return values_[IndexOf(name)]; }
  Value& operator[](std::string_view name) { return values_[IndexOf(name)]; }

  friend bool operator==(const Row& a, const Row& b) { return a.values_ == b.values_; }

  // For the SDK's own use.
  void Load(const abi::Column& records, size_t row, const std::shared_ptr<const abi::Type>& type);
  void AppendTo(detail::ColumnBuilder& records, const abi::Type& type) const;

 private:
  [[nodiscard]] size_t IndexOf(std::string_view name) const;

  std::shared_ptr<const abi::Type> type_;
  std::vector<Value> values_;
};

}  // namespace weir::inline sdk
