// Shows the entries of a stored table as rows, by its layout.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "common/data/batch.h"
#include "worker/operators/aggregate/calls.h"
#include "worker/operators/rows/row_finder.h"

namespace weir {

// A table that holds whole rows is shown as those. Any other has a row for each entry, with the columns of its parts.
class TableRows {
 public:
  // The table must outlive this.
  explicit TableRows(const StoredTable& table);

  // What Decode gives.
  Type row_type() const { return Type::Row(fields_); }
  Batch Decode(StoredTables::Entries entries) const;
  size_t Count(StoredTables::Entries entries) const;

 private:
  enum Piece : uint8_t { kKey, kItemKey, kValue, kTime, kPieceCount };

  void ShowWholeRows();
  // `name` is for bytes that the layout does not explain.
  void Show(Piece piece, StateLayout::Parts parts, const std::string& name);
  void ShowAccumulators(const Type& state);

  Batch DecodeWholeRows(StoredTables::Entries entries) const;
  void AppendResults(const GroupColumns& stored, Batch& batch) const;

  const StateLayout& layout_;
  std::vector<Field> fields_;
  // One of these two is in use.
  std::optional<RowFinder> whole_rows_;
  std::array<StateLayout::Parts, kPieceCount> parts_;
  // If set, accumulators are shown as the results of these.
  std::optional<AggregateCalls> calls_;
};

}  // namespace weir
