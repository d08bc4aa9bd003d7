// How each C++ type maps to an SQL type, a column and bytes. A Codec<T> has:
//
//   Type()                          the SQL type
//   Load(column, row, value)        reads a value, into the memory that `value` already has
//   Append(builder, value)
//   Put<kAs>(out, value)            the bytes after the flag for NULL
//   Take<kAs>(in, value, stored)    the reverse. If `stored` is not null, they were written as that other type
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "weir/detail/bytes.h"
#include "weir/detail/column_builder.h"
#include "weir/detail/schema.h"
#include "weir/record.h"

namespace weir::inline sdk {
namespace detail {

template <typename T>
struct Codec {};

template <typename T>
concept Storable = requires { Codec<T>::Type(); };

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

// These two pass over other types, which have been reported already.
template <Encoding kAs, typename T>
void PutValue(std::string& out, const T& value) {
  if constexpr (kIsOptional<T>) {
    value ? PutValue<kAs>(out, *value) : out.push_back(0);
  } else if constexpr (Storable<T>) {
    out.push_back(1);
    Codec<T>::template Put<kAs>(out, value);
  }
}

template <Encoding kAs, typename T>
void TakeValue(std::string_view& in, T& value, const abi::Type* stored = nullptr) {
  const bool present = TakeFlag(in);
  if constexpr (kIsOptional<T>) {
    if (!present) return value.reset();
    if constexpr (Storable<T>)
      Codec<typename T::value_type>::template Take<kAs>(in, value ? *value : value.emplace(), stored);
  } else if constexpr (Storable<T>) {
    if (!present) Fail("a stored value is absent where the record's field is no longer a std::optional");
    Codec<T>::template Take<kAs>(in, value, stored);
  }
}

// ---- Scalars. A Scalar<T> has its kType, and converts to and from a cell.

struct ScalarType {
  abi::Kind kind;
  int32_t precision = 0;
  int32_t scale = 0;
};

template <typename T>
struct Scalar {};

template <>
struct Scalar<bool> {
  static constexpr ScalarType kType{abi::Kind::kBoolean};
  static bool ToCell(bool value) { return value; }
  static void FromCell(bool cell, bool& value) { value = cell; }
};

// An unsigned integer takes the next wider type.
template <std::integral T>
  requires(!std::same_as<T, bool> && sizeof(T) <= 8)
struct Scalar<T> {
  static constexpr size_t kBytes = sizeof(T) * (std::is_signed_v<T> ? 1 : 2);
  static constexpr ScalarType kType{kBytes == 1   ? abi::Kind::kTinyInt
                                    : kBytes == 2 ? abi::Kind::kSmallInt
                                    : kBytes == 4 ? abi::Kind::kInt
                                                  : abi::Kind::kBigInt};
  static int64_t ToCell(T value) {
    if (kBytes > 8 && static_cast<int64_t>(value) < 0) Fail(std::to_string(value) + " is too large for a BIGINT");
    return static_cast<int64_t>(value);
  }
  static void FromCell(int64_t cell, T& value) {
    value = static_cast<T>(cell);
    if (!std::is_signed_v<T> && (cell < 0 || static_cast<int64_t>(value) != cell))
      Fail(std::to_string(cell) + " does not fit the record's unsigned field");
  }
};

template <typename T>
  requires std::is_enum_v<T>
struct Scalar<T> {
  using Number = Scalar<std::underlying_type_t<T>>;
  static constexpr ScalarType kType = Number::kType;
  static auto ToCell(T value) { return Number::ToCell(static_cast<std::underlying_type_t<T>>(value)); }
  static void FromCell(int64_t cell, T& value) { value = static_cast<T>(cell); }
};

template <std::floating_point T>
  requires(sizeof(T) <= 8)
struct Scalar<T> {
  static constexpr ScalarType kType{sizeof(T) == 4 ? abi::Kind::kFloat : abi::Kind::kDouble};
  static double ToCell(T value) { return value; }
  static void FromCell(double cell, T& value) { value = static_cast<T>(cell); }
};

template <>
struct Scalar<std::string> {
  static constexpr ScalarType kType{abi::Kind::kVarchar, INT32_MAX};
  static std::string_view ToCell(const std::string& value) { return value; }
  static void FromCell(std::string_view cell, std::string& value) { value.assign(cell); }
};

template <>
struct Scalar<Bytes> {
  static constexpr ScalarType kType{abi::Kind::kVarbinary, INT32_MAX};
  static std::string_view ToCell(const Bytes& value) { return value.data; }
  static void FromCell(std::string_view cell, Bytes& value) { value.data.assign(cell); }
};

template <int kPrecision, int kScale>
struct Scalar<Decimal<kPrecision, kScale>> {
  static constexpr ScalarType kType{abi::Kind::kDecimal, kPrecision, kScale};
  static __int128_t ToCell(Decimal<kPrecision, kScale> value) {
    constexpr __int128_t kLimit = [] {
      __int128_t limit = 1;
      for (int i = 0; i < kPrecision; ++i) limit *= 10;
      return limit;
    }();
    if (value.unscaled >= kLimit || value.unscaled <= -kLimit)
      Fail("a weir::Decimal has more than its " + std::to_string(kPrecision) + " digits");
    return value.unscaled;
  }
  static void FromCell(__int128_t cell, Decimal<kPrecision, kScale>& value) { value.unscaled = cell; }
};

template <>
struct Scalar<Date> {
  static constexpr ScalarType kType{abi::Kind::kDate};
  static int64_t ToCell(Date value) { return value.time_since_epoch().count(); }
  static void FromCell(int64_t cell, Date& value) { value = Date(std::chrono::days(cell)); }
};

template <>
struct Scalar<std::chrono::year_month_day> {
  static constexpr ScalarType kType{abi::Kind::kDate};
  static int64_t ToCell(std::chrono::year_month_day value) { return Scalar<Date>::ToCell(value); }
  static void FromCell(int64_t cell, std::chrono::year_month_day& value) { value = Date(std::chrono::days(cell)); }
};

// Seconds, milliseconds or microseconds. Timestamp::min() and max() stay what they are.
template <typename Unit>
  requires(Unit::period::num == 1 && 1'000'000 % Unit::period::den == 0)
struct Scalar<std::chrono::sys_time<Unit>> {
  using Time = std::chrono::sys_time<Unit>;
  static constexpr int64_t kMicros = 1'000'000 / Unit::period::den;
  static constexpr ScalarType kType{abi::Kind::kTimestamp, kMicros == 1'000'000 ? 0 : kMicros >= 1000 ? 3 : 6};
  static int64_t ToCell(Time value) {
    int64_t micros = 0;
    if (!__builtin_mul_overflow(value.time_since_epoch().count(), kMicros, &micros)) return micros;
    return value < Time() ? INT64_MIN : INT64_MAX;
  }
  static void FromCell(int64_t cell, Time& value) {
    value = cell == INT64_MIN ? Time::min() : cell == INT64_MAX ? Time::max() : Time(Unit(cell / kMicros));
  }
};

template <>
struct Scalar<std::chrono::sys_time<std::chrono::nanoseconds>> {
  using Time = std::chrono::sys_time<std::chrono::nanoseconds>;
  static constexpr ScalarType kType{abi::Kind::kTimestamp, 9};
  static __int128_t ToCell(Time value) { return value.time_since_epoch().count(); }
  static void FromCell(__int128_t cell, Time& value) {
    if (cell < INT64_MIN || cell > INT64_MAX)
      Fail("a timestamp is outside the years that nanoseconds can count; use weir::Timestamp");
    value = Time(std::chrono::nanoseconds(static_cast<int64_t>(cell)));
  }
};

// A BIGINT that counts its units.
template <std::integral Count, typename Period>
struct Scalar<std::chrono::duration<Count, Period>> {
  static constexpr ScalarType kType{abi::Kind::kBigInt};
  static int64_t ToCell(std::chrono::duration<Count, Period> value) { return value.count(); }
  static void FromCell(int64_t cell, std::chrono::duration<Count, Period>& value) {
    value = std::chrono::duration<Count, Period>(cell);
  }
};

template <typename T>
  requires requires { Scalar<T>::kType; }
struct Codec<T> {
  using Cell = decltype(Scalar<T>::ToCell(std::declval<T>()));

