#include "connectors/postgres/write/pending_rows.h"

#include <algorithm>
#include <array>
#include <map>

#include "common/base/bytes.h"
#include "common/base/cancel.h"

namespace weir::jdbc {
namespace {

// The undo log's items begin with 1.
constexpr uint8_t kItemVersion = 2;
constexpr uint8_t kReceiptVersion = 1;

StatusOr<std::vector<FileInfo>> ListIfThere(FileSystem& files, const std::string& directory) {
  StatusOr<std::vector<FileInfo>> listed = files.List(directory);
  return absl::IsNotFound(listed.status()) ? std::vector<FileInfo>() : std::move(listed);
}

// Nothing if the server has forgotten.
StatusOr<std::optional<bool>> HasCommitted(Connection& connection, uint64_t transaction) {
  constexpr Millis kWait = 10;
  // An id that is not yet given out is an error to ask about. A standby that has taken over may be that far behind.
  constexpr const char* kAsk = R"(
      SELECT CASE WHEN id < pg_snapshot_xmax(pg_current_snapshot()) THEN pg_xact_status(id) ELSE 'aborted' END
      FROM CAST($1::text AS xid8) AS id)";
  while (true) {
    WEIR_ASSIGN_OR_RETURN(const Answer answer, connection.Run(kAsk, std::array{std::to_string(transaction)}));
    if (answer.IsNull(0, 0)) return std::nullopt;
    if (answer.Value(0, 0) != "in progress") return answer.Value(0, 0) == "committed";
    WEIR_RETURN_IF_ERROR(Pause(kWait));
  }
}

}  // namespace

// The group's parcels of these epochs were sent in the transaction, and all before them had landed.
struct PendingRows::Receipt {
  int64_t first_epoch = 0;
  int64_t last_epoch = 0;
  uint64_t transaction = 0;
  std::string path;
};

PendingRows::PendingRows(FileSystem& files, const std::string& directory, const WriteRequest& request, bool jointly)
    : files_(files),
      parcel_directory_(directory + "/pending"),
      receipt_directory_(directory + "/receipts"),
      jointly_(jointly),
      next_{.attempt = request.attempt, .subtask = request.subtask} {}

std::string PendingRows::PathOf(const Parcel& parcel) const {
  return fmt::format("{}/{}-{}-{}-{}", parcel_directory_, parcel.attempt, parcel.epoch, parcel.subtask, parcel.number);
}

std::string PendingRows::GroupOf(const Parcel& parcel) const {
  return fmt::format("{}-{}-", parcel.attempt, jointly_ ? 0 : parcel.subtask);
}

bool PendingRows::IsItem(std::string_view item) { return item.starts_with(char{kItemVersion}); }

StatusOr<std::vector<std::vector<Parcel>>> PendingRows::Restored(std::span<const std::string> items) const {
  std::map<std::string, std::vector<Parcel>> by_group;
  for (const std::string_view item : items) {
    if (!IsItem(item)) continue;
    for (ByteReader reader(item.substr(1)); !reader.rest().empty();) {
      const auto parcel = reader.Fixed<Parcel>();
      if (!reader.ok()) return DataLoss("the sink's stored state is cut short");
      by_group[GroupOf(parcel)].push_back(parcel);
    }
  }
  std::vector<std::vector<Parcel>> groups;
  groups.reserve(by_group.size());
  for (auto& [name, parcels] : by_group) std::ranges::sort(groups.emplace_back(std::move(parcels)));
  return groups;
}

StatusOr<std::vector<Parcel>> PendingRows::List() const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> listed, ListIfThere(files_, parcel_directory_));
  std::vector<Parcel> parcels;
  for (const FileInfo& file : listed) {
    const std::vector<int64_t> numbers = NumbersInName(file.name, 4);
    if (!numbers.empty()) parcels.push_back({numbers[0], numbers[1], numbers[2], numbers[3]});
  }
  std::ranges::sort(parcels);
  return parcels;
}

Status PendingRows::RemoveEarlierAttempts() const {
  WEIR_ASSIGN_OR_RETURN(std::vector<Parcel> parcels, List());
  std::erase_if(parcels, [&](const Parcel& parcel) { return parcel.attempt >= next_.attempt; });
  return Remove(parcels);
}

Status PendingRows::Add(const ChangeFile& file) {
  if (!has_directories_) {
    WEIR_RETURN_IF_ERROR(files_.MakeDirectory(parcel_directory_));
    WEIR_RETURN_IF_ERROR(files_.MakeDirectory(receipt_directory_));
    has_directories_ = true;
  }
  WEIR_RETURN_IF_ERROR(files_.WriteAtomically(PathOf(next_), file.Encode()));
  own_.push_back(next_);
  ++next_.number;
  return OkStatus();
}

void PendingRows::Prepare(uint64_t checkpoint, std::vector<std::string>& items) {
  next_.epoch = prepared_.emplace_back(checkpoint);
  if (own_.empty()) return;
  std::string& item = items.emplace_back();
  PutFixed(item, kItemVersion);
  for (const Parcel& parcel : own_) PutFixed(item, parcel);
}

