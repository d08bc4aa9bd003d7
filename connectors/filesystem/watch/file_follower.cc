#include "connectors/filesystem/watch/file_follower.h"

#include <algorithm>
#include <array>

#include "connectors/filesystem/watch/file_ending.h"
#include "connectors/filesystem/watch/file_likeness.h"

namespace weir {
namespace {

using Pace = ReadResult::Pace;

class FileFollower final : public SplitReader {
 public:
  FileFollower(std::shared_ptr<WatchedTable> watched, FollowedFile followed, ReadRequest request)
      : watched_(std::move(watched)),
        table_(*watched_->table()),
        followed_(std::move(followed)),
        request_(std::move(request)) {}

  StatusOr<ReadResult> Read(size_t max_rows) override {
    tracker_ = watched_->tracker();
    if (tracker_ == nullptr || !tracker_->has_looked()) return AwaitOthers();
    if (!watched_->IsFollowed(followed_.number)) return ReadResult{.ended = true};
    KnownFile& file = tracker_->known().files.at(followed_.number);
    followed_.path = file.place.path;
    if (file.unread && watched_->Turn().value_or(followed_.number) != followed_.number) return AwaitOthers();

    WEIR_ASSIGN_OR_RETURN(std::optional<ReadResult> read, ReadIntact(file, max_rows));
    const bool has_read = read.has_value();
    ReadResult result = read ? *std::move(read) : ReadResult{.pace = file.unread ? Pace::kBehind : Pace::kSteady};
    result.ended = !watched_->IsFollowed(followed_.number);
    result.ready_at_us = 0;
    if (has_read && (file.unread || !has_tried_ending_)) return result;
    // Time alone may show that a file has ended.
    const int64_t now = SteadyMicros();
    result.ready_at_us =
        std::clamp(tracker_->poller().next_poll_us(), now, file.unfinished ? now + 1'000'000 : INT64_MAX);
    if (watched_->appends() && file.rotated && !file.unread) result.pace = Pace::kPassive;
    return result;
  }

  [[nodiscard]] Split Remaining() const override { return followed_.ToSplit(); }

 private:
  [[nodiscard]] ReadResult AwaitOthers() const {
    return {.pace = Pace::kBehind, .ready_at_us = SteadyMicros() + watched_->TurnPauseUs()};
  }

  // Gives nothing, and leaves `file` as it is, unless the file has stayed what the last poll saw.
  StatusOr<std::optional<ReadResult>> ReadIntact(KnownFile& file, size_t max_rows) {
    if (!file.unread && !file.unfinished) return std::nullopt;
    WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<ReadableFile> handle, tracker_->Open(followed_.number));
    if (!handle) return std::nullopt;
    const uint64_t edition = tracker_->sighting(followed_.number).edition;
    if (std::exchange(edition_, edition) != edition || !bytes_ || &bytes_->whole() != handle.get()) {
      bytes_ = std::make_shared<ListedBytes>(handle, 0);
      reader_.reset();
    }
    bytes_->set_size(file.place.stamp.size);

    KnownFile next = file;
    StatusOr<ReadResult> result = ReadOn(next, max_rows);
    WEIR_ASSIGN_OR_RETURN(const bool is_intact, IsIntact(file, *handle));
    if (!is_intact) {
      reader_.reset();
      return std::nullopt;
    }
    WEIR_RETURN_IF_ERROR(result.status());
    file = std::move(next);
    return *std::move(result);
  }

  StatusOr<ReadResult> ReadOn(KnownFile& file, size_t max_rows) {
    has_tried_ending_ = false;
    if (!file.unread && reader_) return Finish(file, max_rows);
    const bool was_unread = file.unread;
    if (file.ends_in_line) WEIR_RETURN_IF_ERROR(CheckLineEnded(file));
    // Until a record is whole, the first bytes may yet turn out to be a byte order mark or a header.
    if (!reader_ || file.place.offset == 0) {
      WEIR_ASSIGN_OR_RETURN(reader_, OpenFileReader(watched_->table(), file.place, request_, {bytes_, true}));
    }
    WEIR_ASSIGN_OR_RETURN(ReadResult result, reader_->Read(max_rows));
    file.unfinished = true;
    Advance(file, result);
    const bool has_news = was_unread || result.batch.size > 0 || result.bad_rows > 0 || !reader_;
    return has_news || file.unread ? result : Finish(file, max_rows);
  }

