#include "connectors/filesystem/watch/file_tracker.h"

#include <algorithm>
#include <set>

#include "connectors/filesystem/read/file_names.h"
#include "connectors/filesystem/read/file_parts.h"
#include "connectors/filesystem/watch/file_ending.h"
#include "connectors/filesystem/watch/file_likeness.h"

namespace weir {
namespace {

// One listing may miss a file that is renamed meanwhile.
constexpr int kMissesOfGoneFile = 2;
constexpr Millis kRecallTime = 60'000;
constexpr size_t kMostHandles = 64;
// A larger file that grows is checked only by its edges, but after a restore.
constexpr uint64_t kMostBytesCheckedWhole = 1 << 20;

std::string DirectoryOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace

std::optional<FilePoller::Listing> FileTracker::List(std::vector<std::string>& warnings) {
  std::optional<FilePoller::Listing> listing = poller_.Poll(warnings);
  if (!listing) return listing;
  awaits_first_files_ = !listing->changing.empty() && !poller_.has_polled_twice() && !Is(OnChange::kAppend);
  return listing->succeeded || listing->missing ? std::move(listing) : std::nullopt;
}

bool FileTracker::IsListedAsBefore(uint64_t number) {
  const FileSplit& place = known_.files.at(number).place;
  const auto listed = poller_.listed().find(place.path);
  return sightings_[number].whereabouts == Whereabouts::kListed && listed != poller_.listed().end() &&
         listed->second == place.stamp;
}

FollowedFile FileTracker::Describe(uint64_t number) {
  const Sighting& sighting = sightings_[number];
  return {.number = number,
          .file = known_.files.at(number),
          .edition = sighting.edition,
          .missing = sighting.whereabouts == Whereabouts::kMissing,
          .has_left = sighting.whereabouts != Whereabouts::kListed && sighting.settled,
          .is_open = sighting.is_open};
}

Status FileTracker::HoldOpen(uint64_t number) {
  KnownFile& file = known_.files.at(number);
  Sighting& sighting = sightings_[number];
  if (table_->files->is_object_store() || !sighting.handle.expired() || sighting.whereabouts == Whereabouts::kMissing)
    return OkStatus();
  WEIR_ASSIGN_OR_RETURN(std::shared_ptr<ReadableFile> handle, OpenSame(*table_, file.place));
  if (!handle) return OkStatus();
  if (!file.edges) {
    WEIR_ASSIGN_OR_RETURN(file.edges, HashEdges(*handle, file.place.stamp.size));
  }
  if (handles_.size() == kMostHandles) handles_.pop_front();
  sighting.handle = handles_.emplace_back(std::move(handle));
  return OkStatus();
}

Status FileTracker::NoteReader(uint64_t number, bool is_open) {
  sightings_[number].is_open = is_open;
  return is_open ? HoldOpen(number) : OkStatus();
}

Status FileTracker::Reconcile(const FilePoller::Listing& listing, std::vector<std::string>& warnings) {
  Founds founds;
  for (const FileSplit& file : listing.settled) founds.push_back({file, true});
  for (const FileSplit& file : listing.changing) founds.push_back({file, false});
  std::map<std::string_view, Found*> by_path;
  for (Found& found : founds) by_path[found.file.path] = &found;
  const auto occupant_of = [&](uint64_t number) {
    const auto found = by_path.find(known_.files.at(number).place.path);
    return found != by_path.end() && !found->second->claimed ? found->second : nullptr;
  };

  std::vector<uint64_t> changed;
  for (const auto& [number, file] : known_.files) {
    Found* const found = occupant_of(number);
    found != nullptr && found->file.stamp == file.place.stamp ? Bind(number, *found) : changed.push_back(number);
  }
  WEIR_ASSIGN_OR_RETURN(std::vector<uint64_t> displaced, MatchByIdentity(changed, founds));
  LookBeside(displaced, founds);
  WEIR_ASSIGN_OR_RETURN(displaced, MatchByIdentity(displaced, founds));
  const std::vector<Found*> heirs = Unaccounted(founds);
  // One of which only a header was read would fit any file.
  std::ranges::sort(displaced, std::greater(), [&](uint64_t number) { return known_.files.at(number).place.offset; });
  std::vector<uint64_t> missing;
  for (const uint64_t number : displaced) {
    WEIR_ASSIGN_OR_RETURN(const bool has_heir, FindHeir(number, heirs));
    if (!has_heir) missing.push_back(number);
  }
  for (const uint64_t number : missing) {
    // A directory that is missing as a whole may come back with all its files.
    const bool may_forget = listing.succeeded || table_->files->is_object_store() ||
                            table_->files->Stat(DirectoryOf(known_.files.at(number).place.path)).ok();
    WEIR_RETURN_IF_ERROR(Miss(number, occupant_of(number), may_forget, warnings));
  }
  WEIR_RETURN_IF_ERROR(Recall(heirs));
  WEIR_RETURN_IF_ERROR(Admit(founds));
  has_looked_ = true;
  if (!Is(OnChange::kReread)) known_.started |= listing.succeeded && !awaits_first_files_;
  return MarkOldFiles();
}

// Gives those that it does not find with the contents that they had.
StatusOr<std::vector<uint64_t>> FileTracker::MatchByIdentity(const std::vector<uint64_t>& numbers, Founds& founds) {
  std::multimap<uint64_t, Found*> by_identity;
  for (Found& found : founds) {
    if (!found.claimed && !numbers.empty()) by_identity.emplace(found.file.stamp.identity, &found);
  }
  std::vector<uint64_t> rest;
  for (const uint64_t number : numbers) {
    const auto same = by_identity.find(known_.files.at(number).place.stamp.identity);
    WEIR_ASSIGN_OR_RETURN(const bool matches, same != by_identity.end() ? TrySame(number, *same->second) : false);
    matches ? static_cast<void>(by_identity.erase(same)) : rest.push_back(number);
  }
  return rest;
}

StatusOr<bool> FileTracker::TrySame(uint64_t number, Found& found) {
  KnownFile& file = known_.files.at(number);
  Sighting& sighting = sightings_[number];
  const FileStamp stamp = file.place.stamp;
  const bool is_object = table_->files->is_object_store();
  if (found.file.stamp == stamp || (is_object && (!Is(OnChange::kReread) || found.file.path != file.place.path))) {
    Bind(number, found);
    return true;
  }
  if (Is(OnChange::kReread) || std::ranges::count(sighting.strangers, found.file.stamp) > 0) return false;
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<ReadableFile> opened, OpenSame(*table_, found.file));
  if (!opened) return found.claimed = true;
  // First, so that a change during the comparison shows in them.
  WEIR_ASSIGN_OR_RETURN(const uint64_t edges, HashEdges(*opened, found.file.stamp.size));
  WEIR_ASSIGN_OR_RETURN(const bool is_intact, IsIntact(file, *opened));
  const bool has_grown = is_intact && found.file.stamp.size > stamp.size;
  if (!has_grown || !has_looked_ || stamp.size <= kMostBytesCheckedWhole) {
    WEIR_ASSIGN_OR_RETURN(
        const Likeness likeness,
        Compare(*table_, file, found.file, std::make_shared<ListedBytes>(opened, found.file.stamp.size)));
    if (!likeness.holds_all()) {
      sighting.Close();
      sighting.strangers.push_back(found.file.stamp);
      return false;
    }
  }
  sighting.edition += has_grown ? 0 : 1;
  file.unread = true;
  file.edges = edges;
  Bind(number, found);
  return true;
}

// A listing may have a file under two names, and a packed file that is being made stands for the plain one.
std::vector<FileTracker::Found*> FileTracker::Unaccounted(Founds& founds) const {
  std::set<uint64_t> identities;
  for (const Found& found : founds) {
    if (found.claimed && !table_->files->is_object_store()) identities.insert(found.file.stamp.identity);
  }
  std::vector<Found*> rest;
  for (Found& found : founds) {
    const std::string& path = found.file.path;
    const bool is_twin = IsPacked(path) && poller_.listed().contains(std::string(WithoutPacking(path)));
    if (!found.claimed && !is_twin && !identities.contains(found.file.stamp.identity)) rest.push_back(&found);
  }
  return rest;
}

// A file that was rotated out of the table usually lies beside it.
void FileTracker::LookBeside(const std::vector<uint64_t>& numbers, Founds& founds) const {
  std::map<std::string, std::string> partitions;
  for (const uint64_t number : numbers) {
    const FileSplit& place = known_.files.at(number).place;
    partitions.emplace(DirectoryOf(place.path), place.partition);
  }
  for (const auto& [directory, partition] : partitions) {
    for (const FileInfo& entry : table_->files->List(directory).value_or(std::vector<FileInfo>())) {
      FileSplit file = {.path = directory + entry.name, .partition = partition, .stamp = FileStamp::Of(entry)};
      if (entry.is_directory || poller_.listed().contains(file.path)) continue;
      founds.push_back({.file = std::move(file), .listed = false});
    }
  }
}

// Also true if it is too early to tell. What has come to the file's own path is tried late, as a new log may begin as
// the old one did.
StatusOr<bool> FileTracker::FindHeir(uint64_t number, const std::vector<Found*>& founds) {
  const FileSplit& place = known_.files.at(number).place;
  std::vector<FileStamp>& strangers = sightings_[number].strangers;
  const std::vector<FileStamp> tried = std::exchange(strangers, {});
  bool is_undecided = false;
  for (const bool is_in_place : {false, true}) {
    for (Found* found : founds) {
      if (found->claimed || (found->file.path == place.path) != is_in_place) continue;
      if ((is_in_place && Is(OnChange::kReread)) || !MayBeHeir(place, found->file, found->listed)) continue;
      if (std::ranges::count(tried, found->file.stamp) == 0) {
        WEIR_ASSIGN_OR_RETURN(const bool is_heir, TryHeir(number, *found, /*may_be_shorter=*/false));
        if (is_heir) return true;
      }
      found->claimed ? static_cast<void>(is_undecided = true) : strangers.push_back(found->file.stamp);
    }
    if (is_undecided) return true;
  }
  // Rows may have been written and read between the copying of a log and its truncation.
  const auto copy = std::ranges::find_if(
      founds, [&](const Found* found) { return !found->claimed && copies_.WasCopy(found->file, place.path); });
  if (copy == founds.end()) return false;
  WEIR_ASSIGN_OR_RETURN(const bool is_heir, TryHeir(number, **copy, /*may_be_shorter=*/true));
  return is_heir || (*copy)->claimed;
}

// If it is too early to tell, this gives false but claims the file.
StatusOr<bool> FileTracker::TryHeir(uint64_t number, Found& found, bool may_be_shorter) {
  KnownFile& file = known_.files.at(number);
  Sighting& sighting = sightings_[number];
  const FileStamp& stamp = found.file.stamp;
  WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<ReadableFile> opened, OpenSame(*table_, found.file));
  found.claimed = !opened;
  if (!opened) return false;
  WEIR_ASSIGN_OR_RETURN(const uint64_t edges, table_->files->is_object_store() ? 0 : HashEdges(*opened, stamp.size));
  WEIR_ASSIGN_OR_RETURN(const Likeness likeness,
                        Compare(*table_, file, found.file, std::make_shared<ListedBytes>(opened, stamp.size)));
  if (likeness.kind == Likeness::kOther) return false;
  if (found.file.path != file.place.path) {
    WEIR_ASSIGN_OR_RETURN(const FileInfo now, opened->Stat());
    const bool is_being_copied = !likeness.holds_all() && FileStamp::Of(now) != stamp;
    found.claimed = is_being_copied || (likeness.is_cut_short && !IsLeftAlone(*table_, *opened, stamp));
  }
  if (found.claimed || (!likeness.holds_all() && !may_be_shorter)) return false;
  if (!likeness.holds_all()) {
    known_.NoteLoss(file);
    file.place.offset = likeness.contents.end();
    file.place.mark = likeness.contents.mark();
  }
  if (stamp.identity != file.place.stamp.identity) sighting.Close();
  ++sighting.edition;
  file.unread |= likeness.kind == Likeness::kLonger;
  file.edges = edges;
  Bind(number, found);
  return true;
}

