// The functions whose state is a few sums, so that a retraction is a subtraction.
#include <cmath>
#include <optional>

#include "common/data/decimal.h"
#include "common/expr/aggregates/builtins.h"

namespace weir {
namespace {

Type Counter() { return Type::BigInt().WithNullable(false); }
Type FloatingSum() { return Type::Double().WithNullable(false); }
Type WideSum() { return Type::Decimal(kMaxDecimalPrecision, 0).WithNullable(false); }

// Calls add(row, group, sign) for each row.
template <typename Function>
void ForEachSigned(const FoldInput& input, Function add) {
  const uint32_t* groups = input.groups;
  if (input.changes == nullptr) {
    for (const uint32_t row : input.rows) add(row, groups[row], 1);
  } else {
    for (const uint32_t row : input.rows) add(row, groups[row], IsRetraction(input.changes[row]) ? -1 : 1);
  }
}

// Integers are added as unsigned ones, which wrap around.
template <typename T>
void MergeSums(Column& to, const Column& from, Rows from_rows, Rows to_groups) {
  T* sums = to.mutable_values<T>();
  const T* added = from.values<T>();
  for (size_t i = 0; i < from_rows.size(); ++i) sums[to_groups[i]] += added[from_rows[i]];
}

// compute(group) gives an optional T.
template <typename T, typename Function>
ColumnPtr ComputeEach(const Type& type, Rows groups, Function compute) {
  MutableColumnPtr result = Column::Make(type, groups.size());
  T* values = result->mutable_values<T>();
  for (size_t i = 0; i < groups.size(); ++i) {
    if (const std::optional<T> value = compute(groups[i])) {
      values[i] = *value;
    } else {
      result->SetNull(i);
    }
  }
  return result;
}

int64_t WrapInteger(int64_t value, TypeId type) {
  if (type == TypeId::kInt) return static_cast<int32_t>(value);
  if (type == TypeId::kSmallInt) return static_cast<int16_t>(value);
  return type == TypeId::kTinyInt ? static_cast<int8_t>(value) : value;
}

double RoundFloating(double value, TypeId type) { return type == TypeId::kFloat ? static_cast<float>(value) : value; }

// A sum of 128-bit numbers that cannot overflow on its way: their halves are summed apart.
struct SplitSum {
  SplitSum(Fold::State state, size_t first)
      : high(state[first]->mutable_values<Int128>()), low(state[first + 1]->mutable_values<Int128>()) {}

  void Add(uint32_t group, Int128 value, int sign) const {
    high[group] += sign * (value >> 64);
    low[group] += sign * Int128{static_cast<uint64_t>(value)};
  }
  // Nothing if it has more digits than a DECIMAL.
  std::optional<Int128> Total(uint32_t group) const {
    const Int128 top = high[group] + (low[group] >> 64);
    if (top != static_cast<int64_t>(top)) return std::nullopt;
    const Int128 total = (top << 64) | static_cast<uint64_t>(low[group]);
    if (Magnitude(total) >= static_cast<UInt128>(kPowersOfTen[kMaxDecimalPrecision])) return std::nullopt;
    return total;
  }

  Int128* high;
  Int128* low;
};

// The first state column counts the values.
class AdditiveFold : public Fold {
 public:
  void Merge(State state, std::span<const ColumnPtr> from, Rows from_rows, Rows to_groups) const override {
    for (size_t i = 0; i < state.size(); ++i) {
      switch (state[i]->layout()) {
        case Layout::kDouble: MergeSums<double>(*state[i], *from[i], from_rows, to_groups); break;
        case Layout::kInt128: MergeSums<UInt128>(*state[i], *from[i], from_rows, to_groups); break;
        default: MergeSums<uint64_t>(*state[i], *from[i], from_rows, to_groups);
      }
    }
  }

 protected:
  static int64_t* Counts(State state) { return state[0]->mutable_values<int64_t>(); }
};

class CountFold final : public AdditiveFold {
 public:
  std::vector<Type> StateTypes() const override { return {Counter()}; }
  void Add(State state, const FoldInput& input) const override {
    ForEachSigned(input, [counts = Counts(state)](uint32_t, uint32_t group, int sign) { counts[group] += sign; });
  }
  ColumnPtr Result(State state, Rows groups) const override { return state[0]->Take(groups); }
};

class LogicFold final : public AdditiveFold {
 public:
  explicit LogicFold(bool all) : all_(all) {}

  std::vector<Type> StateTypes() const override { return {Counter(), Counter()}; }
  void Add(State state, const FoldInput& input) const override {
    int64_t* counts = Counts(state);
    auto* trues = state[1]->mutable_values<int64_t>();
    const bool* values = input.arguments[0]->values<bool>();
    ForEachSigned(input, [=](uint32_t row, uint32_t group, int sign) {
      counts[group] += sign;
      trues[group] += values[row] ? sign : 0;
    });
  }
  ColumnPtr Result(State state, Rows groups) const override {
    return ComputeEach<bool>(Type::Boolean(), groups, [&](uint32_t group) -> std::optional<bool> {
      const int64_t count = Counts(state)[group];
      const auto trues = state[1]->at<int64_t>(group);
      if (count == 0) return std::nullopt;
      return all_ ? trues == count : trues > 0;
    });
  }