  // All whole records have been read.
  StatusOr<ReadResult> Finish(KnownFile& file, size_t max_rows) {
    has_tried_ending_ = true;
    ReadableFile& handle = bytes_->whole();
    const FileTracker::Sighting& sighting = tracker_->sighting(followed_.number);
    const bool has_left = sighting.whereabouts != FileTracker::Whereabouts::kListed && sighting.settled;
    const bool is_sealed = reader_->ending() == StreamEnd::kSealed;
    const bool is_open = !is_sealed && handle.IsBeingWritten();
    const bool is_certain = watched_->appends() ? has_left && !is_open : IsLeftAlone(table_, handle, file.place.stamp);
    // An upload that is given up leaves half a record.
    const bool is_dropped = has_left && handle.IsRemoved();
    const bool waits = watched_->appends() ? !is_sealed : reader_->ending() == StreamEnd::kCutShort && !is_dropped;
    if (waits && !is_certain) {
      file.unfinished = !watched_->appends() || reader_->has_rest();
      return ReadResult();
    }
    WEIR_ASSIGN_OR_RETURN(std::optional<ReadResult> result, ReadEnding(*reader_, max_rows, is_certain));
    file.unfinished = result ? is_open && !file.rotated && !has_left : !is_dropped;
    file.rotated |= is_sealed;
    if (result && (result->batch.size > 0 || result->bad_rows > 0)) {
      file.ends_in_line = !reader_->ends_line();
      Advance(file, *result);
      return *std::move(result);
    }
    reader_.reset();
    if (result) return ReadResult();
    // The row will count in seconds, and a lookup must not begin without it.
    if (!is_dropped) return ReadResult{.pace = is_open ? Pace::kSteady : Pace::kIncomplete};
    return ReadResult{.warnings = {fmt::format("'{}' was removed with half a record after byte {}, which is not read",
                                               file.place.path, file.place.offset)}};
  }

  void Advance(KnownFile& file, const ReadResult& result) {
    FileSplit place = reader_->place();
    file.place.offset = place.offset;
    file.place.mark = place.mark;
    file.place.line = place.line;
    file.place.decoder_state = place.offset > 0 ? std::move(place.decoder_state) : "";
    file.unread = !result.ended && result.ready_at_us == 0;
    if (result.ended) reader_.reset();
  }

  // The file has changed since its last line was taken as it was.
  Status CheckLineEnded(KnownFile& file) const {
    const FileSplit& place = file.place;
    WEIR_ASSIGN_OR_RETURN(const auto stream, OpenByteStream(bytes_, place.path, table_.format->charset(), true));
    std::array<char, ByteStream::kMinRead> next{};
    WEIR_RETURN_IF_ERROR(stream->Skip(place.offset).status());
    WEIR_ASSIGN_OR_RETURN(const size_t count, stream->Read(next));
    file.ends_in_line = count == 0;
    if (count == 0 || next[0] == '\n' || next[0] == '\r') return OkStatus();
    return DataLoss(
        "'{}' went on in the middle of a line, at byte {}, after it had been closed and still for so long that the "
        "line was read as a row; remove the file to go on, and write files under a name that begins with '.' until "
        "they are whole, or set 'source.on-change' = 'append'",
        place.path, place.offset);
  }

  std::shared_ptr<WatchedTable> watched_;
  const FileTable& table_;
  FollowedFile followed_;
  const ReadRequest request_;
  FileTracker* tracker_ = nullptr;
  uint64_t edition_ = 0;
  std::shared_ptr<ListedBytes> bytes_;
  std::unique_ptr<FileReader> reader_;
  bool has_tried_ending_ = false;
};

}  // namespace

std::unique_ptr<SplitReader> OpenFileFollower(std::shared_ptr<WatchedTable> watched, FollowedFile file,
                                              const ReadRequest& request) {
  return std::make_unique<FileFollower>(std::move(watched), std::move(file), request);
}

}  // namespace weir
