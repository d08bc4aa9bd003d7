// The functions that are computed from a group's values.
#include <algorithm>
#include <cmath>
#include <string>

#include "common/base/strings.h"
#include "common/data/scalar_text.h"
#include "common/expr/aggregates/builtins.h"

namespace weir {
namespace {

uint32_t EndOf(Range range) { return range.offset + range.size; }

class PickSummary : public Summary {
 public:
  using Summary::Summary;

  StatusOr<ColumnPtr> Compute(const SummaryInput& input) const override {
    std::vector<uint32_t> rows;
    rows.reserve(input.groups.size());
    for (const Range group : input.groups) {
      const uint32_t row = reads() == Reads::kLast ? EndOf(group) - 1 : group.offset;
      rows.push_back(group.size == 0 ? kNullRow : row);
    }
    return input.arguments[0]->Take(rows);
  }
};

class SingleValueSummary final : public PickSummary {
 public:
  SingleValueSummary() : PickSummary(Order::kByValue, Reads::kAll) {}

  StatusOr<ColumnPtr> Compute(const SummaryInput& input) const override {
    for (const Range group : input.groups) {
      if (group.size > 1 || (group.size == 1 && input.counts[group.offset] > 1)) {
        return InvalidArgument(
            "a subquery that is used as a value gave more than one row; aggregate it or add LIMIT 1");
      }
    }
    return PickSummary::Compute(input);
  }
};

class ListSummary final : public Summary {
 public:
  ListSummary() : Summary(Order::kByArrival, Reads::kAll) {}

  StatusOr<ColumnPtr> Compute(const SummaryInput& input) const override {
    MutableColumnPtr result = Column::Make(Type::String());
    std::string text;
    for (const Range group : input.groups) {
      text.clear();
      for (uint32_t row = group.offset; row < EndOf(group); ++row) {
        if (row != group.offset) text += SeparatorBefore(input, row);
        text += input.arguments[0]->at<std::string_view>(row);
      }
      if (group.size == 0) {
        result->AppendNull();
      } else {
        result->AppendCopy(text);
      }
    }
    return result;
  }

 private:
  static std::string_view SeparatorBefore(const SummaryInput& input, uint32_t row) {
    if (input.arguments.size() == 1) return ",";
    return input.arguments[1]->IsNull(row) ? "" : input.arguments[1]->at<std::string_view>(row);
  }
};

// A list for each group, over `children`.
MutableColumnPtr ListsOfGroups(const Type& type, std::span<const Range> groups, std::vector<ColumnPtr> children) {
  MutableColumnPtr lists = Column::MakeNested(type, groups.size(), std::move(children));
  std::ranges::copy(groups, lists->mutable_values<Range>());
  return lists;
}

class ArraySummary final : public Summary {
 public:
  explicit ArraySummary(Type result) : Summary(Order::kByArrival, Reads::kAll), result_(std::move(result)) {}

  StatusOr<ColumnPtr> Compute(const SummaryInput& input) const override {
    MutableColumnPtr result = ListsOfGroups(result_, input.groups, {input.arguments[0]});
    for (size_t i = 0; i < input.groups.size(); ++i) {
      if (input.groups[i].size == 0) result->SetNull(i);
    }
    return result;
  }

 private:
  Type result_;
};

class MultisetSummary final : public Summary {
 public:
  explicit MultisetSummary(Type result) : Summary(Order::kByValue, Reads::kAll), result_(std::move(result)) {}

  StatusOr<ColumnPtr> Compute(const SummaryInput& input) const override {
    const MutableColumnPtr counts = Column::Make(result_.child(1));
    for (const int64_t count : input.counts) counts->Append<int64_t>(std::min<int64_t>(count, INT32_MAX));
    return ListsOfGroups(result_, input.groups, {input.arguments[0], counts});
  }

 private:
  Type result_;
};

std::string_view JsonAt(const Column& values, uint32_t row) {
  return values.IsNull(row) ? "null" : values.at<std::string_view>(row);
}

class JsonArraySummary final : public Summary {
 public:
  JsonArraySummary() : Summary(Order::kByArrival, Reads::kAll) {}

  StatusOr<ColumnPtr> Compute(const SummaryInput& input) const override {
    MutableColumnPtr result = Column::Make(Type::String());
    std::string text;
    for (const Range group : input.groups) {
      text = "[";
      for (uint32_t row = group.offset; row < EndOf(group); ++row) {
        if (row != group.offset) text += ',';
        text += JsonAt(*input.arguments[0], row);
      }
      result->AppendCopy(text += ']');
    }
    return result;
  }
};

class JsonObjectSummary final : public Summary {
 public:
  explicit JsonObjectSummary(bool keep_nulls) : Summary(Order::kByValue, Reads::kAll), keep_nulls_(keep_nulls) {}

