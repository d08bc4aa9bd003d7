#include "worker/operators/over/over_functions.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "common/data/calendar.h"
#include "common/expr/kernel.h"

namespace weir {

void Ranks::Clear() {
  for (MutableColumnPtr* column : {&row_numbers_, &ranks_, &dense_ranks_}) *column = Column::Make(Type::BigInt());
}

OverFunctions::Call::Kind OverFunctions::Call::KindOf(std::string_view function) {
  if (function == "ROW_NUMBER") return Kind::kRowNumber;
  if (function == "RANK") return Kind::kRank;
  if (function == "DENSE_RANK") return Kind::kDenseRank;
  return function == "LAG" || function == "LEAD" ? Kind::kNeighbour : Kind::kAggregate;
}

StatusOr<OverFunctions> OverFunctions::Make(const OperatorContext& context) {
  const v1::OverSpec& spec = context.spec.over();
  const Type& input = context.input_types[0];
  OverFunctions functions(spec);
  WEIR_ASSIGN_OR_RETURN(functions.order_, SortKeyEncoder::Make(spec.order(), input));
  if (functions.has_distance() &&
      (spec.order().empty() ? spec.order_kind() != v1::OverSpec::PROCESSING_TIME
                            : !input.child(spec.order(0).column()).is_timestamp() &&
                                  input.child(spec.order(0).column()).layout() != Layout::kInt64)) {
    return InvalidArgument("malformed job graph: a RANGE has nothing to measure");
  }
  google::protobuf::RepeatedPtrField<v1::AggregateCall> aggregates;
  for (const v1::OverSpec::Call& written : spec.calls()) {
    const v1::AggregateCall& call = written.call();
    const int64_t offset = std::clamp<int64_t>(written.offset(), 0, INT32_MAX);
    functions.calls_.push_back({Call::KindOf(call.function()),
                                static_cast<size_t>(aggregates.size()),
                                {call.arguments().begin(), call.arguments().end()},
                                call.function() == "LAG" ? -offset : offset});
    if (functions.calls_.back().kind == Call::Kind::kAggregate) *aggregates.Add() = call;
  }
  WEIR_ASSIGN_OR_RETURN(functions.aggregates_,
                        AggregateCalls::Make(aggregates, input, /*retracts=*/false, context.eval.wraps));
  ByteRows empty;
  EncodeRows(Shared(functions.aggregates_.EmptyGroups(1)), 1, empty);
  functions.empty_state_ = empty[0];
  std::vector<Field> fields(input.fields().begin(), input.fields().end());
  for (const Call& call : functions.calls_) {
    Type type = call.kind == Call::Kind::kAggregate ? functions.aggregates_.calls()[call.aggregate].function.result
                                                    : Type::BigInt();
    if (call.kind == Call::Kind::kNeighbour) {
      WEIR_ASSIGN_OR_RETURN(const Type arguments, context.ColumnsType(0, call.arguments));
      if (call.arguments.empty() || arguments.child(0) != arguments.fields().back().type)
        return InvalidArgument("malformed job graph: the arguments of LAG or LEAD do not fit");
      type = arguments.child(0);
    }
    fields.push_back({"", type});
  }
  WEIR_RETURN_IF_ERROR(context.CheckOutput(fields));
  return functions;
}

bool OverFunctions::Uses(FrameMethod method) const {
  return std::ranges::count(aggregates_.calls(), method, MethodOf) > 0;
}

bool OverFunctions::has_ranks() const {
  return std::ranges::any_of(calls_, [](const Call& call) {
    return call.kind != Call::Kind::kAggregate && call.kind != Call::Kind::kNeighbour;
  });
}

int64_t OverFunctions::longest_lag() const {
  int64_t longest = 0;
  for (const Call& call : calls_) longest = std::max(longest, -call.distance);
  return longest;
}

int64_t OverFunctions::longest_lead() const {
  int64_t longest = 0;
  for (const Call& call : calls_) longest = std::max(longest, call.distance);
  return longest;
}

std::vector<Int128> OverFunctions::PositionsOf(const Batch& rows) const {
  const v1::SortKey& key = spec_->order(0);
  const Column& column = rows.column(key.column());
  // Further from any value than a distance can reach.
  constexpr Int128 kFar = Int128{1} << 100;
  const int64_t unit = column.type().id() == TypeId::kDate ? kMillisPerDay : 1;
  std::vector<Int128> positions(rows.size);
  for (size_t row = 0; row < rows.size; ++row) {
    const Int128 value = column.type().is_timestamp() ? MillisAt(column, row) : Int128{column.at<int64_t>(row)} * unit;
    positions[row] = column.IsNull(row) ? (key.nulls_first() ? -kFar : kFar) : (key.descending() ? -value : value);
  }
  return positions;
}

GroupColumns OverFunctions::DecodeStates(std::vector<std::string_view> stored) const {
  std::ranges::replace(stored, std::string_view(), std::string_view(empty_state_));
  return aggregates_.DecodeGroups(stored);
}

StatusOr<std::vector<ColumnPtr>> OverFunctions::Results(const Batch& rows, const Ranks& ranks, Aggregator aggregate,
                                                        NeighbourFinder find_neighbours) const {
  const auto result_of = [&](const Call& call) -> StatusOr<ColumnPtr> {
    switch (call.kind) {
      case Call::Kind::kAggregate: return aggregate(call.aggregate);
      case Call::Kind::kRowNumber: return ranks.row_numbers_;
      case Call::Kind::kRank: return ranks.ranks_;
      case Call::Kind::kDenseRank: return ranks.dense_ranks_;
      case Call::Kind::kNeighbour: break;
    }
    WEIR_ASSIGN_OR_RETURN(const Neighbours found, find_neighbours(call.arguments[0], call.distance));
    ColumnPtr values = found.values->Take(found.rows);
    if (call.arguments.size() == 1) return values;
    std::vector<uint32_t> missing(found.rows.size());
    std::ranges::transform(found.rows, missing.begin(), [](uint32_t row) { return row == kNullRow ? 1 : 0; });
    return ChooseRows(values->type(), std::array{values, rows.columns[call.arguments.back()]}, missing);
  };
  std::vector<ColumnPtr> columns;
  for (const Call& call : calls_) {
    WEIR_ASSIGN_OR_RETURN(columns.emplace_back(), result_of(call));
  }
  return columns;
}

}  // namespace weir
