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

#include "common/connector/sink.h"
#include "common/storage/file_system.h"
#include "connectors/postgres/write/row_writer.h"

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

// One subtask's view of the files that all subtasks of a sink keep in one directory.
class PendingRows {
 public:
  using Parcels = std::span<const Parcel>;

  // `directory` is the sink's own. If `jointly`, all subtasks' parcels are committed together.
  PendingRows(FileSystem& files, const std::string& directory, const WriteRequest& request, bool jointly);

  static bool IsItem(std::string_view item);
  // What the items among these hold, in the groups that are each committed together.
  StatusOr<std::vector<std::vector<Parcel>>> Restored(std::span<const std::string> items) const;
  // REQUIRES: all that was restored has landed.
  Status RemoveEarlierAttempts() const;

  // Those of this subtask, in order.
  Parcels own() const { return own_; }
  // Whether a barrier has passed since the first of them.
  bool awaits_commit() const { return !own_.empty() && own_.front().epoch < next_.epoch; }
  // Durable once OK.
  Status Add(const ChangeFile& file);
  // Adds the subtask's item of the checkpoint, if it needs one.
  void Prepare(uint64_t checkpoint, std::vector<std::string>& items);
  // The first of `own`, which the checkpoint covers. Forget them once they have landed.
  Parcels Due(uint64_t checkpoint);
  void Forget(size_t count) { own_.erase(own_.begin(), own_.begin() + count); }
  // What is left of all subtasks' parcels that the last call of Due was for.
  StatusOr<std::vector<Parcel>> ListAllDue() const;

  // The rest takes parcels of one group, in order.

  // Those that are not in the table. REQUIRES: the connections that may have committed them have been ended.
  StatusOr<std::vector<Parcel>> NotLanded(Connection& connection, Parcels parcels) const;
  // In the open transaction.
  Status Send(Connection& connection, const RowWriter& rows, Parcels parcels) const;
  // `transaction` is 0 if they are known to have landed.
  Status WriteReceipt(Parcels parcels, uint64_t transaction) const;
  Status Remove(Parcels parcels) const;

 private:
  struct Receipt;

  std::string PathOf(const Parcel& parcel) const;
  std::string GroupOf(const Parcel& parcel) const;
  StatusOr<std::vector<Parcel>> List() const;
  StatusOr<std::vector<Receipt>> ReadReceipts(const Parcel& parcel) const;
  StatusOr<bool> Proves(Connection& connection, const Receipt& receipt, const Parcel& parcel) const;

  FileSystem& files_;
  std::string parcel_directory_;
  std::string receipt_directory_;
  bool jointly_;
  bool has_directories_ = false;
  Parcel next_;
  std::vector<Parcel> own_;
  // The checkpoints that were prepared and may still complete, and the last that a completed one covers.
  std::vector<int64_t> prepared_;
  int64_t covered_ = 0;
};

}  // namespace weir::jdbc
