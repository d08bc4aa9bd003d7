#include "connectors/filesystem/write/file_committer.h"

#include <algorithm>
#include <map>

#include "common/connector/at_once.h"
#include "connectors/filesystem/write/file_publisher.h"
#include "connectors/filesystem/write/stored_forms.h"

namespace weir {
namespace {

using Items = std::vector<v1::FileSinkItem>;

class FileCommitter final : public Committer {
 public:
  FileCommitter(const FileTable& table, const SinkContext& context)
      : table_(table),
        staging_(table, context),
        publisher_(*table.files, staging_, context.checkpoint_dir),
        has_writers_(context.parallelism > 0) {}

  StatusOr<Recovery> Recover(std::span<const std::string> stored) override {
    WEIR_ASSIGN_OR_RETURN(Items items, kFileSinkItem.DecodeAll(stored));
    const auto is_elsewhere = [&](const v1::FileSinkItem& item) { return item.directory() != table_.path; };
    for (const v1::FileSinkItem& item : items) {
      if (!is_elsewhere(item) || item.files().empty()) continue;
      return FailedPrecondition("the checkpoint has output to commit in '{}', but the table's 'path' is now '{}'",
                                item.directory(), table_.path);
    }
    std::erase_if(items, is_elsewhere);
    WEIR_RETURN_IF_ERROR(ForEachAtOnce(items.size(), [&](size_t i) { return publisher_.Recover(items[i]); }));
    // A job may have left the directory because that is out of reach.
    if (Status removed = staging_.RemoveLeftovers(); !removed.ok() && has_writers_) return removed;
    // The job may have been edited, so the clocks of the new writers decide.
    WEIR_ASSIGN_OR_RETURN(SinkItems held_over, MarkPartitions(items, kMinTime));
    return Recovery{.held_over = std::move(held_over)};
  }

  StatusOr<SinkItems> Commit(std::span<const std::string> stored) override {
    WEIR_ASSIGN_OR_RETURN(const Items items, kFileSinkItem.DecodeAll(stored));
    WEIR_RETURN_IF_ERROR(ForEachAtOnce(items.size(), [&](size_t i) { return publisher_.Commit(items[i]); }));
    // A writer that was paused may have left more since the restore.
    if (std::ranges::any_of(items, &v1::FileSinkItem::closing)) WEIR_RETURN_IF_ERROR(staging_.RemoveLeftovers());
    Millis clock = kMaxTime;
    for (const v1::FileSinkItem& item : items) {
      if (item.has_clock()) clock = std::min(clock, item.clock());
    }
    return MarkPartitions(items, clock);
  }

 private:
  // Marks those that are due before `clock`, and gives an item for the others.
  StatusOr<SinkItems> MarkPartitions(const Items& items, Millis clock) const {
    if (table_.commit.success_file.empty()) return SinkItems();
    std::map<std::string_view, const v1::WaitingPartition*> earliest;
    for (const v1::FileSinkItem& item : items) {
      for (const v1::WaitingPartition& waiting : item.waiting()) {
        const v1::WaitingPartition*& known = earliest[waiting.partition()];
        if (known == nullptr || waiting.due() < known->due()) known = &waiting;
      }
    }
    v1::FileSinkItem later;
    later.set_directory(table_.path);
    for (const auto& [partition, waiting] : earliest) {
      if (waiting->due() < clock) {
        WEIR_RETURN_IF_ERROR(Mark(partition));
      } else {
        *later.add_waiting() = *waiting;
      }
    }
    return later.waiting().empty() ? SinkItems() : SinkItems{kFileSinkItem.Encode(later)};
  }

  Status Mark(std::string_view partition) const {
    FileSystem& files = *table_.files;
    const std::string directory = staging_.PathOf(partition);
    const std::string path = directory + "/" + table_.commit.success_file;
    if (files.Stat(path).ok()) return OkStatus();
    // A partition that a loader has taken away must not come back empty.
    if (!partition.empty() && absl::IsNotFound(files.Stat(directory).status())) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> marker, files.Create(path));
    return marker->Close();
  }

  const FileTable& table_;
  const StagingArea staging_;
  FilePublisher publisher_;
  const bool has_writers_;
};

}  // namespace

std::unique_ptr<Committer> MakeFileCommitter(const FileTable& table, const SinkContext& context) {
  return std::make_unique<FileCommitter>(table, context);
}

}  // namespace weir
