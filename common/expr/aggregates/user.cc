#include "common/expr/aggregates/user.h"

#include <unordered_map>

#include "common/expr/expr.h"
#include "common/plugin/columns.h"
#include "common/plugin/status_error.h"
#include "common/plugin/user_code.h"
#include "common/plugin/user_function.h"

namespace weir {
namespace {

class Accumulators {
 public:
  Accumulators(LoadedFunction function, std::unique_ptr<abi::Function> instance)
      : function_(std::move(function)), instance_(std::move(instance)) {}

  void Add(std::span<const ColumnPtr> arguments, const Change* changes, Rows rows, Rows groups,
           std::span<std::string> states) const {
    const abi::Column view = ViewAsRow(arguments, arguments.empty() ? 0 : arguments[0]->size());
    Run([&] { instance_->Accumulate(view, reinterpret_cast<const abi::Change*>(changes), rows, groups, states); });
  }
  void Merge(std::string& state, std::string_view other) const {
    Run([&] { instance_->Merge(state, other); });
  }
  [[nodiscard]] ColumnPtr Results(std::span<const std::string_view> states) const {
    abi::Column results;
    Run([&] { results = instance_->Results(states); });
    return CopyOf(results, function_.result);
  }

 private:
  template <typename Call>
  void Run(const Call& call) const {
    if (const Status status = RunUserCode(call); !status.ok()) throw StatusError{function_.Blame(status)};
  }

  LoadedFunction function_;
  std::unique_ptr<abi::Function> instance_;
};

class UserFold final : public Fold {
 public:
  explicit UserFold(Accumulators accumulators) : accumulators_(std::move(accumulators)) {}

  [[nodiscard]] std::vector<Type> StateTypes() const override { return {Type::Bytes().WithNullable(false)}; }
  // Merge cannot be trusted with a difference.
  [[nodiscard]] bool AllowsRetractions() const override { return false; }

  void Add(State state, const FoldInput& input) const override {
    auto* stored = state[0]->mutable_values<std::string_view>();
    std::unordered_map<uint32_t, uint32_t> places;
    std::vector<uint32_t> place_of_row;
    std::vector<std::string> states;
    for (const uint32_t row : input.rows) {
      const auto [place, is_new] = places.try_emplace(input.groups[row], states.size());
      if (is_new) states.emplace_back(stored[input.groups[row]]);
      place_of_row.push_back(place->second);
    }
    accumulators_.Add(input.arguments, input.changes, input.rows, place_of_row, states);
    for (const auto& [group, place] : places) stored[group] = state[0]->arena().Copy(states[place]);
  }

  void Merge(State state, std::span<const ColumnPtr> from, Rows from_rows, Rows to_groups) const override {
    std::string merged;
    for (size_t i = 0; i < from_rows.size(); ++i) {
      std::string_view& stored = state[0]->mutable_values<std::string_view>()[to_groups[i]];
      merged = stored;
      accumulators_.Merge(merged, from[0]->at<std::string_view>(from_rows[i]));
      stored = state[0]->arena().Copy(merged);
    }
  }

  [[nodiscard]] StatusOr<ColumnPtr> Result(State state, Rows groups) const override {
    std::vector<std::string_view> states;
    for (const uint32_t group : groups) states.push_back(state[0]->at<std::string_view>(group));
    return accumulators_.Results(states);
  }

 private:
  Accumulators accumulators_;
};

class UserSummary final : public Summary {
 public:
  explicit UserSummary(Accumulators accumulators)
      : Summary(Order::kByArrival, Reads::kAll), accumulators_(std::move(accumulators)) {}

  [[nodiscard]] StatusOr<ColumnPtr> Compute(const SummaryInput& input) const override {
    std::vector<uint32_t> rows;
    std::vector<uint32_t> groups;
    for (uint32_t group = 0; group < input.groups.size(); ++group) {
      const auto [first, count] = input.groups[group];
      for (uint32_t row = first; row < first + count; ++row)
        rows.insert(rows.end(), std::max<int64_t>(input.counts[row], 0), row);
      groups.resize(rows.size(), group);
    }
    std::vector<std::string> states(input.groups.size());
    accumulators_.Add(input.arguments, nullptr, rows, groups, states);
    return accumulators_.Results(std::vector<std::string_view>(states.begin(), states.end()));
  }

 private:
  Accumulators accumulators_;
};

}  // namespace

StatusOr<AggregateSignature> ResolveUserAggregate(const v1::UserFunction& user, std::span<const Type> arguments) {
  WEIR_ASSIGN_OR_RETURN(LoadedFunction function, LoadedFunction::Find(user));
  if (function.signature->role != abi::Signature::Role::kAggregate)
    return InvalidArgument("{} is not an aggregate", function.name);
  WEIR_RETURN_IF_ERROR(function.CheckArguments(arguments, IsAssignable));
  for (Type& type : function.arguments) type = type.WithNullable(true);
  return AggregateSignature{.arguments = function.arguments, .result = function.result};
}

StatusOr<AggregateFunction> MakeUserAggregate(const v1::UserFunction& user, bool retracts) {
  WEIR_ASSIGN_OR_RETURN(const LoadedFunction function, LoadedFunction::Find(user));
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<abi::Function> instance, function.Instantiate());
  Accumulators accumulators(function, std::move(instance));
  AggregateFunction made{.required_arguments = 0, .result = function.result};
  if (retracts && !function.signature->retracts) {
    made.summary = std::make_unique<UserSummary>(std::move(accumulators));
  } else {
    made.fold = std::make_unique<UserFold>(std::move(accumulators));
  }
  return made;
}

}  // namespace weir