void FileTracker::Bind(uint64_t number, Found& found) {
  KnownFile& file = known_.files.at(number);
  Sighting& sighting = sightings_[number];
  const Whereabouts whereabouts = found.listed ? Whereabouts::kListed : Whereabouts::kBeside;
  sighting.settled =
      found.listed ? found.settled : sighting.whereabouts == whereabouts && file.place.stamp == found.file.stamp;
  sighting.whereabouts = whereabouts;
  sighting.misses = 0;
  sighting.strangers.clear();
  file.rotated |= file.place.path != found.file.path;
  file.vacated = false;
  file.place.path = found.file.path;
  file.place.partition = found.file.partition;
  file.place.stamp = found.file.stamp;
  found.claimed = true;
}

// `occupant` is the unknown file at its path, if there is one.
Status FileTracker::Miss(uint64_t number, Found* occupant, bool may_forget, std::vector<std::string>& warnings) {
  KnownFile& file = known_.files.at(number);
  Sighting& sighting = sightings_[number];
  std::shared_ptr<ReadableFile> handle = sighting.handle.lock();
  WEIR_ASSIGN_OR_RETURN(const bool is_intact, handle ? IsIntact(file, *handle) : file.unread || file.unfinished);
  const bool is_readable = is_intact && sighting.is_open;
  if (sighting.misses == 0)
    sighting.is_overwritten = occupant != nullptr && occupant->file.stamp.identity == file.place.stamp.identity;
  sighting.whereabouts = Whereabouts::kMissing;
  sighting.misses = std::min(sighting.misses, kMissesOfGoneFile) + 1;
  sighting.settled = sighting.misses >= kMissesOfGoneFile;
  if (is_readable && handle) {
    WEIR_ASSIGN_OR_RETURN(const FileInfo now, handle->Stat());
    if (now.size > file.place.stamp.size) {
      file.place.stamp = FileStamp::Of(now);
      WEIR_ASSIGN_OR_RETURN(file.edges, HashEdges(*handle, now.size));
      file.unread = true;
      sighting.settled = false;
    }
  } else if (!is_readable) {
    sighting.Close();
    const bool gives_up = sighting.misses == kMissesOfGoneFile || (sighting.misses > kMissesOfGoneFile && file.unread);
    if (gives_up) WEIR_RETURN_IF_ERROR(GiveUp(file, sighting.is_overwritten, warnings));
  }

  const bool was_moved = is_readable && handle && !handle->IsRemoved();
  file.vacated |= occupant == nullptr || (occupant->settled && occupant->file.stamp.size == 0) || was_moved;
  if (Is(OnChange::kIgnore) && !file.vacated && file.place.offset > 0) {
    occupant->claimed = true;
    if (occupant->settled && std::exchange(sighting.usurper, occupant->file.stamp) != occupant->file.stamp) {
      warnings.push_back(fmt::format("'{}' has changed, and is not read again; 'source.on-change' can say otherwise",
                                     file.place.path));
    }
    return OkStatus();
  }
  if (!is_readable && sighting.misses > kMissesOfGoneFile) file.unfinished = false;
  if (!sighting.settled || file.unread || file.unfinished) return OkStatus();
  std::erase(handles_, handle);
  if (!may_forget) return OkStatus();
  if (file.place.offset > 0) known_.NoteLoss(file);
  if (file.place.mark) departed_.push_back({number, std::move(file), SteadyMillis()});
  known_.files.erase(number);
  sightings_.erase(number);
  return OkStatus();
}

