#include "connectors/datagen/field_generator.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "common/base/bytes.h"
#include "common/data/calendar.h"
#include "common/data/decimal.h"
#include "common/data/scalar_text.h"
#include "common/format/stored_text.h"
#include "formats/text/text_value.h"

namespace weir {
namespace {

constexpr int64_t kMaxStringLength = 16 << 20;
constexpr int64_t kMaxListLength = 10'000;

// Independent draws for one value.
constexpr uint64_t kForValue = 1;
constexpr uint64_t kForNull = 2;
constexpr uint64_t kForLength = 3;

// The output function of SplitMix64.
uint64_t Scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

int64_t Between(uint64_t random, int64_t min, int64_t max) {
  const UInt128 count = UInt128{static_cast<uint64_t>(max) - static_cast<uint64_t>(min)} + 1;
  return static_cast<int64_t>(static_cast<uint64_t>(min) + static_cast<uint64_t>((random * count) >> 64));
}

double UnitFraction(uint64_t random) { return static_cast<double>(random >> 11) * 0x1p-53; }

}  // namespace

FieldGenerator::FieldGenerator(Type type, std::string prefix, TableOptions& options)
    : type_(std::move(type)), prefix_(std::move(prefix)), salt_(HashBytes(prefix_)) {
  is_sequence_ = options.Choice(prefix_ + ".kind") == "sequence";
  if (is_sequence_) {
    ReadSequence(options);
    return;
  }
  for (const char* key : {".start", ".end"}) {
    if (options.Has(prefix_ + key)) options.Reject(prefix_ + key, fmt::format("needs '{}.kind' = 'sequence'", prefix_));
  }
  null_rate_ = options.Number(prefix_ + ".null-rate").value();
  if (null_rate_ < 0 || null_rate_ > 1) options.Reject(prefix_ + ".null-rate", "must be from 0 to 1");
  ReadRange(options);
  ReadLength(options);
  if (type_.id() == TypeId::kRow) {
    for (const Field& field : type_.fields()) AddChild(field.type, field.name, 1, options);
  } else if (type_.id() == TypeId::kMap) {
    AddChild(type_.child(0), "key", length_, options);
    AddChild(type_.child(1), "value", length_, options);
  } else if (type_.is_nested()) {
    AddChild(type_.child(0), "element", length_, options);
  }
}

void FieldGenerator::ReadSequence(TableOptions& options) {
  if (!type_.is_numeric() && type_.layout() != Layout::kString) {
    options.Reject(prefix_ + ".kind", fmt::format("does not fit the type {}", type_.ToString()));
  }
  int64_t limit = MaxOfInteger(type_.id());
  if (type_.id() == TypeId::kDecimal && type_.precision() - type_.scale() < 19) {
    limit = static_cast<int64_t>(kPowersOfTen[type_.precision() - type_.scale()]) - 1;
  }
  const int64_t lowest = type_.id() == TypeId::kDecimal ? -limit : ~limit;
  options.Required(prefix_ + ".start");
  options.Required(prefix_ + ".end");
  min_ = options.Integer(prefix_ + ".start", lowest, limit).value_or(lowest);
  max_ = options.Integer(prefix_ + ".end", min_, limit).value_or(limit);
  row_limit_ = std::min(static_cast<uint64_t>(max_) - static_cast<uint64_t>(min_), UINT64_MAX - 1) + 1;
}

void FieldGenerator::ReadRange(TableOptions& options) {
  if (type_.is_integer() || type_.is_interval()) {
    const int64_t limit = type_.id() == TypeId::kIntervalMonths ? 120'000 : MaxOfInteger(type_.id());
    min_ = options.Integer(prefix_ + ".min", ~limit, limit).value_or(type_.is_interval() ? 0 : ~limit);
    max_ = options.Integer(prefix_ + ".max", min_, limit).value_or(limit);
  } else if (type_.is_numeric()) {
    double limit = type_.id() == TypeId::kFloat ? FLT_MAX : DBL_MAX;
    if (type_.id() == TypeId::kDecimal) limit = std::pow(10.0, type_.precision() - type_.scale());
    // Flink's least value by default is the least positive one.
    min_number_ = std::clamp(options.Number(prefix_ + ".min").value_or(0), -limit, limit);
    max_number_ = std::clamp(options.Number(prefix_ + ".max").value_or(limit), -limit, limit);
    if (min_number_ > max_number_) options.Reject(prefix_ + ".max", fmt::format("is below '{}.min'", prefix_));
  } else if (type_.is_timestamp()) {
    constexpr Millis kLongestPast = 1000 * 365 * kMillisPerDay;
    max_ = std::min(options.Duration(prefix_ + ".max-past").value(), kLongestPast);
  }
}

void FieldGenerator::ReadLength(TableOptions& options) {
  const std::string key = prefix_ + ".length";
  if (type_.layout() == Layout::kList) length_ = options.Integer(key, 0, kMaxListLength).value_or(3);
  if (type_.layout() != Layout::kString) return;
  const int64_t longest = std::min<int64_t>(type_.precision(), kMaxStringLength);
  const bool is_fixed = type_.id() == TypeId::kChar || type_.id() == TypeId::kBinary;
  length_ =
      options.Integer(key, is_fixed ? longest : 0, longest).value_or(type_.precision() == kMaxLength ? 100 : longest);
  varies_in_length_ = options.Switch(prefix_ + ".var-len");
  if (varies_in_length_ && is_fixed) options.Reject(prefix_ + ".var-len", "does not fit a type of fixed length");
}

void FieldGenerator::AddChild(const Type& type, std::string_view name, uint64_t values_per_row, TableOptions& options) {
  const FieldGenerator& child = children_.emplace_back(type, fmt::format("{}.{}", prefix_, name), options);
  if (child.row_limit_ && values_per_row > 0) {
    row_limit_ = std::min(row_limit_.value_or(UINT64_MAX), *child.row_limit_ / values_per_row);
  }
}

double FieldGenerator::value_bytes() const {
  double inside = 0;
  for (const FieldGenerator& child : children_) inside += child.value_bytes();
  return 8 + (type_.layout() == Layout::kList ? inside * length_ : inside + length_);
}

uint64_t FieldGenerator::Random(const Request& request, size_t row, uint64_t purpose) const {
  return Scramble(Scramble(request.seed ^ (salt_ + purpose)) + (request.numbers[row] * 0x9E3779B97F4A7C15));
}

ColumnPtr FieldGenerator::Generate(const Type& type, const Request& request) const {
  const size_t size = request.numbers.size();
  MutableColumnPtr column;
  if (type.id() == TypeId::kNull) return Column::MakeNulls(type, size);
  if (type.is_nested()) {
    column = type.id() == TypeId::kRow ? MakeRows(type, request) : MakeLists(type, request);
  } else {
    column = Column::Make(type);
    column->Reserve(size);
    is_sequence_ ? FillSequence(request, *column) : FillRandom(request, *column);
  }
  if (null_rate_ == 0) return column;
  std::vector<uint32_t> rows(size);
  for (uint32_t row = 0; row < size; ++row) {
    rows[row] = UnitFraction(Random(request, row, kForNull)) < null_rate_ ? kNullRow : row;
  }
  return column->Take(rows);
}

void FieldGenerator::FillSequence(const Request& request, Column& out) const {
  std::string text;
  for (const uint64_t number : request.numbers) {
    const auto value = static_cast<int64_t>(static_cast<uint64_t>(min_) + number);
    if (type_.is_integer()) {
      out.Append(value);
    } else if (type_.is_floating()) {
      out.Append<double>(type_.id() == TypeId::kFloat ? static_cast<float>(value) : static_cast<double>(value));
    } else if (type_.id() == TypeId::kDecimal) {
      out.Append<Int128>(value * kPowersOfTen[type_.scale()]);
    } else {
      text.clear();
      type_.is_text() ? WriteInteger(value, text) : PutFixed(text, htobe64(value));
      out.AppendCopy(text);
    }
  }
}

void FieldGenerator::FillRandom(const Request& request, Column& out) const {
  const auto each = [&](auto append) {
    for (size_t row = 0; row < request.numbers.size(); ++row) append(Random(request, row, kForValue));
  };
  const auto number = [&](uint64_t random) { return std::lerp(min_number_, max_number_, UnitFraction(random)); };
  switch (type_.id()) {
    case TypeId::kBoolean: return each([&](uint64_t random) { out.Append((random & 1) != 0); });
    case TypeId::kFloat: return each([&](uint64_t random) { out.Append<double>(static_cast<float>(number(random))); });
    case TypeId::kDouble: return each([&](uint64_t random) { out.Append(number(random)); });
    case TypeId::kDecimal: {
      const Int128 most = kPowersOfTen[type_.precision()] - 1;
      const auto unit = static_cast<double>(kPowersOfTen[type_.scale()]);
      return each([&](uint64_t random) {
        out.Append(std::clamp(static_cast<Int128>(std::round(number(random) * unit)), -most, most));
      });
    }
    case TypeId::kDate: return each([&](uint64_t) { out.Append(FloorDiv(request.now, kMillisPerDay)); });
    case TypeId::kTime: {
      const auto step = static_cast<int64_t>(kPowersOfTen[3 - std::min(type_.precision(), 3)]);
      return each([&](uint64_t) { out.Append(FloorMod(request.now, kMillisPerDay) / step * step); });
    }
    case TypeId::kTimestamp:
    case TypeId::kTimestampLtz:
      return each([&](uint64_t random) {
        const Millis time = request.now - Between(random, 0, max_);
        AppendTimestamp(out, {FloorDiv(time, 1000), static_cast<int32_t>(FloorMod(time, 1000) * 1'000'000)});
      });
    default:
      if (type_.layout() == Layout::kString) return FillStrings(request, out);
      return each([&](uint64_t random) { out.Append(Between(random, min_, max_)); });
  }
}

void FieldGenerator::FillStrings(const Request& request, Column& out) const {
  for (size_t row = 0; row < request.numbers.size(); ++row) {
    const size_t size =
        varies_in_length_ && length_ > 0 ? Between(Random(request, row, kForLength), 1, length_) : length_;
    char* bytes = out.arena().Allocate(size + sizeof(uint64_t));
    out.arena().Shrink(sizeof(uint64_t));
    const uint64_t random = Random(request, row, kForValue);
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
      uint64_t word = Scramble(random + at);
      if (type_.is_text()) {
        // Eight hexadecimal digits at once.
        word &= 0x0F0F0F0F0F0F0F0F;
        word += 0x3030303030303030 + ((((word + 0x0606060606060606) >> 4) & 0x0101010101010101) * ('a' - '9' - 1));
      }
      Store(bytes + at, word);
    }
    out.Append(std::string_view(bytes, size));
  }
}

