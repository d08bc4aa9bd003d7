#include "worker/task/memory_use.h"

namespace weir {

MemoryUse MemoryUseOf(const v1::Operator& op) {
  if (op.has_source())
    return {op.name(), "the rows that it reads", "read fewer fields, or make the largest rows smaller"};
  if (op.lookup_join().broadcast())
    return {op.name(), "its lookup table", "add the hint SHUFFLE_HASH, which keeps the table in state that can spill"};
  if (op.has_lookup_join() || op.has_key_lookup_join())
    return {op.name(), "the rows that it looks up", "look up by a key that has fewer rows"};
  if (op.has_group_aggregate() || op.has_window_aggregate() || op.has_combine() || op.has_over())
    return {op.name(), "the values of its groups",
            "keep them smaller, above all those of LISTAGG, COLLECT and ARRAY_AGG"};
  if (op.has_calc() || op.has_expand()) return {op.name(), "the values that it computes", "compute smaller values"};
  if (op.has_sink()) return {op.name(), "the rows that it writes", "write smaller rows, or lower the parallelism"};
  if (op.has_collect())
    return {op.name(), "the rows that it sends to the client", "INSERT such large rows into a table"};
  if (op.has_user()) return {op.name(), "what its code holds", "keep that in keyed state, which can spill"};
  return {op.name(), "the rows in hand", "make the largest rows smaller, or lower the parallelism"};
}

}  // namespace weir
