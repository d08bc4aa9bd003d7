#include "common/connector/filesystem/tail_reader.h"

#include <algorithm>

#include "common/connector/filesystem/file_listing.h"
#include "common/connector/filesystem/file_reader.h"

namespace weir {
namespace {

struct Tail {
  // Its stamp has the size that the file last had.
  FileSplit file;
  // Of its first and last bytes then. They tell a file that was cut and has grown again from one that only grew.
  uint64_t fingerprint = HashBytes("");
  // It has been renamed, as old logs are, and so time does not wait for it.
  bool rotated = false;

  [[nodiscard]] Split ToSplit() const {
    Split split = {.id = fmt::format("file {:016x}", file.stamp.identity)};
    PutFixed(split.position, FileSplitKind::kTail);
    PutSized(split.position, file.ToSplit().position);
    PutFixed(split.position, fingerprint);
    PutFixed<uint8_t>(split.position, rotated ? 1 : 0);
    return split;
  }

  static StatusOr<Tail> FromSplit(const Split& split) {
    ByteReader reader(split.position);
    if (reader.Fixed<FileSplitKind>() != FileSplitKind::kTail) return UnknownPosition(split);
    WEIR_ASSIGN_OR_RETURN(FileSplit file, FileSplit::FromSplit({split.id, std::string(reader.Sized())}));
    Tail tail = {std::move(file), reader.Fixed<uint64_t>(), reader.Fixed<uint8_t>() != 0};
    if (!reader.ok()) return UnknownPosition(split);
    return tail;
  }
};

StatusOr<uint64_t> Fingerprint(ReadableFile& file, uint64_t size) {
  const size_t each = std::min<uint64_t>(size, 512);
  std::string bytes(2 * each, '\0');
  WEIR_RETURN_IF_ERROR(file.ReadAt(0, std::span(bytes).first(each)).status());
  WEIR_RETURN_IF_ERROR(file.ReadAt(size - each, std::span(bytes).last(each)).status());
  return HashBytes(bytes);
}

class TailReader final : public SplitReader {
 public:
  TailReader(std::shared_ptr<const FileTable> table, Tail tail, ReadRequest request)
      : table_(std::move(table)), tail_(std::move(tail)), request_(std::move(request)) {}

  StatusOr<ReadResult> Read(size_t max_rows) override {
    if (!file_) WEIR_RETURN_IF_ERROR(Open());
    if (!file_) {
      return ReadResult{
          .warnings = {fmt::format("'{}' was removed while nothing was reading it; what it held after byte {} is lost",
                                   tail_.file.path, tail_.file.offset)},
          .ended = true};
    }
    std::vector<std::string> warnings;
    WEIR_RETURN_IF_ERROR(NoteGrowth(warnings));
    // Until a record is whole, the first bytes may yet turn out to be a byte order mark or a header.
    if (!reader_ || (tail_.file.offset == 0 && !finishing_)) {
      WEIR_ASSIGN_OR_RETURN(reader_, OpenFileReader(table_, tail_.file, request_, {file_, !finishing_}));
    }
    WEIR_ASSIGN_OR_RETURN(ReadResult result, reader_->Read(max_rows));
    const FileStamp stamp = tail_.file.stamp;
    const std::string path = tail_.file.path;
    WEIR_ASSIGN_OR_RETURN(tail_.file, FileSplit::FromSplit(reader_->Remaining()));
    tail_.file.stamp = stamp;
    tail_.file.path = path;
    if (tail_.file.offset == 0) tail_.file.decoder_state.clear();
    // It may have read more than was there a moment ago.
    WEIR_RETURN_IF_ERROR(NoteGrowth(warnings));
    result.warnings = std::move(warnings);
    if (result.ready_at_us != 0) WEIR_RETURN_IF_ERROR(Rest(result));
    return result;
  }

  [[nodiscard]] Split Remaining() const override { return tail_.ToSplit(); }

 private:
  [[nodiscard]] bool IsOurs(const FileInfo& info) const { return info.identity == tail_.file.stamp.identity; }

  // Whether the file is one of the table's. Its path follows a rename.
  StatusOr<bool> Locate() {
    if (const StatusOr<FileInfo> info = table_->files->Stat(tail_.file.path); info.ok() && IsOurs(*info)) return true;
    tail_.rotated = true;
    const StatusOr<std::vector<FileSplit>> files = ListFiles(*table_);
    if (absl::IsNotFound(files.status())) return false;
    WEIR_RETURN_IF_ERROR(files.status());
    for (const FileSplit& other : *files) {
      if (other.stamp.identity != tail_.file.stamp.identity) continue;
      tail_.file.path = other.path;
      return true;
    }
    return false;
  }

