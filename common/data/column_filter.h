// A condition on one column, in a form that a connector or a format can inspect to read less.
#pragma once

#include <cstdint>
#include <string>

#include "common/data/column.h"

namespace weir {

// The job drops the rows that fail it, so a reader may leave out any of those, and need not leave out any.
struct ColumnFilter {
  // As in SQL, a NULL passes only kIsNull. The numbers are part of job graphs.
  enum class Test : uint8_t {
    kIn = 0,
    kNotIn = 1,
    kLess = 2,
    kAtMost = 3,
    kGreater = 4,
    kAtLeast = 5,
    kIsNull = 6,
    kIsNotNull = 7,
  };

  // Whether a field is neither nested nor floating, so that its values have one order: numbers by value, and strings by
  // their bytes.
  static bool Suits(const Type& type);

  // A top-level field of the rows that are read, whose type suits.
  std::string column;
  Test test = Test::kIsNotNull;
  // Of that field's type, and not NULL: some for kIn and kNotIn, one for a comparison, and otherwise none.
  ColumnPtr values;

  // Whether that row of a column of the field's type passes.
  [[nodiscard]] bool Passes(const Column& field, size_t row) const;
};

}  // namespace weir
