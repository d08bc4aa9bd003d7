// Flink's SQL types, and how each is laid out in a column.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

// The numbers are stored in job graphs and checkpoints.
enum class TypeId : uint8_t {
  kNull = 0,  // Of an untyped NULL.
  kBoolean = 1,
  kTinyInt = 2,
  kSmallInt = 3,
  kInt = 4,
  kBigInt = 5,
  kFloat = 6,
  kDouble = 7,
  kDecimal = 8,
  kChar = 9,
  kVarchar = 10,
  kBinary = 11,
  kVarbinary = 12,
  kDate = 13,
  kTime = 14,
  kTimestamp = 15,
  kTimestampLtz = 16,
  kIntervalMonths = 17,
  kIntervalMillis = 18,
  kArray = 19,
  kMap = 20,
  kMultiset = 21,
  kRow = 22,
};

// Few layouts mean few instances of each kernel, so narrow types are held wide.
enum class Layout : uint8_t {
  kBool,    // bool: BOOLEAN, NULL.
  kInt64,   // int64_t: all integers; DATE in days; TIME in milliseconds of the day; intervals in
            // months or milliseconds; timestamps up to precision 6 in microseconds since 1970.
  kDouble,  // double: DOUBLE, and FLOAT, whose values are always those of a float.
  kInt128,  // Int128: DECIMAL unscaled; timestamps of precision 7 to 9 in nanoseconds.
  kString,  // std::string_view: UTF-8 text, or bytes.
  kList,    // Range into the children: ARRAY (elements), MAP (keys, values), MULTISET (elements, INT counts).
  kStruct,  // No values, and one child for each field: ROW.
};

using Int128 = __int128;
using UInt128 = unsigned __int128;

inline constexpr int kMaxLength = INT32_MAX;  // The length of STRING and BYTES.
inline constexpr int kMaxDecimalPrecision = 38;
inline constexpr int kMaxTypeDepth = 32;

struct Field;

// An immutable value, cheap to copy and safe to share among threads. Factories give nullable types.
class Type {
 public:
  Type() = default;
  // For a type without children. See precision().
  explicit Type(TypeId id, int precision = 0, int scale = 0) : id_(id), precision_(precision), scale_(scale) {}

  static Type Boolean() { return Type(TypeId::kBoolean); }
  static Type Int() { return Type(TypeId::kInt); }
  static Type BigInt() { return Type(TypeId::kBigInt); }
  static Type Double() { return Type(TypeId::kDouble); }
  static Type Decimal(int precision, int scale) { return Type(TypeId::kDecimal, precision, scale); }
  static Type String() { return Type(TypeId::kVarchar, kMaxLength); }
  static Type Bytes() { return Type(TypeId::kVarbinary, kMaxLength); }
  static Type Date() { return Type(TypeId::kDate); }
  static Type Time(int precision) { return Type(TypeId::kTime, precision); }
  static Type Timestamp(int precision) { return Type(TypeId::kTimestamp, precision); }
  static Type TimestampLtz(int precision) { return Type(TypeId::kTimestampLtz, precision); }
  static Type Array(Type element);
  static Type Map(Type key, Type value);
  static Type Multiset(Type element);
  static Type Row(std::vector<Field> fields);

  TypeId id() const { return id_; }
  // Digits of a DECIMAL, fractional digits of a time or timestamp, or the length of a string.
  int precision() const { return precision_; }
  int scale() const { return scale_; }
  bool nullable() const { return nullable_; }
  Type WithNullable(bool nullable) const;
  Layout layout() const;

  // One for each child column; see Layout. Only those of a ROW have names. They last as long as any copy of the type.
  std::span<const Field> fields() const;
  const Type& child(size_t index) const;
  std::optional<size_t> FindField(std::string_view name) const;

  bool is_integer() const { return id_ >= TypeId::kTinyInt && id_ <= TypeId::kBigInt; }
  bool is_floating() const { return id_ == TypeId::kFloat || id_ == TypeId::kDouble; }
  bool is_numeric() const { return id_ >= TypeId::kTinyInt && id_ <= TypeId::kDecimal; }
  bool is_text() const { return id_ == TypeId::kChar || id_ == TypeId::kVarchar; }
  bool is_binary() const { return id_ == TypeId::kBinary || id_ == TypeId::kVarbinary; }
  bool is_timestamp() const { return id_ == TypeId::kTimestamp || id_ == TypeId::kTimestampLtz; }
  bool is_interval() const { return id_ == TypeId::kIntervalMonths || id_ == TypeId::kIntervalMillis; }
  bool is_nested() const { return id_ >= TypeId::kArray; }

  // As in DDL: "DECIMAL(8, 2) NOT NULL", "ROW<`a` INT>".
  std::string ToString() const;

  // Ignores nullability at every depth, as it never changes how values are held or computed.
  friend bool operator==(const Type& a, const Type& b);

 private:
  Type(TypeId id, std::vector<Field> fields);

  TypeId id_ = TypeId::kNull;
  bool nullable_ = true;
  int32_t precision_ = 0;
  int32_t scale_ = 0;
  std::shared_ptr<const std::vector<Field>> fields_;
};

struct Field {
  std::string name;
  Type type;

  friend bool operator==(const Field& a, const Field& b) = default;
};

// The ROW of some of the fields of `row`.
Type SelectFields(const Type& row, std::span<const uint32_t> indexes);

}  // namespace weir
