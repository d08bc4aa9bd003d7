// Moves one writer's hidden files to their places, once.
//
// A loader may take committed files away at any time. So each commit first leaves a receipt among the job's
// checkpoints, by which a restore tells output that was committed and then moved from output that was lost before its
// commit.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "connectors/filesystem/write/staging_area.h"
#include "weir/v1/connectors/file_sink.pb.h"

namespace weir {

// Thread-safe, for the items of different writers.
class FilePublisher {
 public:
  // The references must outlive it.
  FilePublisher(FileSystem& files, const StagingArea& staging, const std::string& checkpoint_dir)
      : files_(files), staging_(staging), receipts_(checkpoint_dir + "/file-commits") {}

  // Publishes the item's closed files. DataLoss if one is gone or cut short.
  Status Commit(const v1::FileSinkItem& item);
  // The same for a restored item, whose open files count up to their sizes. Those that were published before are passed
  // over, wherever they are now.
  Status Recover(const v1::FileSinkItem& item);

 private:
  // The last checkpoint that was noted under the name, or 0.
  StatusOr<uint64_t> ReadReceipt(const std::string& name) const;
  Status WriteReceipt(const std::string& name, uint64_t checkpoint);

  std::string TargetOf(const v1::StagedFile& file) const;
  StatusOr<bool> IsPublished(const v1::StagedFile& file) const;
  // Whether it is still to be published. DataLoss if it is not anywhere, unless it `may_be_moved`.
  StatusOr<bool> IsPending(const v1::StagedFile& file, bool may_be_moved) const;
  // Makes `closed` of what is to be committed of an open file.
  Status CutOff(const v1::StagedFile& open, const v1::StagedFile& closed) const;
  Status Publish(std::span<const v1::StagedFile> files) const;
  Status PublishOne(const v1::StagedFile& file) const;

  FileSystem& files_;
  const StagingArea& staging_;
  const std::string receipts_;
  std::atomic<bool> has_receipts_ = false;
};

}  // namespace weir
