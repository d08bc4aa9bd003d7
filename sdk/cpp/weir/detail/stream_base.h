// What all kinds of streams share.
#pragma once

#include <concepts>
#include <string>
#include <utility>
#include <vector>

#include "weir/detail/runtime.h"

namespace weir::inline sdk {

template <typename T>
class Stream;

namespace detail {

using Spread = abi::Node::Spread;

// An output of a step, and the way in which its reader takes it.
struct Tap {
  [[nodiscard]] Step& step() const { return graph->step(input.node); }
  [[nodiscard]] Tap With(Spread spread, std::optional<uint32_t> key = std::nullopt) const {
    return {graph, {input.node, input.output, spread, key}};
  }

  Graph* graph = nullptr;
  abi::Node::Input input;
};

// The function is tried only if no mistake has been reported before it.
template <typename T, typename Function, typename... Arguments>
concept Calls = Record<T> && std::invocable<Function&, Arguments...>;

template <typename T, typename Function, typename... Arguments>
struct ResultOfCall {
  using Type = Mistake;
};
template <typename T, typename Function, typename... Arguments>
  requires Calls<T, Function, Arguments...>
struct ResultOfCall<T, Function, Arguments...> {
  using Type = std::remove_cvref_t<std::invoke_result_t<Function&, Arguments...>>;
};
template <typename T, typename Function, typename... Arguments>
using ResultOf = typename ResultOfCall<T, Function, Arguments...>::Type;

// A sink has no output.
Tap AddOperator(std::string name, const std::vector<Tap>& inputs, std::optional<abi::Type> output, Place place);

// Adds an Op(host, step, arguments...), unless a mistake has been reported.
template <typename Out, typename Op, bool kSound, typename... Arguments>
Stream<Out> Then(std::string name, const std::vector<Tap>& inputs, Place place, Arguments... arguments) {
  RequireRecord<Out>();
  const Tap tap = AddOperator(std::move(name), inputs, RowType<Out>(), place);
  tap.step().node.emits_changes = kIsChange<Out>;
  if constexpr (kSound && Record<Out>) tap.step().make_operator = FactoryOf<Op>(std::move(arguments)...);
  return Stream<Out>(tap);
}

// The same for an operator that passes on its input's rows, with the columns `added`.
template <typename T, typename Op, bool kSound, typename... Arguments>
Tap ThenSame(std::string name, const Tap& input, const abi::Type& added, Place place, Arguments... arguments) {
  const Tap tap = AddOperator(std::move(name), {input}, added, place);
  tap.step().node.extends_input = tap.step().node.passes_changes = true;
  tap.step().node.emits_changes = kIsChange<T>;
  if constexpr (kSound) tap.step().make_operator = FactoryOf<Op>(std::move(arguments)...);
  return tap;
}

void SetName(Step& step, std::string name);
void SetUid(Step& step, std::string uid);
void SetParallelism(Step& step, uint32_t subtasks);

// These set something of the step that was added last.
template <typename Self>
class Configurable {
 public:
  // For plans, status and errors.
  Self Name(std::string name) const { return SetName(tap_.step(), std::move(name)), self(); }
  // Names its state, which then survives any change to the job around it. Made of a-z, 0-9 and -.
  Self Uid(std::string uid) const { return SetUid(tap_.step(), std::move(uid)), self(); }
  // The most subtasks that it has. The job starts with at least that parallelism.
  Self Parallelism(uint32_t subtasks) const { return SetParallelism(tap_.step(), subtasks), self(); }

  // For the SDK's own use.
  [[nodiscard]] const Tap& tap() const { return tap_; }

 protected:
  Tap tap_;

 private:
  friend Self;
  explicit Configurable(Tap tap) : tap_(tap) {}
  const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace detail
}  // namespace weir::inline sdk