 private:
  bool all_;
};

// For integers and floating-point numbers.
template <typename T>
class SumFold final : public AdditiveFold {
  static constexpr bool kFloating = std::is_same_v<T, double>;
  using Sum = std::conditional_t<kFloating, double, uint64_t>;

 public:
  SumFold(SumKind kind, Type result) : kind_(kind), result_(std::move(result)) {}

  std::vector<Type> StateTypes() const override { return {Counter(), kFloating ? FloatingSum() : Counter()}; }
  void Add(State state, const FoldInput& input) const override {
    int64_t* counts = Counts(state);
    Sum* sums = state[1]->mutable_values<Sum>();
    const Sum* values = input.arguments[0]->values<Sum>();
    ForEachSigned(input, [=](uint32_t row, uint32_t group, int sign) {
      counts[group] += sign;
      sums[group] += sign > 0 ? values[row] : -values[row];
    });
  }
  ColumnPtr Result(State state, Rows groups) const override {
    const int64_t* counts = Counts(state);
    const T* sums = state[1]->values<T>();
    return ComputeEach<T>(result_, groups, [&](uint32_t group) -> std::optional<T> {
      if (counts[group] <= 0) return kind_ == SumKind::kSumOrZero ? std::optional<T>(0) : std::nullopt;
      const T value = kind_ == SumKind::kAverage ? sums[group] / static_cast<T>(counts[group]) : sums[group];
      if constexpr (kFloating) {
        return RoundFloating(value, result_.id());
      } else {
        return WrapInteger(value, result_.id());
      }
    });
  }

 private:
  SumKind kind_;
  Type result_;
};

class DecimalSumFold final : public AdditiveFold {
 public:
  DecimalSumFold(SumKind kind, int scale, Type result) : kind_(kind), scale_(scale), result_(std::move(result)) {}

  std::vector<Type> StateTypes() const override { return {Counter(), WideSum(), WideSum()}; }
  void Add(State state, const FoldInput& input) const override {
    int64_t* counts = Counts(state);
    const SplitSum sums(state, 1);
    const Int128* values = input.arguments[0]->values<Int128>();
    ForEachSigned(input, [=](uint32_t row, uint32_t group, int sign) {
      counts[group] += sign;
      sums.Add(group, values[row], sign);
    });
  }
  ColumnPtr Result(State state, Rows groups) const override {
    const int64_t* counts = Counts(state);
    const SplitSum sums(state, 1);
    return ComputeEach<Int128>(result_, groups, [&](uint32_t group) -> std::optional<Int128> {
      if (counts[group] <= 0) return kind_ == SumKind::kSumOrZero ? std::optional<Int128>(0) : std::nullopt;
      const std::optional<Int128> total = sums.Total(group);
      if (!total || kind_ != SumKind::kAverage) return total;
      return DivideDecimals({*total, scale_}, {counts[group], 0}, result_.precision(), result_.scale());
    });
  }

 private:
  SumKind kind_;
  int scale_;
  Type result_;
};

// The variance of integers or decimals: (sum(x * x) - sum(x) * sum(x) / n) / n, where each division is
// in the result's type, as in Flink. It is NULL if a sum has more than 38 digits.
class ExactSpreadFold final : public AdditiveFold {
 public:
  ExactSpreadFold(Spread spread, int scale, Type result)
      : spread_(spread),
        scale_(scale),
        square_scale_(std::min(2 * scale, std::max(scale, 12))),
        result_(std::move(result)) {}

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
      const Int128 value = result_.is_integer() ? values.at<int64_t>(row) : values.at<Int128>(row);
      const std::optional<Int128> square = Square(value);
      counts[group] += sign;
      sums.Add(group, value, sign);
      squares.Add(group, square.value_or(0), sign);
      overflows[group] += square ? 0 : sign;
    });
  }
  ColumnPtr Result(State state, Rows groups) const override {
    if (!result_.is_integer()) {
      return ComputeEach<Int128>(result_, groups, [&](uint32_t group) { return Compute(state, group); });
    }
    return ComputeEach<int64_t>(result_, groups, [&](uint32_t group) -> std::optional<int64_t> {
      const std::optional<Int128> value = Compute(state, group);
      if (!value) return std::nullopt;
      return WrapInteger(static_cast<int64_t>(*value), result_.id());
    });
  }

 private:
  static constexpr size_t kSums = 1;
  static constexpr size_t kSquares = 3;
  static constexpr size_t kOverflows = 5;

  std::optional<Int128> Square(Int128 value) const {
    return MultiplyDecimals({value, scale_}, {value, scale_}, kMaxDecimalPrecision, square_scale_);
  }

  std::optional<Int128> Compute(State state, uint32_t group) const {
    const int64_t count = Counts(state)[group];
    const int64_t divisor = count - (spread_.sample ? 1 : 0);
    if (divisor <= 0 || state[kOverflows]->at<int64_t>(group) != 0) return std::nullopt;
    const std::optional<Int128> sum = SplitSum(state, kSums).Total(group);
    const std::optional<Int128> squares = SplitSum(state, kSquares).Total(group);
    const std::optional<Int128> squared_sum = sum ? Square(*sum) : std::nullopt;
    if (!squares || !squared_sum) return std::nullopt;
    if (!result_.is_integer()) return DecimalSpread(*squares, *squared_sum, count, divisor);
    const Int128 variance = (*squares - (*squared_sum / count)) / divisor;
    return spread_.root ? static_cast<Int128>(std::sqrt(static_cast<double>(std::max<Int128>(variance, 0)))) : variance;
  }

  std::optional<Int128> DecimalSpread(Int128 squares, Int128 squared_sum, int64_t count, int64_t divisor) const {
    constexpr int kDigits = kMaxDecimalPrecision;
    const int scale = result_.scale();
    std::optional<Int128> value = DivideDecimals({squared_sum, square_scale_}, {count, 0}, kDigits, scale);
    if (value) value = AddDecimals({squares, square_scale_}, {-*value, scale}, kDigits, scale);
    if (value) value = DivideDecimals({std::max<Int128>(*value, 0), scale}, {divisor, 0}, kDigits, scale);
    if (!value || !spread_.root) return value;
    return RescaleDecimal(ShortestDecimal(std::sqrt(DecimalToDouble({*value, scale}))), kDigits, scale);
  }

  Spread spread_;
  int scale_;
  int square_scale_;
  Type result_;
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

