// What can be done with a type that is known only at run time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weir/abi.h"

namespace weir::inline sdk {
namespace detail {

abi::Type Named(abi::Type type, std::string name);
abi::Type RowOf(std::vector<abi::Type> fields);
inline bool IsList(const abi::Type& type) {
  return type.kind == abi::Kind::kArray || type.kind == abi::Kind::kMap || type.kind == abi::Kind::kMultiset;
}

// Calls `visit` with a value of the type that a column of `type` holds. Not for a ROW.
template <typename Visit>
decltype(auto) VisitCell(const abi::Type& type, const Visit& visit) {
  using enum abi::Kind;
  switch (type.kind) {
    case kBoolean: return visit(false);
    case kFloat:
    case kDouble: return visit(0.0);
    case kDecimal: return visit(__int128_t{});
    case kChar:
    case kVarchar:
    case kBinary:
    case kVarbinary: return visit(std::string_view());
    case kTimestamp:
    case kTimestampLtz: return type.precision > 6 ? visit(__int128_t{}) : visit(int64_t{});
    default: return visit(int64_t{});
  }
}
// 0 for a ROW.
size_t CellBytes(const abi::Type& type);

// As in DDL, with no NOT NULL.
std::string SqlType(const abi::Type& type);
std::string SqlName(std::string_view name);
std::string SqlText(std::string_view text);

// Throws, naming the field, unless `wanted` is `stored` but for the order, presence and nullability of fields.
void CheckMigration(const abi::Type& stored, const abi::Type& wanted, const std::string& path);
// Moves past a stored value.
void SkipValue(std::string_view& in, const abi::Type& type);
// For values that carry their type with them. Its first byte is the version of the format.
void PutType(std::string& out, const abi::Type& type);
abi::Type TakeType(std::string_view& in);

// Throws, naming the field, if a value is NULL where the type does not allow it.
void CheckNulls(const abi::Column& column, const abi::Type& type);

}  // namespace detail
}  // namespace weir::inline sdk