// The file is gone, and cannot be read to its end.
Status FileTracker::GiveUp(KnownFile& file, bool is_overwritten, std::vector<std::string>& warnings) const {
  const FileSplit& place = file.place;
  const bool has_rest = IsPacked(place.path) || place.offset < place.stamp.size;
  if (Is(OnChange::kIgnore) && file.unread && has_rest && place.offset > 0) {
    return DataLoss("'{}' was replaced or removed when only {} bytes of it had been read; put it back as it was",
                    place.path, place.offset);
  }
  if (Is(OnChange::kAppend) && is_overwritten) {
    warnings.push_back(fmt::format(
        "'{}' was truncated or overwritten, and is read from its start; {} bytes that had not been read are lost, "
        "with any that were written just before",
        place.path, place.stamp.size - std::min(place.stamp.size, place.offset)));
  } else if (Is(OnChange::kAppend) ? !file.rotated || file.unread
                                   : Is(OnChange::kIgnore) && has_rest && (file.unread || file.unfinished)) {
    warnings.push_back(fmt::format("'{}' was removed while nothing was reading it; what it held after byte {} is lost",
                                   place.path, place.offset));
  }
  file.unread = file.unfinished = false;
  return OkStatus();
}

// A program may remove a file before the packed one shows.
Status FileTracker::Recall(const std::vector<Found*>& founds) {
  while (!departed_.empty() && SteadyMillis() - departed_.front().at > kRecallTime) departed_.pop_front();
  for (Found* found : founds) {
    if (!found->listed || !IsPacked(found->file.path)) continue;
    for (auto gone = departed_.begin(); gone != departed_.end() && !found->claimed; ++gone) {
      if (!IsEarlierName(gone->file.place.path, found->file.path)) continue;
      const uint64_t number = gone->number;
      known_.files[number] = gone->file;
      WEIR_ASSIGN_OR_RETURN(const bool is_heir, TryHeir(number, *found, /*may_be_shorter=*/false));
      if (is_heir) {
        known_.losses -= gone->file.place.offset > 0 ? 1 : 0;
        departed_.erase(gone);
        break;
      }
      known_.files.erase(number);
      sightings_.erase(number);
    }
  }
  return OkStatus();
}