  // Leaves `file_` null if the file is gone. One that was rotated out of the table usually lies beside it.
  Status Open() {
    WEIR_ASSIGN_OR_RETURN(const bool listed, Locate());
    std::string path = tail_.file.path;
    if (!listed) {
      const std::string directory = path.substr(0, path.rfind('/') + 1);
      const std::vector<FileInfo> neighbours = table_->files->List(directory).value_or(std::vector<FileInfo>());
      const auto found = std::ranges::find_if(neighbours, [&](const FileInfo& info) { return IsOurs(info); });
      if (found == neighbours.end()) return OkStatus();
      path = directory + found->name;
    }
    StatusOr<std::unique_ptr<ReadableFile>> opened = table_->files->OpenForRead(path);
    const StatusOr<FileInfo> info = opened.ok() ? (*opened)->Stat() : opened.status();
    // It has just been renamed again.
    if (info.ok() ? !IsOurs(*info) : absl::IsNotFound(info.status())) return Open();
    WEIR_RETURN_IF_ERROR(info.status());
    file_ = *std::move(opened);
    return OkStatus();
  }

  // Starts again if the bytes that were there are not.
  Status NoteGrowth(std::vector<std::string>& warnings) {
    FileSplit& file = tail_.file;
    WEIR_ASSIGN_OR_RETURN(const FileInfo now, file_->Stat());
    if (FileStamp::Of(now) == file.stamp) return OkStatus();
    WEIR_ASSIGN_OR_RETURN(const uint64_t fingerprint, Fingerprint(*file_, file.stamp.size));
    if (now.size < file.stamp.size || fingerprint != tail_.fingerprint) {
      warnings.push_back(fmt::format(
          "'{}' was truncated or overwritten, and is read from its start; {} bytes that had not been read are lost, "
          "with any that were written just before",
          file.path, file.stamp.size - std::min(file.stamp.size, file.offset)));
      file = {.path = file.path, .partition = file.partition};
      reader_.reset();
    }
    file.stamp = FileStamp::Of(now);
    WEIR_ASSIGN_OR_RETURN(tail_.fingerprint, Fingerprint(*file_, now.size));
    gone_since_us_ = INT64_MAX;
    return OkStatus();
  }

  // As editors and rsync do. The copy is followed from its start, like the new file after a rotation.
  [[nodiscard]] bool WasReplacedByCopy() const {
    if (tail_.file.offset == 0) return false;
    const StatusOr<std::unique_ptr<ReadableFile>> other = table_->files->OpenForRead(tail_.file.path);
    if (!other.ok()) return false;
    const StatusOr<uint64_t> fingerprint = Fingerprint(**other, tail_.file.stamp.size);
    return fingerprint.ok() && *fingerprint == tail_.fingerprint;
  }

  // All whole records have been read.
  Status Rest(ReadResult& result) {
    const int64_t interval_us = table_->watch->interval * 1000;
    const int64_t now = SteadyMicros();
    WEIR_ASSIGN_OR_RETURN(const bool listed, Locate());
    gone_since_us_ = listed ? INT64_MAX : std::min(gone_since_us_, now);
    if (now - gone_since_us_ >= interval_us) {
      // Its last line will get no line break, and counts as it is.
      finishing_ = true;
      reader_.reset();
      if (WasReplacedByCopy()) {
        result.warnings.push_back(fmt::format(
            "'{}' was replaced by a file that repeats its {} bytes, so their rows come twice; append to the file "
            "itself, or set 'source.on-change' = 'diff'",
            tail_.file.path, tail_.file.stamp.size));
      }
    }
    result.ready_at_us = finishing_ ? 0 : now + interval_us;
    if (tail_.rotated) result.pace = ReadResult::Pace::kPassive;
    return OkStatus();
  }

  std::shared_ptr<const FileTable> table_;
  Tail tail_;
  const ReadRequest request_;
  std::shared_ptr<ReadableFile> file_;
  std::unique_ptr<SplitReader> reader_;
  int64_t gone_since_us_ = INT64_MAX;
  bool finishing_ = false;
};

}  // namespace

Split TailOf(const FileSplit& file) {
  return Tail{{.path = file.path, .partition = file.partition, .stamp = {.identity = file.stamp.identity}}}.ToSplit();
}

StatusOr<FileSplit> FileOfTail(const Split& split) {
  WEIR_ASSIGN_OR_RETURN(Tail tail, Tail::FromSplit(split));
  return std::move(tail.file);
}

StatusOr<std::unique_ptr<SplitReader>> OpenTailReader(std::shared_ptr<const FileTable> table, const Split& split,
                                                      const ReadRequest& request) {
  WEIR_ASSIGN_OR_RETURN(Tail tail, Tail::FromSplit(split));
  return std::make_unique<TailReader>(std::move(table), std::move(tail), request);
}

}  // namespace weir