  static abi::Type Type() {
    return {Scalar<T>::kType.kind, Scalar<T>::kType.precision, Scalar<T>::kType.scale, false, {}, {}};
  }
  static void Load(const abi::Column& column, size_t row, T& value) {
    Scalar<T>::FromCell(static_cast<const Cell*>(column.values)[row], value);
  }
  static void Append(ColumnBuilder& builder, const T& value) { builder.Add(Scalar<T>::ToCell(value)); }
  template <Encoding kAs>
  static void Put(std::string& out, const T& value) {
    PutCell<kAs>(out, Scalar<T>::ToCell(value));
  }
  template <Encoding kAs>
  static void Take(std::string_view& in, T& value, const abi::Type* /*stored*/) {
    if constexpr (kAs == Encoding::kKey && std::is_same_v<T, std::string>) {
      TakeKeyText(in, value);
    } else if constexpr (kAs == Encoding::kKey && std::is_same_v<T, Bytes>) {
      TakeKeyText(in, value.data);
    } else {
      Scalar<T>::FromCell(TakeCell<kAs, Cell>(in), value);
    }
  }
};

// ---- Containers

template <Storable T>
  requires(!kIsOptional<T>)
struct Codec<std::optional<T>> {
  static abi::Type Type() {
    abi::Type type = Codec<T>::Type();
    type.nullable = true;
    return type;
  }
  static void Load(const abi::Column& column, size_t row, std::optional<T>& value) {
    if (column.nulls != nullptr && column.nulls[row]) return value.reset();
    Codec<T>::Load(column, row, value ? *value : value.emplace());
  }
  static void Append(ColumnBuilder& builder, const std::optional<T>& value) {
    value ? Codec<T>::Append(builder, *value) : builder.AddNull();
  }
};

inline const abi::Type* PartOf(const abi::Type* stored, size_t index) {
  return stored != nullptr ? &stored->fields[index] : nullptr;
}

template <Storable T>
struct Codec<std::vector<T>> {
  static abi::Type Type() { return {abi::Kind::kArray, 0, 0, false, {}, {Codec<T>::Type()}}; }
  static void Load(const abi::Column& column, size_t row, std::vector<T>& value) {
    const abi::Range range = static_cast<const abi::Range*>(column.values)[row];
    value.resize(range.size);
    for (size_t i = 0; i < range.size; ++i)
      Edit(value, i, [&](T& element) { Codec<T>::Load(column.children[0], range.offset + i, element); });
  }
  static void Append(ColumnBuilder& builder, const std::vector<T>& value) {
    for (const T& element : value) Codec<T>::Append(builder.child(0), element);
    builder.EndList(value.size());
  }
  template <Encoding kAs>
  static void Put(std::string& out, const std::vector<T>& value) {
    for (const T& element : value) PutValue<kAs>(out += '\1', element);
    out.push_back(0);
  }
  template <Encoding kAs>
  static void Take(std::string_view& in, std::vector<T>& value, const abi::Type* stored) {
    size_t size = 0;
    for (; TakeFlag(in); ++size) {
      if (size == value.size()) value.emplace_back();
      Edit(value, size, [&](T& element) { TakeValue<kAs>(in, element, PartOf(stored, 0)); });
    }
    value.resize(size);
  }

