#pragma once

#include <string>
#include <vector>

#include "common/base/cancel.h"
#include "worker/operators/rows/packed_rows.h"

namespace weir {

// Empties the maps of `keys`, which hold packed rows, in bounded memory however large they are. take(key, row) gets
// the place of the key in the list, and must copy the row. end_step() gives a Status, and comes after some rows and
// after the last. Maintain is called between two steps.
template <typename Take, typename EndStep>
Status DrainPackedRows(StateBackend& backend, MapState& table, const Keys& keys, const Take& take,
                       const EndStep& end_step) {
  constexpr size_t kStepBytes = size_t{256} << 10;
  std::vector<StateMap*> maps;
  WEIR_RETURN_IF_ERROR(table.Find(keys, Access::kRead, maps));
  size_t bytes = 0;
  for (size_t key = 0; key < keys.size(); ++key) {
    for (auto item = maps[key]->begin(); item != maps[key]->end();) {
      if (bytes < kStepBytes) {
        bytes += (*item)->value().size();
        for (std::string_view pack = (*item)->value(); !pack.empty();) take(key, TakePackedRow(pack));
        item = table.Erase(*maps[key], item);
        continue;
      }
      const std::string place((*item)->key());
      WEIR_RETURN_IF_ERROR(CheckCancelled());
      WEIR_RETURN_IF_ERROR(end_step());
      WEIR_RETURN_IF_ERROR(backend.Maintain());
      WEIR_RETURN_IF_ERROR(table.Find(keys, Access::kAppend, maps));
      item = maps[key]->LowerBound(place);
      bytes = 0;
    }
  }
  WEIR_RETURN_IF_ERROR(backend.status());
  return end_step();
}

}  // namespace weir
