#include "connectors/filesystem/watch/file_follower.h"

#include <algorithm>
#include <array>

#include "connectors/filesystem/watch/file_ending.h"
#include "connectors/filesystem/watch/kept_files.h"

namespace weir {
namespace {

using Pace = ReadResult::Pace;

class FileFollower final : public SplitReader {
 public:
  // The references must outlive it.
  FileFollower(std::shared_ptr<const FileTable> table, FollowedFile followed, const ReadRequest& request,
               KeptFiles& kept, SuspendedFiles& suspended)
      : table_(std::move(table)),
        followed_(std::move(followed)),
        request_(request),
        kept_(kept),
        suspended_(suspended),
        open_(kept.Take(followed_.number)) {
    if (!followed_.is_open) open_ = {.number = followed_.number};
    if (std::exchange(open_.edition, followed_.edition) != followed_.edition) open_.reader.reset();
  }

  ~FileFollower() override {
    if (!StaysOpen()) return;
    if (!HoldsTime()) open_.reader.reset();
    open_.has_rest = followed_.file.unread || followed_.file.unfinished;
    kept_.Keep(std::move(open_));
  }

  StatusOr<ReadResult> Read(size_t max_rows) override {
    KnownFile& file = followed_.file;
    WEIR_ASSIGN_OR_RETURN(std::optional<ReadResult> read, ReadIntact(file, max_rows));
    const bool has_more = read && (file.unread || !has_tried_ending_);
    ReadResult result = read ? *std::move(read) : ReadResult{.pace = file.unread ? Pace::kBehind : Pace::kSteady};
    result.ended = !has_more && (!HoldsTime() || (followed_.has_turn && !file.unread));
    result.ready_at_us = has_more ? 0 : NextTryUs();
    if (file.unread && !open_.bytes) WarnIfUnseen(result);
    return result;
  }

  [[nodiscard]] Split Remaining() const override {
    FollowedFile rest = followed_;
    rest.is_open = StaysOpen();
    return rest.ToSplit();
  }

  // More files have rows to read than stay open, so this one's reader would not last until its next turn.
  Status Suspend() override {
    if (!open_.reader || !followed_.file.unread) return OkStatus();
    return std::exchange(open_.reader, nullptr)->Suspend();
  }

 private:
  [[nodiscard]] bool appends() const { return table_->watch->on_change == OnChange::kAppend; }
  [[nodiscard]] bool HoldsTime() const { return followed_.HoldsTime(table_->watch->on_change); }
  // An object cannot be read once it is removed, and never grows.
  [[nodiscard]] bool StaysOpen() const { return open_.bytes && !table_->files->is_object_store(); }

  // A file that changes is recalled. But time alone may show that one has ended.
  [[nodiscard]] int64_t NextTryUs() const {
    if (!followed_.file.unread && !followed_.file.unfinished) return INT64_MAX;
    return SteadyMicros() + (std::min<Millis>(table_->watch->interval, 1000) * 1000);
  }

  // A file that has been renamed or replaced since it was listed is recalled with the next poll.
  void WarnIfUnseen(ReadResult& result) {
    constexpr Millis kPatience = 5000;
    if (SteadyMillis() - lent_at_ < kPatience + (2 * table_->watch->interval) || std::exchange(has_warned_, true))
      return;
    result.warnings.push_back(fmt::format(
        "this worker does not find the file '{}' that the coordinator has listed; all machines must share it",
        followed_.file.place.path));
  }

  // Gives nothing, and leaves `file` as it is, unless the file has stayed what the last poll saw.
  StatusOr<std::optional<ReadResult>> ReadIntact(KnownFile& file, size_t max_rows) {
    if (!file.unread && !file.unfinished) return std::nullopt;
    if (!open_.bytes && !followed_.missing) {
      WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<ReadableFile> handle, OpenSame(*table_, file.place));
      if (handle) open_.bytes = std::make_shared<ListedBytes>(handle, 0);
    }
    if (!open_.bytes) return std::nullopt;
    open_.bytes->set_size(file.place.stamp.size);

    KnownFile next = file;
    StatusOr<ReadResult> result = ReadOn(next, max_rows);
    WEIR_ASSIGN_OR_RETURN(const bool is_intact, IsIntact(file, open_.bytes->whole()));
    if (!is_intact) {
      open_.reader.reset();
      return std::nullopt;
    }
    WEIR_RETURN_IF_ERROR(result.status());
    file = std::move(next);
    return *std::move(result);
  }

