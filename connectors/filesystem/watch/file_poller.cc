#include "connectors/filesystem/watch/file_poller.h"

#include <algorithm>

#include "connectors/filesystem/read/file_listing.h"

namespace weir {

std::optional<FilePoller::Listing> FilePoller::Poll(std::vector<std::string>& warnings) {
  if (SteadyMicros() < next_poll_us_) return std::nullopt;
  const WatchPolicy& watch = *table_.watch;
  // A long interval must not delay a job's start, or a new file twice.
  const Millis brief = std::min<Millis>(watch.interval, 1000);
  const bool first = polls_++ == 0;

  Listing listing;
  std::map<std::string, FileStamp> current;
  if (StatusOr<std::vector<FileSplit>> files = ListFiles(table_); files.ok()) {
    for (FileSplit& file : *files) {
      const auto before = previous_.find(file.path);
      const bool settled = first ? WallMillis() - file.stamp.modified >= brief
                                 : before != previous_.end() && before->second == file.stamp;
      current[file.path] = file.stamp;
      (settled ? listing.settled : listing.changing).push_back(std::move(file));
    }
    listing.succeeded = true;
    listing.all_settled = listing.changing.empty() && (first || (!failed_ && current.size() == previous_.size()));
    if (failed_) Recovered();
  } else {
    listing.missing = absl::IsNotFound(files.status());
    Warn(fmt::format("{}; waiting for that to change", Message(files.status())), warnings);
  }
  failed_ = !listing.succeeded;
  previous_ = std::move(current);
  const bool hurries = !listing.changing.empty() && (first || watch.on_change == OnChange::kIgnore);
  next_poll_us_ = SteadyMicros() + ((hurries ? brief : watch.interval) * 1000);
  return listing;
}

void FilePoller::Warn(std::string text, std::vector<std::string>& warnings) {
  if (text != last_warning_) warnings.push_back(last_warning_ = std::move(text));
}

}  // namespace weir
