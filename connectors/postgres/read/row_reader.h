// From the rows of an answer to columns.
#pragma once

#include <string>
#include <vector>

#include "common/base/time_zone.h"
#include "common/data/batch.h"
#include "connectors/postgres/relation.h"

namespace weir::jdbc {

// The type of PostgreSQL that holds any value of a scalar `type` which is read from `attribute`, or compared with it.
std::string CarrierType(const Type& type, const Attribute& attribute);

class RowReader {
 public:
  static StatusOr<RowReader> Make(const Relation& relation, const Type& row_type, const TimeZone& zone);

  // What to SELECT from the relation `t`.
  const std::vector<std::string>& expressions() const { return expressions_; }
  // InvalidArgument, by column, for a value that its type cannot hold. REQUIRES: the rows begin with `expressions`.
  StatusOr<Batch> Read(const Answer& answer) const;

 private:
  RowReader() = default;

  Type row_type_;
  TimeZone zone_;
  std::vector<Attribute> attributes_;
  std::vector<std::string> expressions_;
};

}  // namespace weir::jdbc
