// Variances and standard deviations.
#include <cmath>
#include <optional>

#include "common/expr/aggregates/additive.h"

namespace weir {
namespace {

// The variance of integers or decimals: (sum(x * x) - sum(x) * sum(x) / n) / n, where each division is
// in the result's type, as in Flink. It overflows if a sum has more than 38 digits.
class ExactSpreadFold final : public AdditiveFold {
 public:
  ExactSpreadFold(Spread spread, NumericCall call)
      : spread_(spread),
        scale_(call.argument.scale()),
        square_scale_(std::min(2 * scale_, std::max(scale_, 12))),
        call_(std::move(call)) {
    call_.cure = "CAST its argument to DOUBLE, which starts it anew";
  }

  std::vector<Type> StateTypes() const override {
    return {Counter(), WideSum(), WideSum(), WideSum(), WideSum(), Counter()};
  }
  void Add(State state, const FoldInput& input) const override {
    int64_t* counts = Counts(state);
    const SplitSum sums(state, kSums);
    const SplitSum squares(state, kSquares);
    auto* overflows = state[kOverflows]->mutable_values<int64_t>();
    const Column& values = *input.arguments[0];
    ForEachSigned(input, [&](uint32_t row, uint32_t group, int sign) {
      const Int128 value = call_.result.is_integer() ? values.at<int64_t>(row) : values.at<Int128>(row);
      const std::optional<Int128> square = Square(value);
      counts[group] += sign;
      sums.Add(group, value, sign);
      squares.Add(group, square.value_or(0), sign);
      overflows[group] += square ? 0 : sign;
    });
  }
  StatusOr<ColumnPtr> Result(State state, Rows groups) const override {
    return ComputeChecked(call_, groups, [&](uint32_t group, bool& overflows) -> std::optional<Int128> {
      const int64_t divisor = Counts(state)[group] - (spread_.sample ? 1 : 0);
      if (divisor <= 0) return std::nullopt;
      const std::optional<Int128> value = Compute(state, group, divisor);
      overflows |= !value;
      return value;
    });
  }

 private:
  static constexpr size_t kSums = 1;
  static constexpr size_t kSquares = 3;
  static constexpr size_t kOverflows = 5;

  std::optional<Int128> Square(Int128 value) const {
    return MultiplyDecimals({value, scale_}, {value, scale_}, kMaxDecimalPrecision, square_scale_);
  }

  std::optional<Int128> Compute(State state, uint32_t group, int64_t divisor) const {
    const int64_t count = Counts(state)[group];
    if (state[kOverflows]->at<int64_t>(group) != 0) return std::nullopt;
    const std::optional<Int128> sum = SplitSum(state, kSums).Total(group);
    const std::optional<Int128> squares = SplitSum(state, kSquares).Total(group);
    const std::optional<Int128> squared_sum = sum ? Square(*sum) : std::nullopt;
    if (!squares || !squared_sum) return std::nullopt;
    if (!call_.result.is_integer()) return DecimalSpread(*squares, *squared_sum, count, divisor);
    const Int128 variance = (*squares - (*squared_sum / count)) / divisor;
    return spread_.root ? static_cast<Int128>(std::sqrt(static_cast<double>(std::max<Int128>(variance, 0)))) : variance;
  }

  std::optional<Int128> DecimalSpread(Int128 squares, Int128 squared_sum, int64_t count, int64_t divisor) const {
    constexpr int kDigits = kMaxDecimalPrecision;
    const int scale = call_.result.scale();
    std::optional<Int128> value = DivideDecimals({squared_sum, square_scale_}, {count, 0}, kDigits, scale);
    if (value) value = AddDecimals({squares, square_scale_}, {-*value, scale}, kDigits, scale);
    if (value) value = DivideDecimals({std::max<Int128>(*value, 0), scale}, {divisor, 0}, kDigits, scale);
    if (!value || !spread_.root) return value;
    return RescaleDecimal(ShortestDecimal(std::sqrt(DecimalToDouble({*value, scale}))), kDigits, scale);
  }

  Spread spread_;
  int scale_;
  int square_scale_;
  NumericCall call_;
};

// A number with twice the digits of a double, as the sum of two.
struct LongSum {
  double high = 0;
  double low = 0;

  static LongSum Product(double a, double b) {
    const double product = a * b;
    return {product, std::fma(a, b, -product)};
  }
  LongSum operator+(LongSum other) const {
    const double sum = high + other.high;
    const double taken = sum - high;
    const double error = (high - (sum - taken)) + (other.high - taken) + low + other.low;
    const double rounded = sum + error;
    return {rounded, error - (rounded - sum)};
  }
  LongSum operator*(LongSum other) const {
    return Product(high, other.high) + LongSum{(high * other.low) + (low * other.high)};
  }
};

// The state columns for floating-point numbers. Infinities and NaNs are counted apart, and each sum takes two.
constexpr size_t kCounts = 0;
constexpr size_t kNotFinite = 1;
constexpr size_t kFloatSums = 2;
constexpr size_t kFloatSquares = 4;

// variance(group, count, divisor) is asked for groups of several finite values.
template <typename Function>
ColumnPtr FloatingSpreads(Fold::State state, Rows groups, Spread spread, const Type& result, Function variance) {
  return ComputeEach<double>(result, groups, [&](uint32_t group) -> std::optional<double> {
    const auto count = static_cast<double>(state[kCounts]->at<int64_t>(group));
    const double divisor = count - (spread.sample ? 1 : 0);
    if (divisor <= 0) return std::nullopt;
    if (state[kNotFinite]->at<int64_t>(group) != 0) return std::nan("");
    const double value = count == 1 ? 0 : variance(group, count, divisor);
    return RoundFloating(spread.root ? std::sqrt(value) : value, result.id());
  });
}

// For values that are only added. The variance is a small difference of large sums, so those have twice the digits.
class FloatingSpreadFold final : public Fold {
 public:
  FloatingSpreadFold(Spread spread, Type result) : spread_(spread), result_(std::move(result)) {}

