#include "worker/operators/order/sorted_input.h"

#include <utility>
#include <vector>

#include "common/base/cancel.h"

namespace weir {

void SortedInput::Add(KeyGroup group, std::string_view sort_key, std::string_view row) {
  const std::string_view of_group(reinterpret_cast<const char*>(&group), sizeof(group));
  char* const payload = records_.Add({of_group, item_keys_.NewKey(sort_key, row)}, sizeof(uint32_t) + row.size());
  Store(payload, static_cast<uint32_t>(row.size()));
  CopyBytes(row, payload + sizeof(uint32_t));
}

Status SortedInput::Save() {
  constexpr size_t kRowsPerStep = 4096;
  constexpr size_t kPrefetchDistance = 8;
  KeyedRecords records = std::exchange(records_, {});
  records.Sort();
  const std::span<const KeyedRecords::Record> all = records.all();
  Keys key(context_.key_group_count);
  std::vector<StateMap*> maps;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i + kPrefetchDistance < all.size()) all[i + kPrefetchDistance].Prefetch();
    const auto group = Load<KeyGroup>(all[i].key().data());
    if (i % kRowsPerStep == 0) {
      WEIR_RETURN_IF_ERROR(CheckCancelled());
      WEIR_RETURN_IF_ERROR(context_.state.Maintain());
    }
    if (i % kRowsPerStep == 0 || group != key.group(0)) {
      key.Clear();
      key.Add(group, map_key_(group));
      WEIR_RETURN_IF_ERROR(table_.Find(key, Access::kAppend, maps));
    }
    const char* const payload = all[i].payload();
    table_.Add(*maps[0], all[i].key().substr(sizeof(group)), {payload + sizeof(uint32_t), Load<uint32_t>(payload)});
  }
  return OkStatus();
}

}  // namespace weir
