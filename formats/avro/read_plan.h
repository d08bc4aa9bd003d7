// Resolves the schema that records were written with against a table's columns.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/format/batch_filler.h"
#include "formats/avro/schema.h"

namespace weir::avro {

// What to do with one value. It points into the schemas and the filler.
struct ReadStep {
  enum class Action : uint8_t {
    kSkip,
    kBoolean,
    kInteger,   // An int or a long, within `least` and `most`.
    kTime,      // A time or a timestamp, in units of 10^-scale seconds.
    kDouble,    // Into a DOUBLE.
    kNumber,    // Any other conversion of a number.
    kText,      // A string, bytes or a fixed.
    kBytes,     // The same, not checked for UTF-8.
    kConstant,  // The same, copied.
    kSymbol,    // Of an enum.
    kList,      // An array or a map. `parts` has the steps for an item, or for a key and a value.
    kRecord,    // `parts` has a step for each written field, and then for those that need a default.
    kUnion,     // `parts` has a step for each branch.
    kDefault,   // `parts` has the step that reads `bytes`.
    kMissing,   // An error: a NOT NULL column has no field.
    kMismatch,  // An error, once a value of this type comes.
  };

  Action action = Action::kSkip;
  int scale = 0;
  const Node* from = nullptr;
  ColumnFiller* to = nullptr;
  int64_t least = 0;
  int64_t most = 0;
  std::vector<ReadStep> parts;
  // Of a field.
  std::string_view name;
  std::string_view bytes;
};

// Fields are matched by name, and by the aliases of either schema. `declared` may be null. It gives the defaults of
// fields that `written` lacks, which are otherwise NULL. InvalidArgument, with one line, if the plan grows too large.
StatusOr<ReadStep> PlanReading(const Node& written, const Node* declared, ColumnFiller& root);

}  // namespace weir::avro
