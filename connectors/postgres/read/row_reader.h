// From the rows of an answer to columns.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/time_zone.h"
#include "common/connector/table.h"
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
  // REQUIRES: the rows begin with `expressions`. A row with a value that its type cannot hold is InvalidArgument, by
  // column, unless `bad` is given. It is then left out, and `bad` hears its number.
  StatusOr<Batch> Read(const Answer& answer, const std::function<void(size_t, DeadLetter)>& bad) const;

 private:
  RowReader() = default;

  StatusOr<ColumnPtr> ReadColumn(const Answer& answer, size_t index, size_t first, size_t count) const;
  StatusOr<Batch> ReadRows(const Answer& answer, size_t first, size_t count) const;
  // What cannot be read is NULL in it.
  DeadLetter LetterOf(const Answer& answer, size_t row, const Status& error) const;

  Type row_type_;
  TimeZone zone_;
  std::vector<Attribute> attributes_;
  std::vector<std::string> expressions_;
};

}  // namespace weir::jdbc