  StatusOr<ReadResult> ReadOn(KnownFile& file, size_t max_rows) {
    has_tried_ending_ = false;
    if (!file.unread && open_.reader) return Finish(file, max_rows);
    const bool was_unread = file.unread;
    if (file.ends_in_line) WEIR_RETURN_IF_ERROR(CheckLineEnded(file));
    // Until a record is whole, the first bytes may yet turn out to be a byte order mark or a header.
    if (!open_.reader || file.place.offset == 0) {
      WEIR_ASSIGN_OR_RETURN(open_.reader,
                            OpenFileReader(table_, file.place, request_, {open_.bytes, true, &suspended_}));
    }
    WEIR_ASSIGN_OR_RETURN(ReadResult result, open_.reader->Read(max_rows));
    file.unfinished = true;
    Advance(file, result);
    const bool has_news = was_unread || result.batch.size > 0 || result.bad_rows > 0 || !open_.reader;
    return has_news || file.unread ? result : Finish(file, max_rows);
  }

  // All whole records have been read.
  StatusOr<ReadResult> Finish(KnownFile& file, size_t max_rows) {
    has_tried_ending_ = true;
    ReadableFile& handle = open_.bytes->whole();
    const bool has_left = followed_.has_left;
    const bool is_sealed = open_.reader->ending() == StreamEnd::kSealed;
    const bool is_open = !is_sealed && handle.IsBeingWritten();
    bool is_certain = appends() ? has_left && !is_open : IsLeftAlone(*table_, handle, file.place.stamp);
    if (is_certain && !has_left && !table_->files->is_object_store()) {
      // Its writer may have gone on and closed it since it was listed.
      WEIR_ASSIGN_OR_RETURN(const FileInfo now, handle.Stat());
      is_certain = FileStamp::Of(now) == file.place.stamp;
    }
    // An upload that is given up leaves half a record.
    const bool is_dropped = has_left && handle.IsRemoved();
    const bool waits = appends() ? !is_sealed : open_.reader->ending() == StreamEnd::kCutShort && !is_dropped;
    if (waits && !is_certain) {
      file.unfinished = !appends() || open_.reader->has_rest();
      return ReadResult();
    }
    WEIR_ASSIGN_OR_RETURN(std::optional<ReadResult> result, ReadEnding(*open_.reader, max_rows, is_certain));
    file.unfinished = result ? is_open && !file.rotated && !has_left : !is_dropped;
    file.rotated |= is_sealed;
    if (result && (result->batch.size > 0 || result->bad_rows > 0)) {
      file.ends_in_line = !open_.reader->ends_line();
      Advance(file, *result);
      return *std::move(result);
    }
    open_.reader.reset();
    if (result) return ReadResult();
    // The row will count in seconds, and a lookup must not begin without it.
    if (!is_dropped) return ReadResult{.pace = is_open ? Pace::kSteady : Pace::kIncomplete};
    return ReadResult{.warnings = {fmt::format("'{}' was removed with half a record after byte {}, which is not read",
                                               file.place.path, file.place.offset)}};
  }

  void Advance(KnownFile& file, const ReadResult& result) {
    FileSplit place = open_.reader->place();
    file.place.offset = place.offset;
    file.place.mark = place.mark;
    file.place.line = place.line;
    file.place.decoder_state = place.offset > 0 ? std::move(place.decoder_state) : "";
    file.unread = !result.ended && result.ready_at_us == 0;
    if (result.ended) open_.reader.reset();
  }

  // The file has changed since its last line was taken as it was.
  Status CheckLineEnded(KnownFile& file) const {
    const FileSplit& place = file.place;
    WEIR_ASSIGN_OR_RETURN(const auto stream, OpenByteStream(open_.bytes, place.path, table_->format->charset(), true));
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

  const std::shared_ptr<const FileTable> table_;
  FollowedFile followed_;
  const ReadRequest& request_;
  KeptFiles& kept_;
  SuspendedFiles& suspended_;
  OpenFile open_;
  const Millis lent_at_ = SteadyMillis();
  bool has_tried_ending_ = false;
  bool has_warned_ = false;
};

class FollowingReader final : public Reader {
 public:
  FollowingReader(std::shared_ptr<const FileTable> table, ReadRequest request)
      : table_(std::move(table)), request_(std::move(request)) {}

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split) override {
    WEIR_ASSIGN_OR_RETURN(FollowedFile file, FollowedFile::FromSplit(split));
    return std::make_unique<FileFollower>(table_, std::move(file), request_, kept_, suspended_);
  }

  void Acknowledge(std::span<const Split> /*splits*/) override {
    kept_.CloseRemoved();
    suspended_.DropOld();
  }

 private:
  const std::shared_ptr<const FileTable> table_;
  const ReadRequest request_;
  SuspendedFiles suspended_;
  KeptFiles kept_;
};

}  // namespace

std::unique_ptr<Reader> MakeFollowingReader(std::shared_ptr<const FileTable> table, const ReadRequest& request) {
  return std::make_unique<FollowingReader>(std::move(table), request);
}

}  // namespace weir
