#include "connectors/postgres/write/stored_forms.h"

namespace weir::jdbc {
namespace {

// The first byte told two kinds of item apart.
std::optional<v1::PostgresSinkItem> MigrateItem(std::string_view bytes) {
  constexpr uint8_t kUndoCut = 1;
  constexpr uint8_t kParcels = 2;
  ByteReader reader(bytes);
  const auto kind = reader.Fixed<uint8_t>();
  v1::PostgresSinkItem item;
  if (kind == kUndoCut) {
    v1::PostgresSinkItem::UndoCut& cut = *item.mutable_undo_cut();
    cut.set_owner(reader.Fixed<uint64_t>());
    cut.set_attempt(reader.Fixed<int64_t>());
    cut.set_subtask(reader.Fixed<int64_t>());
    cut.set_number(reader.Fixed<int64_t>());
  }
  while (kind == kParcels && !reader.rest().empty()) {
    v1::PostgresSinkItem::Parcel& parcel = *item.add_parcels();
    parcel.set_attempt(reader.Fixed<int64_t>());
    parcel.set_epoch(reader.Fixed<int64_t>());
    parcel.set_subtask(reader.Fixed<int64_t>());
    parcel.set_number(reader.Fixed<int64_t>());
  }
  return kind > 0 && reader.ok() ? std::optional(std::move(item)) : std::nullopt;
}

std::optional<v1::PostgresReceipt> MigrateReceipt(std::string_view bytes) {
  ByteReader reader(bytes);
  reader.Fixed<uint8_t>();
  v1::PostgresReceipt receipt;
  receipt.set_first_epoch(reader.Fixed<int64_t>());
  receipt.set_last_epoch(reader.Fixed<int64_t>());
  receipt.set_transaction(reader.Fixed<uint64_t>());
  const uint64_t checksum = HashBytes(bytes.substr(0, bytes.size() - reader.rest().size()));
  return reader.Fixed<uint64_t>() == checksum ? std::optional(std::move(receipt)) : std::nullopt;
}

}  // namespace

constexpr StoredForm<v1::PostgresSinkItem> kSinkItem = {"the sink's stored state", 3, MigrateItem};
constexpr StoredForm<v1::PostgresReceipt> kReceipt = {"the receipt", 2, MigrateReceipt};

}  // namespace weir::jdbc