  std::vector<Type> StateTypes() const override {
    return {Counter(), Counter(), FloatingSum(), FloatingSum(), FloatingSum(), FloatingSum()};
  }
  bool AllowsRetractions() const override { return false; }
  void Add(State state, const FoldInput& input) const override {
    const double* values = input.arguments[0]->values<double>();
    ForEachSigned(input, [&](uint32_t row, uint32_t group, int sign) {
      const LongSum square = LongSum::Product(sign * values[row], values[row]);
      state[kCounts]->mutable_values<int64_t>()[group] += sign;
      if (std::isfinite(square.high)) {
        AddTo(state, kFloatSums, group, {sign * values[row]});
        AddTo(state, kFloatSquares, group, square);
      } else {
        state[kNotFinite]->mutable_values<int64_t>()[group] += sign;
      }
    });
  }
  void Merge(State state, std::span<const ColumnPtr> from, Rows from_rows, Rows to_groups) const override {
    for (const size_t column : {kCounts, kNotFinite}) {
      MergeSums<uint64_t>(*state[column], *from[column], from_rows, to_groups);
    }
    for (const size_t column : {kFloatSums, kFloatSquares}) {
      for (size_t i = 0; i < from_rows.size(); ++i) AddTo(state, column, to_groups[i], Get(from, column, from_rows[i]));
    }
  }
  StatusOr<ColumnPtr> Result(State state, Rows groups) const override {
    return FloatingSpreads(state, groups, spread_, result_, [&](uint32_t group, double count, double divisor) {
      const LongSum sum = Get(state, kFloatSums, group);
      const LongSum scaled_squares = Get(state, kFloatSquares, group) * LongSum{count};
      const double difference = (scaled_squares + (sum * LongSum{-sum.high, -sum.low})).high;
      // Anything this small is what rounding has left of equal values.
      constexpr double kNoise = 1e-29;
      return difference <= scaled_squares.high * kNoise ? 0 : difference / count / divisor;
    });
  }

 private:
  template <typename Columns>
  static LongSum Get(Columns columns, size_t first, uint32_t row) {
    return {columns[first]->template at<double>(row), columns[first + 1]->template at<double>(row)};
  }
  static void AddTo(State state, size_t first, uint32_t group, LongSum value) {
    const LongSum sum = Get(state, first, group) + value;
    state[first]->mutable_values<double>()[group] = sum.high;
    state[first + 1]->mutable_values<double>()[group] = sum.low;
  }

  Spread spread_;
  Type result_;
};

// For values that are also taken out, whose sums must not round at all. It extends the state of FloatingSpreadFold.
class RetractingSpreadFold final : public AdditiveFold {
 public:
  RetractingSpreadFold(Spread spread, Type result) : spread_(spread), result_(std::move(result)) {}

  std::vector<Type> StateTypes() const override {
    return {Counter(), Counter(), FloatingSum(), FloatingSum(), FloatingSum(), FloatingSum(), StoredSum(), StoredSum()};
  }
  size_t ExtensionCount() const override { return 2; }

  void Add(State state, const FoldInput& input) const override {
    const double* values = input.arguments[0]->values<double>();
    const auto is_finite = [&](uint32_t row) { return std::isfinite(values[row] * values[row]); };
    ForEachSigned(input, [&](uint32_t row, uint32_t group, int sign) {
      Counts(state)[group] += sign;
      state[kNotFinite]->mutable_values<int64_t>()[group] += is_finite(row) ? 0 : sign;
    });
    AddExactly(*state[kExactSums], input, [&](ExactSum& sum, uint32_t row, int sign) {
      if (is_finite(row)) sum.Add(sign * values[row]);
    });
    AddExactly(*state[kExactSquares], input, [&](ExactSum& sum, uint32_t row, int sign) {
      if (is_finite(row)) sum.AddSquare(values[row], sign);
    });
  }
  StatusOr<ColumnPtr> Result(State state, Rows groups) const override {
    ExactSum sum;
    ExactSum squares;
    ExactSum factor;
    ExactSum difference;
    return FloatingSpreads(state, groups, spread_, result_, [&](uint32_t group, double count, double divisor) {
      const auto load = [&](ExactSum& into, size_t exact, size_t rounded) {
        into.Clear();
        into.AddStored(state[exact]->at<std::string_view>(group));
        for (const size_t column : {rounded, rounded + 1}) {
          if (const auto part = state[column]->at<double>(group); std::isfinite(part)) into.Add(part);
        }
      };
      load(sum, kExactSums, kFloatSums);
      load(squares, kExactSquares, kFloatSquares);
      factor.Clear();
      factor.Add(count);
      difference.Clear();
      difference.AddProduct(squares, factor, 1);
      difference.AddProduct(sum, sum, -1);
      return std::max(difference.DividedBy(count * divisor), 0.0);
    });
  }

 private:
  static constexpr size_t kExactSums = 6;
  static constexpr size_t kExactSquares = 7;

  Spread spread_;
  Type result_;
};

}  // namespace

std::unique_ptr<Fold> MakeSpreadFold(Spread spread, const NumericCall& call) {
  if (!call.argument.is_floating()) return std::make_unique<ExactSpreadFold>(spread, call);
  if (call.arithmetic.subtracts) return std::make_unique<RetractingSpreadFold>(spread, call.result);
  return std::make_unique<FloatingSpreadFold>(spread, call.result);
}

}  // namespace weir
