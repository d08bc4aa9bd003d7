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
// rows: its owner says in each KnownFile how far they have been read.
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
    // Its reader has it open too, and so can read on whatever becomes of its name.
    bool is_open = false;
    // For how many polls it has been missing.
    int misses = 0;
    // It is missing because other contents have taken the place of its own.
    bool is_overwritten = false;
    // Files that were found not to hold its contents.
    std::vector<FileStamp> strangers;
    // The file that has taken its path and is not read, once that has been reported.
    FileStamp usurper;

    void Close() {
      handle.reset();
      is_open = false;
    }
  };

  FileTracker(std::shared_ptr<const FileTable> table, KnownFiles known)
      : table_(std::move(table)), known_(std::move(known)), poller_(*table_), copies_(*table_) {}

  // Nothing unless it is time, and nothing if the path cannot be listed for another reason than that it is missing.
  std::optional<FilePoller::Listing> List(std::vector<std::string>& warnings);
  // Whether the last listing has the file just as the one before had, so that Reconcile does not go by its place.
  [[nodiscard]] bool IsListedAsBefore(uint64_t number);
  // For the last listing. DataLoss if a file is lost with rows unread, under 'ignore'.
  Status Reconcile(const FilePoller::Listing& listing, std::vector<std::string>& warnings);

  // Whether the known files have been compared with those that there are.
  [[nodiscard]] bool has_looked() const { return has_looked_; }
  // Whether files that were there at the first poll have yet to settle.
  [[nodiscard]] bool awaits_first_files() const { return awaits_first_files_; }
  [[nodiscard]] FilePoller& poller() { return poller_; }
  [[nodiscard]] KnownFiles& known() { return known_; }
  [[nodiscard]] const Sighting& sighting(uint64_t number) { return sightings_[number]; }

  [[nodiscard]] FollowedFile Describe(uint64_t number);
  // For a file that is about to be read. It sees from now on how the file grows, even once no name leads to it.
  Status HoldOpen(uint64_t number);
  // For a file that has been read: whether its reader still has it open.
  Status NoteReader(uint64_t number, bool is_open);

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
    uint64_t number = 0;
    KnownFile file;
    Millis at = 0;
  };

  [[nodiscard]] bool Is(OnChange meaning) const { return table_->watch->on_change == meaning; }
  StatusOr<std::vector<uint64_t>> MatchByIdentity(const std::vector<uint64_t>& numbers, Founds& founds);
  void LookBeside(const std::vector<uint64_t>& numbers, Founds& founds) const;
  [[nodiscard]] std::vector<Found*> Unaccounted(Founds& founds) const;
  Status Recall(const std::vector<Found*>& founds);
  StatusOr<bool> TrySame(uint64_t number, Found& found);
  StatusOr<bool> FindHeir(uint64_t number, const std::vector<Found*>& founds);
  StatusOr<bool> TryHeir(uint64_t number, Found& found, bool may_be_shorter);
  void Bind(uint64_t number, Found& found);
  Status Miss(uint64_t number, Found* occupant, bool may_forget, std::vector<std::string>& warnings);
  Status GiveUp(KnownFile& file, bool is_overwritten, std::vector<std::string>& warnings) const;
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
