// Which changes of type stored values survive.
#pragma once

#include "common/data/column.h"

namespace weir {

// Whether the key and row encodings of each `stored` value are those of the same value as a `wanted`: the types differ
// only in the names of fields, or in that an integer, a string or a decimal's precision has become wider.
bool KeepsEncoding(const Type& stored, const Type& wanted);

// Whether ConformByName takes a column from the one type to the other.
bool ConformsByName(const Type& stored, const Type& wanted);
// The values as a `wanted`. At any depth, the fields of a ROW are matched by name, and new ones are NULL.
ColumnPtr ConformByName(const ColumnPtr& column, const Type& wanted);

}  // namespace weir