// The variance is a small difference of large sums, so those have twice the digits. Infinities and NaNs
// are counted apart, so that they can be retracted.
class FloatingSpreadFold final : public Fold {
 public:
  FloatingSpreadFold(Spread spread, Type result) : spread_(spread), result_(std::move(result)) {}

  std::vector<Type> StateTypes() const override {
    return {Counter(), Counter(), FloatingSum(), FloatingSum(), FloatingSum(), FloatingSum()};
  }
  void Add(State state, const FoldInput& input) const override {
    const double* values = input.arguments[0]->values<double>();
    ForEachSigned(input, [&](uint32_t row, uint32_t group, int sign) {
      const LongSum square = LongSum::Product(sign * values[row], values[row]);
      state[kCounts]->mutable_values<int64_t>()[group] += sign;
      if (std::isfinite(square.high)) {
        AddTo(state, kSums, group, {sign * values[row]});
        AddTo(state, kSquares, group, square);
      } else {
        state[kNotFinite]->mutable_values<int64_t>()[group] += sign;
      }
    });
  }
  void Merge(State state, std::span<const ColumnPtr> from, Rows from_rows, Rows to_groups) const override {
    for (const size_t column : {kCounts, kNotFinite}) {
      MergeSums<uint64_t>(*state[column], *from[column], from_rows, to_groups);
    }
    for (const size_t column : {kSums, kSquares}) {
      for (size_t i = 0; i < from_rows.size(); ++i) AddTo(state, column, to_groups[i], Get(from, column, from_rows[i]));
    }
  }
  ColumnPtr Result(State state, Rows groups) const override {
    return ComputeEach<double>(result_, groups, [&](uint32_t group) -> std::optional<double> {
      const auto count = static_cast<double>(state[kCounts]->at<int64_t>(group));
      const double divisor = count - (spread_.sample ? 1 : 0);
      if (divisor <= 0) return std::nullopt;
      if (state[kNotFinite]->at<int64_t>(group) != 0) return std::nan("");
      const LongSum sum = Get(state, kSums, group);
      const LongSum scaled_squares = Get(state, kSquares, group) * LongSum{count};
      const double difference = (scaled_squares + (sum * LongSum{-sum.high, -sum.low})).high;
      // Anything this small is what rounding has left of equal values.
      constexpr double kNoise = 1e-29;
      const bool constant = count == 1 || difference <= scaled_squares.high * kNoise;
      const double variance = constant ? 0 : difference / count / divisor;
      return RoundFloating(spread_.root ? std::sqrt(variance) : variance, result_.id());
    });
  }

 private:
  static constexpr size_t kCounts = 0;
  static constexpr size_t kNotFinite = 1;
  static constexpr size_t kSums = 2;
  static constexpr size_t kSquares = 4;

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

}  // namespace

std::unique_ptr<Fold> MakeCountFold() { return std::make_unique<CountFold>(); }

std::unique_ptr<Fold> MakeLogicFold(bool all) { return std::make_unique<LogicFold>(all); }

std::unique_ptr<Fold> MakeSumFold(SumKind kind, const Type& argument, const Type& result) {
  if (argument.is_integer()) return std::make_unique<SumFold<int64_t>>(kind, result);
  if (argument.is_floating()) return std::make_unique<SumFold<double>>(kind, result);
  return std::make_unique<DecimalSumFold>(kind, argument.scale(), result);
}

std::unique_ptr<Fold> MakeSpreadFold(Spread spread, const Type& argument, const Type& result) {
  if (argument.is_floating()) return std::make_unique<FloatingSpreadFold>(spread, result);
  return std::make_unique<ExactSpreadFold>(spread, argument.scale(), result);
}

}  // namespace weir
