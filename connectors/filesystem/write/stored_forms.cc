#include "connectors/filesystem/write/stored_forms.h"

namespace weir {
namespace {

// Version 1 has no writer, and no checkpoints of files.
std::optional<v1::FileSinkItem> MigrateItem(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto version = reader.Fixed<uint8_t>();
  v1::FileSinkItem item;
  item.set_directory(std::string(reader.Sized()));
  item.set_clock(reader.Fixed<int64_t>());
  item.set_closing(reader.Fixed<uint8_t>() != 0);
  for (auto count = reader.Fixed<uint32_t>(); count > 0 && reader.ok(); --count) {
    v1::WaitingPartition& waiting = *item.add_waiting();
    waiting.set_partition(std::string(reader.Sized()));
    waiting.set_due(reader.Fixed<int64_t>());
  }
  while (!reader.rest().empty()) {
    v1::StagedFile& file = *item.add_files();
    file.set_hidden_name(std::string(reader.Sized()));
    file.set_partition(std::string(reader.Sized()));
    file.set_name(std::string(reader.Sized()));
    file.set_size(reader.Fixed<uint64_t>());
    file.set_open(reader.Fixed<uint8_t>() != 0);
  }
  return version == 1 && reader.ok() ? std::optional(std::move(item)) : std::nullopt;
}

}  // namespace

constexpr StoredForm<v1::FileSinkItem> kFileSinkItem = {"the file sink's stored state", 2, MigrateItem};
constexpr StoredForm<v1::FileCommitReceipt> kFileCommitReceipt = {"the receipt"};

}  // namespace weir
