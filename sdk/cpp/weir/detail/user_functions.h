// Runs users' functions for SQL.
#pragma once

#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "weir/detail/shape.h"

namespace weir::inline sdk {
namespace detail {

// What an argument is loaded into.
template <typename T>
using Held =
    std::conditional_t<std::is_same_v<std::remove_cvref_t<T>, std::string_view>, std::string, std::remove_cvref_t<T>>;

template <typename Result, typename... Arguments>
struct Prototype {
  using Returns = std::remove_cvref_t<Result>;
  using Takes = std::tuple<Held<Arguments>...>;
  static constexpr bool kStorable = (Storable<Held<Arguments>> && ...);

  static void Require() { (RequireStorable<Held<Arguments>>(), ...); }
  static std::vector<abi::Type> Types() { return {Codec<Held<Arguments>>::Type()...}; }
};

// These are only named, to deduce a prototype.
template <typename Result, typename... Arguments>
Prototype<Result, Arguments...> PrototypeOf(Result (*)(Arguments...));
template <typename Result, typename Class, typename... Arguments>
Prototype<Result, Arguments...> PrototypeOf(Result (Class::*)(Arguments...));
template <typename Result, typename Class, typename... Arguments>
Prototype<Result, Arguments...> PrototypeOf(Result (Class::*)(Arguments...) const);
template <typename Function>
auto PrototypeOf(const Function&) -> decltype(PrototypeOf(&Function::operator()));

template <typename Form>
class ArgumentReader {
 public:
  void Check(const abi::Column& arguments) const { CheckNulls(arguments, nullable_); }

  // False if an argument that is no std::optional is NULL.
  bool Load(const abi::Column& arguments, size_t row) {
    const abi::Column* next = arguments.children.data();
    [[maybe_unused]] const auto load = [&]<typename T>(T& value) {
      const abi::Column& column = *next++;
      if (!kIsOptional<T> && column.nulls != nullptr && column.nulls[row]) return false;
      Codec<T>::Load(column, row, value);
      return true;
    };
    return std::apply([&](auto&... each) { return (load(each) && ...); }, values);
  }

  typename Form::Takes values;

 private:
  static abi::Type NullableArguments() {
    abi::Type row = RowOf(Form::Types());
    for (abi::Type& argument : row.fields) {
      argument.nullable = true;
      argument.name = "argument " + std::to_string(&argument - row.fields.data() + 1);
    }
    return row;
  }

  const abi::Type nullable_ = NullableArguments();
};

// A table function is one that gives a vector.
template <typename Form, typename Callable>
class ScalarFunction final : public abi::Function {
 public:
  explicit ScalarFunction(Callable callable) : callable_(std::move(callable)) {}

  abi::Column Call(const abi::Column& arguments, const uint8_t* skip) override {
    results_.Clear();
    reader_.Check(arguments);
    for (size_t row = 0; row < arguments.size; ++row) {
      if ((skip == nullptr || skip[row] == 0) && reader_.Load(arguments, row)) {
        Codec<typename Form::Returns>::Append(results_, std::apply(callable_, std::as_const(reader_.values)));
      } else {
        results_.AddNull();
      }
    }
    return results_.View();
  }

 private:
  Callable callable_;
  ArgumentReader<Form> reader_;
  ColumnBuilder results_{Codec<typename Form::Returns>::Type()};
};

template <typename Aggregate>
concept Retracts = requires { &Aggregate::Retract; };

template <typename Form, typename Aggregate, typename Result>
class AggregateFunction final : public abi::Function {
 public:
  void Accumulate(const abi::Column& arguments, const ChangeKind* changes, std::span<const uint32_t> rows,
                  std::span<const uint32_t> groups, std::span<std::string> states) override {
    reader_.Check(arguments);
    sums_.clear();
    for (const std::string& state : states) sums_.push_back(Read(state));
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!reader_.Load(arguments, rows[i])) continue;
      [[maybe_unused]] const bool retracts = changes != nullptr && Change<int>{changes[rows[i]]}.retracts();
      std::apply(
          [&](const auto&... values) {
            if constexpr (Retracts<Aggregate>) {
              if (retracts) return void(sums_[groups[i]].Retract(values...));
            }
            sums_[groups[i]].Add(values...);
          },
          reader_.values);
    }
    for (size_t group = 0; group < states.size(); ++group) Write(sums_[group], states[group]);
  }

  void Merge(std::string& state, std::string_view other) override {
    Aggregate sum = Read(state);
    sum.Merge(Read(other));
    Write(sum, state);
  }

  abi::Column Results(std::span<const std::string_view> states) override {
    results_.Clear();
    for (const std::string_view state : states) Codec<Result>::Append(results_, Read(state).Result());
    return results_.View();
  }

 private:
  static Aggregate Read(std::string_view state) {
    return state.empty() ? Aggregate{} : Unpack<Aggregate>(state, "the aggregate's state");
  }
  static void Write(const Aggregate& sum, std::string& state) {
    state.clear();
    Pack(sum, state);
  }

  ArgumentReader<Form> reader_;
  std::vector<Aggregate> sums_;
  ColumnBuilder results_{Codec<Result>::Type()};
};

}  // namespace detail
}  // namespace weir::inline sdk
