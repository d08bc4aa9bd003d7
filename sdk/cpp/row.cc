#include "weir/row.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "weir/detail/bytes.h"
#include "weir/detail/schema.h"

namespace weir::inline sdk {
namespace {

using detail::Fail;
using Kind = abi::Kind;

const char* KindOf(const Value& value) {
  constexpr std::array kKinds = {"NULL",      "a boolean", "an integer", "a floating-point number",
                                 "a decimal", "a string",  "a date",     "a timestamp",
                                 "a list"};
  return kKinds.at(value.data.index());
}

bool IsTimestamp(const abi::Type& type) { return type.kind == Kind::kTimestamp || type.kind == Kind::kTimestampLtz; }

template <typename T>
T& Holding(Value& value) {
  return std::holds_alternative<T>(value.data) ? std::get<T>(value.data) : value.data.emplace<T>();
}

void LoadValue(const abi::Column& column, const abi::Type& type, size_t row, Value& value);

void LoadFields(const abi::Column& column, const abi::Type& type, size_t row, Value::List& values) {
  values.resize(type.fields.size());
  for (size_t i = 0; i < values.size(); ++i) LoadValue(column.children[i], type.fields[i], row, values[i]);
}

void LoadValue(const abi::Column& column, const abi::Type& type, size_t row, Value& value) {
  if (column.nulls != nullptr && column.nulls[row]) return void(value = Value());
  if (type.kind == Kind::kRow) return LoadFields(column, type, row, Holding<Value::List>(value));
  if (detail::IsList(type)) {
    const abi::Range range = static_cast<const abi::Range*>(column.values)[row];
    Value::List& elements = Holding<Value::List>(value);
    elements.resize(range.size);
    for (size_t i = 0; i < range.size; ++i) {
      type.fields.size() == 1 ? LoadValue(column.children[0], type.fields[0], range.offset + i, elements[i])
                              : LoadFields(column, type, range.offset + i, Holding<Value::List>(elements[i]));
    }
    return;
  }
  detail::VisitCell(type, [&]<typename Cell>(Cell /*tag*/) {
    const Cell cell = static_cast<const Cell*>(column.values)[row];
    if constexpr (std::is_same_v<Cell, std::string_view>) {
      Holding<std::string>(value) = cell;
    } else if constexpr (std::is_same_v<Cell, __int128_t>) {
      const auto micros = static_cast<int64_t>((cell - (cell < 0 ? 999 : 0)) / 1000);
      value = IsTimestamp(type) ? Value(Value::Time(std::chrono::microseconds(micros)))
                                : Value(Value::Number{cell, type.scale});
    } else if constexpr (std::is_same_v<Cell, int64_t>) {
      value = IsTimestamp(type)          ? Value(Value::Time(std::chrono::microseconds(cell)))
              : type.kind == Kind::kDate ? Value(Date(std::chrono::days(cell)))
                                         : Value(cell);
    } else {
      value = cell;
    }
  });
}

__int128_t PowerOfTen(int exponent) { return exponent <= 0 ? 1 : 10 * PowerOfTen(exponent - 1); }

__int128_t DecimalCell(const Value& value, const abi::Type& type) {
  const Value::Number number =
      std::holds_alternative<int64_t>(value.data) ? Value::Number{value.As<int64_t>()} : value.As<Value::Number>();
  const int added = type.scale - number.scale;
  const __int128_t limit = PowerOfTen(type.precision - added);
  if (added < 0 || number.unscaled >= limit || number.unscaled <= -limit) Fail("the value has too many digits");
  return number.unscaled * PowerOfTen(added);
}

int64_t IntegerCell(const Value& value, const abi::Type& type) {
  if (type.kind == Kind::kDate) return value.As<Date>().time_since_epoch().count();
  if (IsTimestamp(type)) {
    const int64_t micros = value.As<Value::Time>().time_since_epoch().count();
    const auto unit = static_cast<int64_t>(PowerOfTen(6 - type.precision));
    return micros - (((micros % unit) + unit) % unit);
  }
  const auto number = value.As<int64_t>();
  const int64_t most = type.kind == Kind::kTinyInt    ? INT8_MAX
                       : type.kind == Kind::kSmallInt ? INT16_MAX
                       : type.kind == Kind::kInt      ? INT32_MAX
                                                      : INT64_MAX;
  if (number > most || number < -most - 1) Fail(std::to_string(number) + " is out of its range");
  return number;
}

void AppendValue(detail::ColumnBuilder& column, const abi::Type& type, const Value& value);

void AppendFields(detail::ColumnBuilder& column, const abi::Type& type, const Value::List& values) {
  if (values.size() != type.fields.size())
    Fail("a row has " + std::to_string(values.size()) + " values for " + std::to_string(type.fields.size()) +
         " columns");
  for (size_t i = 0; i < values.size(); ++i) {
    try {
      AppendValue(column.child(i), type.fields[i], values[i]);
    } catch (const std::runtime_error& error) {
      Fail("column '" + type.fields[i].name + "' is " + detail::SqlType(type.fields[i]) + ": " + error.what());
    }
  }
}

const Value::List& ListOf(const Value& value) {
  if (!std::holds_alternative<Value::List>(value.data))
    Fail(std::string("the value is ") + KindOf(value) + ", not a list");
  return std::get<Value::List>(value.data);
}

void AppendValue(detail::ColumnBuilder& column, const abi::Type& type, const Value& value) {
  if (value.is_null()) return type.nullable ? column.AddNull() : Fail("it is NOT NULL, but the value is NULL");
  if (type.kind == Kind::kRow) {
    AppendFields(column, type, ListOf(value));
    return column.EndRow();
  }
  if (detail::IsList(type)) {
    for (const Value& element : ListOf(value))
      type.fields.size() == 1 ? AppendValue(column.child(0), type.fields[0], element)
                              : AppendFields(column, type, ListOf(element));
    return column.EndList(ListOf(value).size());
  }
  detail::VisitCell(type, [&]<typename Cell>(Cell /*tag*/) {
    if constexpr (std::is_same_v<Cell, std::string_view>) {
      const auto* text = std::get_if<std::string>(&value.data);
      if (text == nullptr) Fail(std::string("the value is ") + KindOf(value) + ", not a string");
      column.Add(std::string_view(*text));
    } else if constexpr (std::is_same_v<Cell, __int128_t>) {
      column.Add(IsTimestamp(type) ? __int128_t{IntegerCell(value, type)} * 1000 : DecimalCell(value, type));
    } else if constexpr (std::is_same_v<Cell, int64_t>) {
      column.Add(IntegerCell(value, type));
    } else if constexpr (std::is_same_v<Cell, double>) {
      column.Add(type.kind == Kind::kFloat ? double{value.As<float>()} : value.As<double>());
    } else {
      column.Add(value.As<bool>());
    }
  });
}

}  // namespace

double Value::ToDouble() const {
  if (const auto* integer = std::get_if<int64_t>(&data)) return static_cast<double>(*integer);
  if (const auto* number = std::get_if<Number>(&data))
    return static_cast<double>(number->unscaled) / std::pow(10.0, number->scale);
  if (!std::holds_alternative<double>(data)) FailToBe(0.0);
  return std::get<double>(data);
}

void Value::FailToBe(const Value& wanted) const {
  Fail(std::string("the value is ") + KindOf(*this) + ", not " + KindOf(wanted));
}

const std::string& Row::name(size_t index) const {
  if (!type_) Fail("this row did not come from a stream, so its columns have no names");
  return type_->fields.at(index).name;
}

size_t Row::IndexOf(std::string_view name) const {
  for (size_t index = 0; index < size(); ++index) {
    if (this->name(index) == name) return index;
  }
  Fail("the row has no column '" + std::string(name) + "'" + (type_ ? "; it is " + detail::SqlType(*type_) : ""));
}

void Row::Load(const abi::Column& records, size_t row, const std::shared_ptr<const abi::Type>& type) {
  if (type_ != type) type_ = type;
  LoadFields(records, *type, row, values_);
}

void Row::AppendTo(detail::ColumnBuilder& records, const abi::Type& type) const {
  AppendFields(records, type, values_);
  records.EndRow();
}

}  // namespace weir::inline sdk