MutableColumnPtr FieldGenerator::MakeRows(const Type& type, const Request& request) const {
  std::vector<ColumnPtr> fields;
  for (const Field& field : type.fields()) {
    fields.push_back(children_[type_.FindField(field.name).value()].Generate(field.type, request));
  }
  return Column::MakeNested(type, request.numbers.size(), std::move(fields));
}

MutableColumnPtr FieldGenerator::MakeLists(const Type& type, const Request& request) const {
  std::vector<uint64_t> numbers;
  for (const uint64_t number : request.numbers) {
    for (uint32_t i = 0; i < length_; ++i) numbers.push_back((number * length_) + i);
  }
  const Request for_elements = {.numbers = numbers, .seed = request.seed, .now = request.now};
  std::vector<ColumnPtr> children;
  children.reserve(2);
  for (size_t i = 0; i < children_.size(); ++i) children.push_back(children_[i].Generate(type.child(i), for_elements));

  // A map or a multiset holds each key once.
  std::vector<Range> ranges;
  std::vector<uint32_t> kept;
  const MutableColumnPtr counts = Column::Make(Type::Int());
  for (size_t row = 0; row < request.numbers.size(); ++row) {
    const auto first = static_cast<uint32_t>(kept.size());
    for (uint32_t element = row * length_; element < (row + 1) * length_; ++element) {
      size_t same = type.id() == TypeId::kArray ? kept.size() : first;
      while (same < kept.size() && CompareValues(*children[0], kept[same], *children[0], element) != 0) ++same;
      if (same == kept.size()) {
        kept.push_back(element);
        counts->Append<int64_t>(0);
      }
      ++counts->mutable_values<int64_t>()[same];
    }
    ranges.push_back({.offset = first, .size = static_cast<uint32_t>(kept.size()) - first});
  }
  if (kept.size() < numbers.size()) {
    for (ColumnPtr& child : children) child = child->Take(kept);
  }
  if (type.id() == TypeId::kMultiset) children.push_back(counts);
  MutableColumnPtr lists = Column::MakeNested(type, ranges.size(), std::move(children));
  std::ranges::copy(ranges, lists->mutable_values<Range>());
  return lists;
}

}  // namespace weir