Status FileTracker::Admit(const Founds& founds) {
  std::vector<FileSplit> files;
  std::set<std::string_view> changing;
  for (const Found& found : founds) {
    // Writers make a file some time before they fill it.
    if (found.claimed || !found.listed || (found.file.stamp.size == 0 && !Is(OnChange::kAppend))) continue;
    files.push_back(found.file);
    if (!found.settled) changing.insert(found.file.path);
  }
  WEIR_RETURN_IF_ERROR(copies_.DropCopies(files, poller_.listed()));
  if (files.empty()) return OkStatus();
  // Of a file with several names, one counts. Objects have one identity whenever they are equal.
  std::set<uint64_t> identities;
  for (const Found& found : founds) {
    if (found.claimed) identities.insert(found.file.stamp.identity);
  }
  SortAsLog(files);
  for (FileSplit& file : files) {
    const bool is_settled = !changing.contains(file.path);
    if (!is_settled && !Is(OnChange::kAppend)) {
      if (table_->format->is_changelog()) break;
      continue;
    }
    if (!identities.insert(file.stamp.identity).second && !table_->files->is_object_store()) continue;
    sightings_[known_.next_number] = {.whereabouts = Whereabouts::kListed, .settled = is_settled};
    known_.files[known_.next_number++] = {std::move(file)};
  }
  return OkStatus();
}

