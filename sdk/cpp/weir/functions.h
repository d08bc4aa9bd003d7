// Functions in C++ for SQL. Their SQL types follow from their C++ types. A row that has NULL for an argument that is
// no std::optional gives NULL, or no rows, or is left out of an aggregate.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "weir/detail/graph.h"
#include "weir/detail/user_functions.h"

namespace weir::inline sdk {

class Functions {
 public:
  explicit Functions(detail::Graph& graph) : graph_(&graph) {}

  // The planner may call it once for equal arguments, or move the call.
  template <typename Callable>
  void Scalar(std::string name, Callable callable) const {
    Add(std::move(name), abi::Signature::Role::kScalar, std::move(callable), false);
  }
  // For one whose result can differ between calls, as a random number does.
  template <typename Callable>
  void VaryingScalar(std::string name, Callable callable) const {
    Add(std::move(name), abi::Signature::Role::kScalar, std::move(callable), true);
  }
  // It returns a std::vector of its rows, for LATERAL TABLE(name(...)).
  template <typename Callable>
  void Table(std::string name, Callable callable) const {
    Add(std::move(name), abi::Signature::Role::kTable, std::move(callable), false);
  }

  // See AggregatingState; Add takes the arguments. Over rows that can be updated, it should also have a Retract that
  // undoes an Add. Otherwise each group's values are kept, and added up again at each change.
  template <typename Aggregator>
  void Aggregate(std::string name) const {
    constexpr bool kSound = requires(Aggregator sum) {
      detail::PrototypeOf(&Aggregator::Add);
      sum.Merge(std::as_const(sum));
      std::as_const(sum).Result();
    };
    static_assert(kSound,
                  "weir: an aggregate for SQL needs one Add(arguments...) that is no template, Merge(const Aggregate&) "
                  "and Result() const");
    if constexpr (kSound) {
      using Form = decltype(detail::PrototypeOf(&Aggregator::Add));
      using Result = std::remove_cvref_t<decltype(std::declval<const Aggregator&>().Result())>;
      Form::Require();
      detail::RequireStorable<Aggregator>();
      detail::RequireStorable<Result>();
      if constexpr (Form::kStorable && detail::Storable<Aggregator> && detail::Storable<Result>) {
        graph_->AddFunction({std::move(name), abi::Signature::Role::kAggregate, Form::Types(),
                             detail::Codec<Result>::Type(), false, detail::Retracts<Aggregator>},
                            [] { return std::make_unique<detail::AggregateFunction<Form, Aggregator, Result>>(); });
      }
    }
  }

 private:
  template <typename Callable>
  void Add(std::string name, abi::Signature::Role role, Callable callable, bool varies) const {
    constexpr bool kSound = requires { detail::PrototypeOf(callable); };
    static_assert(kSound, "weir: a function for SQL must name the types of its arguments; it cannot take auto");
    if constexpr (kSound) {
      using Form = decltype(detail::PrototypeOf(callable));
      Form::Require();
      detail::RequireStorable<typename Form::Returns>();
      if constexpr (Form::kStorable && detail::Storable<typename Form::Returns>) {
        graph_->AddFunction(
            {std::move(name), role, Form::Types(), detail::Codec<typename Form::Returns>::Type(), varies, false},
            [callable] { return std::make_unique<detail::ScalarFunction<Form, Callable>>(callable); });
      }
    }
  }

  detail::Graph* graph_;
};

}  // namespace weir::inline sdk