 private:
  template <typename Call>
  static void Edit(std::vector<T>& value, size_t index, const Call& call) {
    if constexpr (std::is_same_v<T, bool>) {
      bool element = false;
      call(element);
      value[index] = element;
    } else {
      call(value[index]);
    }
  }
};

template <Storable K, Storable V>
struct Codec<std::map<K, V>> {
  static abi::Type Type() { return {abi::Kind::kMap, 0, 0, false, {}, {Codec<K>::Type(), Codec<V>::Type()}}; }
  static void Load(const abi::Column& column, size_t row, std::map<K, V>& value) {
    const abi::Range range = static_cast<const abi::Range*>(column.values)[row];
    value.clear();
    for (size_t i = range.offset; i < range.offset + range.size; ++i) {
      K key{};
      Codec<K>::Load(column.children[0], i, key);
      Codec<V>::Load(column.children[1], i, value[std::move(key)]);
    }
  }
  static void Append(ColumnBuilder& builder, const std::map<K, V>& value) {
    for (const auto& [key, mapped] : value) {
      Codec<K>::Append(builder.child(0), key);
      Codec<V>::Append(builder.child(1), mapped);
    }
    builder.EndList(value.size());
  }
  template <Encoding kAs>
  static void Put(std::string& out, const std::map<K, V>& value) {
    for (const auto& [key, mapped] : value) {
      PutValue<kAs>(out += '\1', key);
      PutValue<kAs>(out, mapped);
    }
    out.push_back(0);
  }
  template <Encoding kAs>
  static void Take(std::string_view& in, std::map<K, V>& value, const abi::Type* stored) {
    value.clear();
    while (TakeFlag(in)) {
      K key{};
      TakeValue<kAs>(in, key, PartOf(stored, 0));
      TakeValue<kAs>(in, value[std::move(key)], PartOf(stored, 1));
    }
  }
};

// ---- Records and tuples. A Fields<T> has their kCount, and the Name and a reference to each.

template <typename T>
struct Fields {};

template <typename T>
  requires requires(const T* record) { WeirFields(record); }
struct Fields<T> {
  static constexpr auto kMembers = WeirFields(static_cast<const T*>(nullptr));
  static constexpr size_t kCount = std::tuple_size_v<decltype(kMembers)>;
  template <size_t kIndex>
  static std::string Name() {
    return std::get<kIndex>(kMembers).name;
  }
  template <size_t kIndex>
  static auto& Get(auto& record) {
    return record.*std::get<kIndex>(kMembers).pointer;
  }
};

template <typename T>
struct TupleFields {
  static constexpr size_t kCount = std::tuple_size_v<T>;
  template <size_t kIndex>
  static std::string Name() {
    return "f" + std::to_string(kIndex);
  }
  template <size_t kIndex>
  static auto& Get(auto& tuple) {
    return std::get<kIndex>(tuple);
  }
};
template <typename First, typename... Rest>
struct Fields<std::tuple<First, Rest...>> : TupleFields<std::tuple<First, Rest...>> {};
template <typename A, typename B>
struct Fields<std::pair<A, B>> : TupleFields<std::pair<A, B>> {};

template <typename T>
concept HasFields = requires { Fields<T>::kCount; };

template <typename T, size_t kIndex>
using FieldType = std::remove_reference_t<decltype(Fields<T>::template Get<kIndex>(std::declval<T&>()))>;

template <typename T, size_t... kIndexes>
struct StructCodec {
  using Of = Fields<T>;