// Of a file that it had read to its end, release 0.1 stored only the stamp. It takes a mark to know it once it is
// packed, and a decoder's state to read on when it grows.
Status FileTracker::MarkOldFiles() {
  if (table_->files->is_object_store() || table_->format->as_bulk() != nullptr) return OkStatus();
  const Millis deadline = SteadyMillis() + 1000;
  for (auto& [number, file] : known_.files) {
    FileSplit& place = file.place;
    if (place.mark || place.offset == 0 || file.unread || IsPacked(place.path)) continue;
    if (SteadyMillis() > deadline) break;
    if (sightings_[number].whereabouts == Whereabouts::kMissing) continue;
    WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<ReadableFile> opened, OpenSame(*table_, place));
    if (!opened) continue;
    const StatusOr<FileSplit> start = AfterFirstRow(table_, {.path = place.path, .partition = place.partition}, opened);
    WEIR_ASSIGN_OR_RETURN(const auto stream, OpenByteStream(opened, place.path, table_->format->charset()));
    const std::optional<uint64_t> first_byte = stream->file_offset();
    WEIR_ASSIGN_OR_RETURN(const ContentHasher contents,
                          ContentHasher::Over(*stream, 0, first_byte ? place.stamp.size - *first_byte : UINT64_MAX));
    place.offset = contents.end();
    place.mark = contents.mark();
    if (start.ok()) place.decoder_state = start->decoder_state;
  }
  return OkStatus();
}

}  // namespace weir
