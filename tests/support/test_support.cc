#include "tests/support/test_support.h"

#include <array>
#include <filesystem>
#include <limits>

#include "common/base/strings.h"
#include "common/data/scalar_text.h"

namespace weir {
namespace {

void AppendParsed(Column& column, std::string_view text) {
  const Type& type = column.type();
  if (text == "NULL") {
    column.AppendNull();
  } else if (type.layout() == Layout::kString) {
    column.AppendCopy(text);
  } else if (type.id() == TypeId::kBoolean) {
    column.Append(ParseBoolean(text).value());
  } else if (type.is_floating()) {
    column.Append(ParseDouble(text).value());
  } else if (type.id() == TypeId::kDecimal) {
    Int128 unscaled = 0;
    WEIR_CHECK(ParseDecimal(text, type.precision(), type.scale(), unscaled) == DecimalParse::kOk);
    column.Append(unscaled);
  } else if (type.is_timestamp()) {
    AppendTimestamp(column, ParseTimestamp(text).value());
  } else if (type.id() == TypeId::kDate) {
    column.Append(ParseDate(text).value());
  } else {
    column.Append((type.id() == TypeId::kTime ? ParseTime(text) : ToInteger(text)).value());
  }
}

template <typename T>
T Pick(std::mt19937_64& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

int64_t RandomInteger(std::mt19937_64& random, const Type& type) {
  const auto any = static_cast<int64_t>(random());
  const auto value = Pick<int64_t>(random, {any, any % 5, any % 5, INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX});
  if (type.id() == TypeId::kBigInt) return value;
  if (type.id() == TypeId::kDate) return value % 100'000;
  return type.is_timestamp() ? value % 4'000'000'000'000 * 1000 : static_cast<int32_t>(value);
}

void AppendRandom(std::mt19937_64& random, Column& column) {
  using Limits = std::numeric_limits<double>;
  if (column.type().nullable() && random() % 6 == 0) return column.AppendNull();
  const auto any = static_cast<int64_t>(random());
  switch (column.layout()) {
    case Layout::kBool: return column.Append(any % 2 == 0);
    case Layout::kInt64: return column.Append(RandomInteger(random, column.type()));
    case Layout::kDouble:
      return column.Append(Pick(random, {static_cast<double>(any) / 1e9, static_cast<double>(any % 4), -0.0,
                                         Limits::quiet_NaN(), Limits::infinity(), Limits::lowest()}));
    case Layout::kInt128:
      return column.Append(Int128{any % 3} * Pick<int64_t>(random, {1, any}) * Pick<int64_t>(random, {1, 1000}));
    case Layout::kString: {
      std::string text;
      for (size_t n = random() % 4; n > 0; --n) {
        text += Pick<std::string_view>(random, {"a", "b", {"\0", 1}, "東京", "\",\n", "more than sixteen bytes"});
      }
      return column.AppendCopy(text);
    }
    case Layout::kList: {
      const Range range{static_cast<uint32_t>(column.child(0).size()), static_cast<uint32_t>(random() % 3)};
      for (size_t i = 0; i < range.size * column.child_count(); ++i)
        AppendRandom(random, column.mutable_child(i / range.size));
      return column.Append(range);
    }
    case Layout::kStruct:
      for (size_t i = 0; i < column.child_count(); ++i) AppendRandom(random, column.mutable_child(i));
      return column.EndRow();
  }
}

}  // namespace

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / ("weir-test-" + RandomHex(12))) {
  std::filesystem::create_directories(path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::vector<std::string> RowsOf(const Batch& batch) {
  std::vector<std::string> rows;
  for (size_t row = 0; row < batch.size; ++row) {
    std::string text = fmt::format("{}[", ChangeSymbol(batch.change(row)));
    for (size_t i = 0; i < batch.columns.size(); ++i) {
      if (i > 0) text += ", ";
      WriteValue(batch.column(i), row, TimeZone(), text);
    }
    rows.push_back(text + "]");
  }
  return rows;
}

Batch BatchOf(const Type& row_type, const std::vector<std::string>& rows) {
  BatchBuilder builder(row_type);
  for (std::string_view row : rows) {
    Change change = Change::kInsert;
    for (const Change candidate : {Change::kInsert, Change::kUpdateBefore, Change::kUpdateAfter, Change::kDelete}) {
      if (!row.starts_with(fmt::format("{}[", ChangeSymbol(candidate)))) continue;
      change = candidate;
      row = row.substr(3, row.size() - 4);
    }
    const std::vector<std::string_view> values = SplitText(row, ',');
    WEIR_CHECK(values.size() == row_type.fields().size());
    for (size_t i = 0; i < values.size(); ++i) AppendParsed(builder.column(i), TrimSpace(values[i]));
    builder.EndRow(change);
  }
  return builder.Finish();
}

Type RandomType(std::mt19937_64& random, int depth) {
  switch (depth > 0 ? random() % 6 : 5) {
    case 0: return Type::Array(RandomType(random, depth - 1));
    case 1: return Type::Map(Type::String().WithNullable(false), RandomType(random, depth - 1));
    case 2: return Type::Row({{"a", RandomType(random, depth - 1)}, {"b", RandomType(random, depth - 1)}});
    default:
      return Pick(random, {Type::Boolean(), Type::Int(), Type::BigInt(), Type::Double(), Type::Decimal(30, 2),
                           Type::String(), Type::Date(), Type::Timestamp(3)});
  }
}

ColumnPtr RandomColumn(std::mt19937_64& random, const Type& type, size_t size) {
  MutableColumnPtr column = Column::Make(type);
  for (size_t row = 0; row < size; ++row) AppendRandom(random, *column);
  return column;
}

}  // namespace weir