  static abi::Type Type() {
    return RowOf({Named(Codec<FieldType<T, kIndexes>>::Type(), Of::template Name<kIndexes>())...});
  }
  static void Load(const abi::Column& column, size_t row, T& value) {
    (Codec<FieldType<T, kIndexes>>::Load(column.children[kIndexes], row, Of::template Get<kIndexes>(value)), ...);
  }
  static void Append(ColumnBuilder& builder, const T& value) {
    (Codec<FieldType<T, kIndexes>>::Append(builder.child(kIndexes), Of::template Get<kIndexes>(value)), ...);
    builder.EndRow();
  }
  template <Encoding kAs>
  static void Put(std::string& out, const T& value) {
    (PutValue<kAs>(out, Of::template Get<kIndexes>(value)), ...);
  }
  template <Encoding kAs>
  static void Take(std::string_view& in, T& value, const abi::Type* stored) {
    if (stored == nullptr) return (TakeValue<kAs>(in, Of::template Get<kIndexes>(value)), ...);
    if constexpr (kAs == Encoding::kStored) TakeByName(in, value, *stored);
  }

 private:
  // A field that was not stored has the value that the struct's constructor gives it.
  [[gnu::cold]] static void TakeByName(std::string_view& in, T& value, const abi::Type& stored) {
    value = T{};
    for (const abi::Type& field : stored.fields) {
      const bool kept = ((field.name == Of::template Name<kIndexes>() &&
                          (TakeValue<Encoding::kStored>(in, Of::template Get<kIndexes>(value), &field), true)) ||
                         ...);
      if (!kept) SkipValue(in, field);
    }
  }
};

template <typename T, size_t... kIndexes>
  requires(Storable<FieldType<T, kIndexes>> && ...)
StructCodec<T, kIndexes...> StructCodecOf(std::index_sequence<kIndexes...>);

template <HasFields T>
  requires requires { StructCodecOf<T>(std::make_index_sequence<Fields<T>::kCount>()); }
struct Codec<T> : decltype(StructCodecOf<T>(std::make_index_sequence<Fields<T>::kCount>())) {};

// ---- Whole values

template <Encoding kAs, typename T>
std::string_view Encode(const T& value, std::string& buffer) {
  buffer.clear();
  PutValue<kAs>(buffer, value);
  return buffer;
}

template <Encoding kAs, typename T>
T Decode(std::string_view bytes, const abi::Type* stored = nullptr) {
  T value{};
  TakeValue<kAs>(bytes, value, stored);
  return value;
}

// For values that are stored outside state's tables, and so carry their own type.
template <typename T>
const std::string& TypeTag() {
  static const std::string tag = [] {
    std::string bytes;
    PutType(bytes, Codec<T>::Type());
    return bytes;
  }();
  return tag;
}

template <typename T>
void Pack(const T& value, std::string& out) {
  PutValue<Encoding::kStored>(out += TypeTag<T>(), value);
}

// `what` names it in an error.
template <typename T>
T Unpack(std::string_view bytes, std::string_view what) {
  if (bytes.starts_with(TypeTag<T>())) return Decode<Encoding::kStored, T>(bytes.substr(TypeTag<T>().size()));
  const abi::Type stored = TakeType(bytes);
  CheckMigration(stored, Codec<T>::Type(), std::string(what));
  return Decode<Encoding::kStored, T>(bytes, &stored);
}

}  // namespace detail
}  // namespace weir::inline sdk