PendingRows::Parcels PendingRows::Due(uint64_t checkpoint) {
  const auto later = std::ranges::upper_bound(prepared_, static_cast<int64_t>(checkpoint));
  if (later != prepared_.begin()) covered_ = *std::prev(later);
  prepared_.erase(prepared_.begin(), later);
  return {own_.begin(), std::ranges::lower_bound(own_, covered_, {}, &Parcel::epoch)};
}

StatusOr<std::vector<Parcel>> PendingRows::ListAllDue() const {
  WEIR_ASSIGN_OR_RETURN(std::vector<Parcel> parcels, List());
  std::erase_if(parcels,
                [&](const Parcel& parcel) { return parcel.attempt != next_.attempt || parcel.epoch >= covered_; });
  return parcels;
}

// Each attempt has a file of its own, so that one which was only paused overwrites nothing.
Status PendingRows::WriteReceipt(Parcels parcels, uint64_t transaction) const {
  std::string bytes;
  PutFixed(bytes, kReceiptVersion);
  PutFixed(bytes, parcels.front().epoch);
  PutFixed(bytes, parcels.back().epoch);
  PutFixed(bytes, transaction);
  PutFixed(bytes, HashBytes(bytes));
  return files_.WriteAtomically(fmt::format("{}/{}{}", receipt_directory_, GroupOf(parcels.front()), next_.attempt),
                                bytes);
}

StatusOr<std::vector<PendingRows::Receipt>> PendingRows::ReadReceipts(const Parcel& parcel) const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> listed, ListIfThere(files_, receipt_directory_));
  std::vector<Receipt> receipts;
  for (const FileInfo& file : listed) {
    if (!file.name.starts_with(GroupOf(parcel)) || NumbersInName(file.name, 3).empty()) continue;
    std::string path = receipt_directory_ + "/" + file.name;
    WEIR_ASSIGN_OR_RETURN(const std::string bytes, files_.ReadAll(path));
    ByteReader reader(bytes);
    const auto version = reader.Fixed<uint8_t>();
    receipts.push_back({reader.Fixed<int64_t>(), reader.Fixed<int64_t>(), reader.Fixed<uint64_t>(), std::move(path)});
    const uint64_t checksum = HashBytes(std::string_view(bytes).substr(0, bytes.size() - reader.rest().size()));
    if (version != kReceiptVersion || reader.Fixed<uint64_t>() != checksum) {
      return DataLoss("the file '{}' is damaged or of an unknown version", receipts.back().path);
    }
  }
  return receipts;
}

StatusOr<bool> PendingRows::Proves(Connection& connection, const Receipt& receipt, const Parcel& parcel) const {
  if (parcel.epoch > receipt.last_epoch) return false;
  if (parcel.epoch < receipt.first_epoch || receipt.transaction == 0) return true;
  // This holds long after the server has forgotten the transaction, or has been replaced.
  const Status found = files_.Stat(PathOf(parcel)).status();
  if (absl::IsNotFound(found)) return true;
  WEIR_RETURN_IF_ERROR(found);
  WEIR_ASSIGN_OR_RETURN(const std::optional<bool> committed, HasCommitted(connection, receipt.transaction));
  if (committed) return *committed;
  return FailedPrecondition(
      "the server no longer knows whether transaction {} committed the last rows before the checkpoint; look at the "
      "table, and remove '{}' if it has them, or '{}' if not",
      receipt.transaction, PathOf(parcel), receipt.path);
}

StatusOr<std::vector<Parcel>> PendingRows::NotLanded(Connection& connection, Parcels parcels) const {
  std::vector<Parcel> left(parcels.begin(), parcels.end());
  if (left.empty()) return left;
  WEIR_ASSIGN_OR_RETURN(const std::vector<Receipt> receipts, ReadReceipts(left.front()));
  for (const Receipt& receipt : receipts) {
    // They land in order.
    auto first = left.begin();
    for (; first != left.end(); ++first) {
      WEIR_ASSIGN_OR_RETURN(const bool landed, Proves(connection, receipt, *first));
      if (!landed) break;
    }
    left.erase(left.begin(), first);
  }
  return left;
}

Status PendingRows::Send(Connection& connection, const RowWriter& rows, Parcels parcels) const {
  return rows.ApplyAll(connection, [&](const std::function<Status(Changes)>& apply) {
    for (const Parcel& parcel : parcels) {
      const std::string path = PathOf(parcel);
      WEIR_ASSIGN_OR_RETURN(const std::string bytes, files_.ReadAll(path));
      std::optional<ChangeFile> file = ChangeFile::Decode(bytes);
      if (!file) return DataLoss("'{}' is damaged or of an unknown version, and holds rows that the table lacks", path);
      if (file->shape != rows.shape()) {
        return FailedPrecondition(
            "they are for another table or other columns; let the job run again as it was, and edit it then");
      }
      WEIR_RETURN_IF_ERROR(apply(std::move(file->changes)));
    }
    return OkStatus();
  });
}

Status PendingRows::Remove(Parcels parcels) const {
  for (const Parcel& parcel : parcels) WEIR_RETURN_IF_ERROR(files_.Remove(PathOf(parcel)));
  return OkStatus();
}

}  // namespace weir::jdbc
