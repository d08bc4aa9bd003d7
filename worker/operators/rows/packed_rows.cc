#include "worker/operators/rows/packed_rows.h"

#include "worker/operators/rows/row_bytes.h"

namespace weir {

void AppendPackedRows(StateBackend& backend, MapState& table, StateMap& map, const ByteRows& rows, Rows chosen,
                      Buffer& scratch) {
  constexpr size_t kPackBytes = 16 << 10;
  for (size_t next = 0; next < chosen.size();) {
    scratch.Clear();
    while (next < chosen.size() && scratch.size() < kPackBytes) PackRow(rows[chosen[next++]], scratch);
    table.Add(map, OrderedBytes(backend.NextSequence()), scratch.view());
  }
}

}  // namespace weir
