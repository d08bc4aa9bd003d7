#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "connectors/filesystem/watch/copy_finder.h"
#include "connectors/filesystem/watch/file_poller.h"
#include "connectors/filesystem/watch/known_files.h"

namespace weir {

// Keeps the known files of a watched table up to date. It follows each through growth and renames by its identity,
// and through packing and copying by its contents. It admits new files, and forgets those that are gone. It reads no
// rows: the readers that share it say in each KnownFile how far they are.
class FileTracker {
 public:
  enum class Whereabouts : uint8_t {
    kListed,
    // In its directory, under a name that is no part of the table.
    kBeside,
    kMissing,
  };

  // What the polls of this attempt have seen of a known file.
  struct Sighting {
    Whereabouts whereabouts = Whereabouts::kMissing;
    // It was the same at the poll before.
    bool settled = false;
    // Rises whenever bytes that were there may have changed.
    uint64_t edition = 0;
    std::weak_ptr<ReadableFile> handle;
    // For how many polls it has been missing.
    int misses = 0;
    // It is missing because other contents have taken the place of its own.
    bool is_overwritten = false;
    // Files that were found not to hold its contents.
    std::vector<FileStamp> strangers;
    // The file that has taken its path and is not read, once that has been reported.
    FileStamp usurper;

    [[nodiscard]] bool is_gone() const { return whereabouts == Whereabouts::kMissing && settled; }
  };

  FileTracker(std::shared_ptr<const FileTable> table, KnownFiles known)
      : table_(std::move(table)), known_(std::move(known)), poller_(*table_), copies_(*table_) {}

  // False unless it is time. Sets `result.ready_at_us` to that of the next poll, and adds warnings. DataLoss if a
  // file is lost with rows unread, under 'ignore'.
  StatusOr<bool> Poll(ReadResult& result);

  // Whether the known files have been compared with those that there are.
  [[nodiscard]] bool has_looked() const { return has_looked_; }
  // Whether files that were there at the first poll have yet to settle.
  [[nodiscard]] bool awaits_first_files() const { return awaits_first_files_; }
  [[nodiscard]] FilePoller& poller() { return poller_; }
  [[nodiscard]] KnownFiles& known() { return known_; }
  [[nodiscard]] const Sighting& sighting(uint64_t number) { return sightings_[number]; }

  // Null if the file is not where it was, until the next poll.
  StatusOr<std::shared_ptr<ReadableFile>> Open(uint64_t number);

 private:
  // A file that may be a known one.
  struct Found {
    FileSplit file;
    bool settled = false;
    bool listed = true;
    bool claimed = false;
  };
  using Founds = std::deque<Found>;

  struct Departed {
    KnownFile file;
    Millis at = 0;
  };

  [[nodiscard]] bool Is(OnChange meaning) const { return table_->watch->on_change == meaning; }
  Status Reconcile(const FilePoller::Listing& listing, ReadResult& result);
  StatusOr<std::vector<uint64_t>> MatchByIdentity(const std::vector<uint64_t>& numbers, Founds& founds);
  void LookBeside(const std::vector<uint64_t>& numbers, Founds& founds) const;
  [[nodiscard]] std::vector<Found*> Unaccounted(Founds& founds) const;
  Status Recall(const std::vector<Found*>& founds);
  StatusOr<bool> TrySame(uint64_t number, Found& found);
  StatusOr<bool> FindHeir(uint64_t number, const std::vector<Found*>& founds);
  StatusOr<bool> TryHeir(uint64_t number, Found& found, bool may_be_shorter);
  void Bind(uint64_t number, Found& found);
  Status Miss(uint64_t number, Found* occupant, bool may_forget, ReadResult& result);
  Status GiveUp(KnownFile& file, bool is_overwritten, ReadResult& result) const;
  Status Admit(const Founds& founds);
  Status MarkOldFiles();

  std::shared_ptr<const FileTable> table_;
  KnownFiles known_;
  std::map<uint64_t, Sighting> sightings_;
  // Forgotten just now, and so not stored. A packed copy may yet turn up.
  std::deque<Departed> departed_;
  // Those that were opened last stay open, for what is written to them just before they go.
  std::deque<std::shared_ptr<ReadableFile>> handles_;
  FilePoller poller_;
  CopyFinder copies_;
  bool has_looked_ = false;
  bool awaits_first_files_ = true;
};

}  // namespace weir
