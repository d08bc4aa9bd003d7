#include "connectors/postgres/write/pending_rows.h"

#include <algorithm>
#include <array>
#include <map>

#include "common/base/cancel.h"
#include "connectors/postgres/write/stored_forms.h"

namespace weir::jdbc {
namespace {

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

struct PendingRows::Receipt {
  v1::PostgresReceipt says;
  std::string path;
};

PendingRows::PendingRows(FileSystem& files, const std::string& directory, uint32_t attempt, bool jointly)
    : files_(files),
      parcel_directory_(directory + "/pending"),
      receipt_directory_(directory + "/receipts"),
      attempt_(attempt),
      jointly_(jointly) {}

std::string PendingRows::PathOf(const Parcel& parcel) const {
  return fmt::format("{}/{}-{}-{}-{}", parcel_directory_, parcel.attempt, parcel.epoch, parcel.subtask, parcel.number);
}

std::string PendingRows::GroupOf(const Parcel& parcel) const {
  return fmt::format("{}-{}-", parcel.attempt, jointly_ ? 0 : parcel.subtask);
}

std::vector<std::vector<Parcel>> PendingRows::GroupsOf(std::span<const v1::PostgresSinkItem> items) const {
  std::map<std::string, std::vector<Parcel>> by_group;
  for (const v1::PostgresSinkItem& item : items) {
    for (const v1::PostgresSinkItem::Parcel& stored : item.parcels()) {
      const Parcel parcel = {stored.attempt(), stored.epoch(), stored.subtask(), stored.number()};
      by_group[GroupOf(parcel)].push_back(parcel);
    }
  }
  std::vector<std::vector<Parcel>> groups;
  groups.reserve(by_group.size());
  for (auto& [name, parcels] : by_group) std::ranges::sort(groups.emplace_back(std::move(parcels)));
  return groups;
}

Status PendingRows::RemoveEarlierAttempts() const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> listed, ListIfThere(files_, parcel_directory_));
  for (const FileInfo& file : listed) {
    const std::vector<int64_t> numbers = NumbersInName(file.name, 4);
    if (!numbers.empty() && numbers[0] < attempt_)
      WEIR_RETURN_IF_ERROR(files_.Remove(parcel_directory_ + "/" + file.name));
  }
  return OkStatus();
}

Status PendingRows::Add(const Parcel& parcel, const ChangeFile& file) {
  if (!has_directories_) {
    WEIR_RETURN_IF_ERROR(files_.MakeDirectory(parcel_directory_));
    WEIR_RETURN_IF_ERROR(files_.MakeDirectory(receipt_directory_));
    has_directories_ = true;
  }
  return files_.WriteAtomically(PathOf(parcel), file.Encode());
}

StatusOr<bool> PendingRows::IsRemoved(const Parcel& parcel) const {
  Status found = files_.Stat(PathOf(parcel)).status();
  if (found.ok() || absl::IsNotFound(found)) return !found.ok();
  return found;
}

// Each attempt has a file of its own, so that one which was only paused overwrites nothing.
Status PendingRows::WriteReceipt(Parcels parcels, uint64_t transaction) const {
  v1::PostgresReceipt receipt;
  receipt.set_first_epoch(parcels.front().epoch);
  receipt.set_last_epoch(parcels.back().epoch);
  receipt.set_transaction(transaction);
  const std::string path = fmt::format("{}/{}{}", receipt_directory_, GroupOf(parcels.front()), attempt_);
  return files_.WriteAtomically(path, kReceipt.Encode(receipt));
}

StatusOr<std::vector<PendingRows::Receipt>> PendingRows::ReadReceipts(const Parcel& parcel) const {
  WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> listed, ListIfThere(files_, receipt_directory_));
  std::vector<Receipt> receipts;
  for (const FileInfo& file : listed) {
    if (!file.name.starts_with(GroupOf(parcel)) || NumbersInName(file.name, 3).empty()) continue;
    std::string path = receipt_directory_ + "/" + file.name;
    WEIR_ASSIGN_OR_RETURN(const std::string bytes, files_.ReadAll(path));
    StatusOr<v1::PostgresReceipt> receipt = kReceipt.Decode(bytes);
    if (!receipt.ok()) return Annotate(receipt.status(), fmt::format("'{}'", path));
    receipts.push_back({*std::move(receipt), std::move(path)});
  }
  return receipts;
}

StatusOr<bool> PendingRows::Proves(Connection& connection, const Receipt& receipt, const Parcel& parcel) const {
  if (parcel.epoch > receipt.says.last_epoch()) return false;
  if (parcel.epoch < receipt.says.first_epoch() || receipt.says.transaction() == 0) return true;
  // This holds long after the server has forgotten the transaction, or has been replaced.
  WEIR_ASSIGN_OR_RETURN(const bool is_removed, IsRemoved(parcel));
  if (is_removed) return true;
  WEIR_ASSIGN_OR_RETURN(const std::optional<bool> committed, HasCommitted(connection, receipt.says.transaction()));
  if (committed) return *committed;
  return FailedPrecondition(
      "the server no longer knows whether transaction {} committed the last rows before the checkpoint; look at the "
      "table, and remove '{}' if it has them, or '{}' if not",
      receipt.says.transaction(), PathOf(parcel), receipt.path);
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

StatusOr<Changes> PendingRows::Load(const RowWriter& rows, const Parcel& parcel) const {
  const std::string path = PathOf(parcel);
  WEIR_ASSIGN_OR_RETURN(const std::string bytes, files_.ReadAll(path));
  std::optional<ChangeFile> file = ChangeFile::Decode(bytes);
  if (!file) return DataLoss("'{}' is damaged or of an unknown version, and holds rows that the table lacks", path);
  if (file->shape != rows.shape()) {
    return FailedPrecondition(
        "they are for another table or other columns; let the job run again as it was, and edit it then");
  }
  return std::move(file->changes);
}

Status PendingRows::Send(Connection& connection, const RowWriter& rows, Parcels parcels) const {
  return rows.ApplyAll(connection, [&](const std::function<Status(Changes)>& apply) {
    for (const Parcel& parcel : parcels) {
      WEIR_ASSIGN_OR_RETURN(Changes changes, Load(rows, parcel));
      WEIR_RETURN_IF_ERROR(apply(std::move(changes)));
    }
    return OkStatus();
  });
}

Status PendingRows::Remove(Parcels parcels) const {
  for (const Parcel& parcel : parcels) WEIR_RETURN_IF_ERROR(files_.Remove(PathOf(parcel)));
  return OkStatus();
}

}  // namespace weir::jdbc