  StatusOr<ColumnPtr> Compute(const SummaryInput& input) const override {
    const Column& keys = *input.arguments[0];
    const Column& values = *input.arguments[1];
    MutableColumnPtr result = Column::Make(Type::String());
    std::string text;
    for (const Range group : input.groups) {
      text = "{";
      for (uint32_t row = group.offset; row < EndOf(group); ++row) {
        if (keys.IsNull(row)) return InvalidArgument("JSON_OBJECTAGG: a key is NULL; filter such rows out");
        const auto key = keys.at<std::string_view>(row);
        if (input.counts[row] > 1 || (row != group.offset && key == keys.at<std::string_view>(row - 1))) {
          return InvalidArgument("JSON_OBJECTAGG: the key {} is in a group twice; keys must be unique", Quoted(key));
        }
        if (values.IsNull(row) && !keep_nulls_) continue;
        if (text.size() > 1) text += ',';
        WriteJsonString(key, text);
        text += ':';
        text += JsonAt(values, row);
      }
      result->AppendCopy(text += '}');
    }
    return result;
  }

 private:
  bool keep_nulls_;
};

class PercentileSummary final : public Summary {
 public:
  explicit PercentileSummary(Type result) : Summary(Order::kByValue, Reads::kAll), result_(std::move(result)) {}

  StatusOr<ColumnPtr> Compute(const SummaryInput& input) const override {
    const Column& fractions = *input.arguments[1];
    MutableColumnPtr result = Column::Make(result_);
    std::vector<double> ends;
    for (const Range group : input.groups) {
      FindEnds(input, group, ends);
      if (ends.empty() || ends.back() == 0) {
        result->AppendNull();
        continue;
      }
      const double* values = input.arguments[0]->values<double>() + group.offset;
      if (!result_.is_nested()) {
        WEIR_RETURN_IF_ERROR(AppendPercentile(values, ends, fractions, group.offset, *result));
        continue;
      }
      const auto wanted = fractions.at<Range>(group.offset);
      result->Append(Range{static_cast<uint32_t>(result->child(0).size()), wanted.size});
      for (uint32_t row = wanted.offset; row < EndOf(wanted); ++row) {
        WEIR_RETURN_IF_ERROR(AppendPercentile(values, ends, fractions.child(0), row, result->mutable_child(0)));
      }
    }
    return result;
  }

 private:
  // For each row of the group, the weight of the rows up to it.
  static void FindEnds(const SummaryInput& input, Range group, std::vector<double>& ends) {
    ends.clear();
    double total = 0;
    for (uint32_t row = group.offset; row < EndOf(group); ++row) {
      const int64_t frequency = input.arguments.size() > 2 ? input.arguments[2]->at<int64_t>(row) : 1;
      total += static_cast<double>(input.counts[row]) * static_cast<double>(std::max<int64_t>(frequency, 0));
      ends.push_back(total);
    }
  }

  static Status AppendPercentile(const double* values, std::span<const double> ends, const Column& fractions,
                                 uint32_t row, Column& out) {
    if (fractions.IsNull(row)) return InvalidArgument("PERCENTILE: a fraction is NULL; it must be from 0 to 1");
    const auto fraction = fractions.at<double>(row);
    if (!(fraction >= 0 && fraction <= 1)) return InvalidArgument("PERCENTILE: {} is not from 0 to 1", fraction);
    const auto value_at = [&](double position) {
      return values[std::upper_bound(ends.begin(), ends.end() - 1, position) - ends.begin()];
    };
    const double position = fraction * (ends.back() - 1);
    const double below = std::floor(position);
    const double lower = value_at(below);
    const double upper = value_at(std::ceil(position));
    out.Append(lower == upper ? lower : ((below + 1 - position) * lower) + ((position - below) * upper));
    return OkStatus();
  }

  Type result_;
};

}  // namespace

std::unique_ptr<Summary> MakePickSummary(Summary::Order order, Summary::Reads end) {
  return std::make_unique<PickSummary>(order, end);
}
std::unique_ptr<Summary> MakeSingleValueSummary() { return std::make_unique<SingleValueSummary>(); }
std::unique_ptr<Summary> MakeListSummary() { return std::make_unique<ListSummary>(); }
std::unique_ptr<Summary> MakeArraySummary(const Type& result) { return std::make_unique<ArraySummary>(result); }
std::unique_ptr<Summary> MakeMultisetSummary(const Type& result) { return std::make_unique<MultisetSummary>(result); }
std::unique_ptr<Summary> MakeJsonArraySummary() { return std::make_unique<JsonArraySummary>(); }
std::unique_ptr<Summary> MakeJsonObjectSummary(bool keep_nulls) {
  return std::make_unique<JsonObjectSummary>(keep_nulls);
}
std::unique_ptr<Summary> MakePercentileSummary(const Type& result) {
  return std::make_unique<PercentileSummary>(result);
}

}  // namespace weir
