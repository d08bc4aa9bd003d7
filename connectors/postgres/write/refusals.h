// Finds the rows that the server refuses, among changes that it has refused together.
#pragma once

#include <span>
#include <vector>

#include "common/connector/table.h"
#include "connectors/postgres/write/row_writer.h"

namespace weir::jdbc {

// Whether the error is the fault of a row: of a value, a constraint, or a trigger that raises an exception.
bool IsRefusal(const Status& status);
// Whether other rows have a part in such an error, so that it may pass when they change.
bool IsClash(const Status& status);

struct Refusal {
  // Among the changes.
  size_t index = 0;
  Status error;
  // Its key was deleted instead.
  bool is_deleted = false;
};

// Makes all the changes that the server takes, and gives the others in order. One that only clashes until a later
// change of its key replaces it is neither. If the query is `updating`, a row that is refused has still retracted the
// one before it, so its key is deleted. REQUIRES: a transaction is open. All its constraints become immediate.
StatusOr<std::vector<Refusal>> ApplyWhatIsTaken(Connection& connection, const RowWriter& rows,
                                                std::span<const RowChange> changes, bool updating);

// Its reason names the column, if the server does not. REQUIRES: a transaction is open.
StatusOr<DeadLetter> LetterOf(Connection& connection, const RowWriter& rows, const RowChange& change,
                              const Status& error);

}  // namespace weir::jdbc
