#include "connectors/postgres/write/stored_forms.h"

namespace weir::jdbc {
namespace {

// Version 1 has only the cut of an undo log.
std::optional<v1::PostgresSinkItem> MigrateItem(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto version = reader.Fixed<uint8_t>();
  v1::PostgresSinkItem item;
  v1::PostgresSinkItem::UndoCut& cut = *item.mutable_undo_cut();
  cut.set_owner(reader.Fixed<uint64_t>());
  cut.set_attempt(reader.Fixed<int64_t>());
  cut.set_subtask(reader.Fixed<int64_t>());
  cut.set_number(reader.Fixed<int64_t>());
  return version == 1 && reader.ok() ? std::optional(std::move(item)) : std::nullopt;
}

}  // namespace

constexpr StoredForm<v1::PostgresSinkItem> kSinkItem = {"the sink's stored state", 2, MigrateItem};
constexpr StoredForm<v1::PostgresReceipt> kReceipt = {"the receipt"};

}  // namespace weir::jdbc
