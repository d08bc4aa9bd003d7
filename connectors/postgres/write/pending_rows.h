// Changes that wait beside the checkpoints until one that covers them has completed, and then reach the table once.
//
// Each commit leaves a receipt. For inserts it comes first and names the transaction, so that the server can say what
// became of it. Upserts may be repeated, so theirs comes afterwards. The files go last.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/storage/file_system.h"
#include "connectors/postgres/write/row_writer.h"
#include "weir/v1/connectors/postgres_sink.pb.h"

namespace weir::jdbc {

// Names one file, and sorts as the changes must be made.
struct Parcel {
  int64_t attempt = 0;
  // The last checkpoint that its writer had prepared, or 0.
  int64_t epoch = 0;
  int64_t subtask = 0;
  int64_t number = 0;

  friend auto operator<=>(const Parcel&, const Parcel&) = default;
};

using Parcels = std::span<const Parcel>;

// The files that all writers of a sink keep in one directory.
class PendingRows {
 public:
  // `directory` is the sink's own. If `jointly`, all subtasks' parcels are committed together.
  PendingRows(FileSystem& files, const std::string& directory, uint32_t attempt, bool jointly);

  // Durable once OK.
  Status Add(const Parcel& parcel, const ChangeFile& file);
  // Whether its file is gone, as it is once it has landed.
  StatusOr<bool> IsRemoved(const Parcel& parcel) const;
  // The parcels of these, in the groups that are each committed together.
  std::vector<std::vector<Parcel>> GroupsOf(std::span<const v1::PostgresSinkItem> items) const;
  // REQUIRES: all that was restored has landed.
  Status RemoveEarlierAttempts() const;

  // The rest takes parcels of one group, in order.

  // Those that are not in the table. REQUIRES: the connections that may have committed them have been ended.
  StatusOr<std::vector<Parcel>> NotLanded(Connection& connection, Parcels parcels) const;
  StatusOr<Changes> Load(const RowWriter& rows, const Parcel& parcel) const;
  // In the open transaction.
  Status Send(Connection& connection, const RowWriter& rows, Parcels parcels) const;
  // `transaction` is 0 if they are known to have landed.
  Status WriteReceipt(Parcels parcels, uint64_t transaction) const;
  Status Remove(Parcels parcels) const;

 private:
  struct Receipt;

  std::string PathOf(const Parcel& parcel) const;
  std::string GroupOf(const Parcel& parcel) const;
  StatusOr<std::vector<Receipt>> ReadReceipts(const Parcel& parcel) const;
  StatusOr<bool> Proves(Connection& connection, const Receipt& receipt, const Parcel& parcel) const;

  FileSystem& files_;
  std::string parcel_directory_;
  std::string receipt_directory_;
  uint32_t attempt_;
  bool jointly_;
  bool has_directories_ = false;
};

}  // namespace weir::jdbc
