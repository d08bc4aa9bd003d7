#include "connectors/filesystem/watch/version_reader.h"

#include "connectors/filesystem/watch/file_ending.h"
#include "connectors/filesystem/watch/version_choice.h"

namespace weir {
namespace {

class VersionReader final : public SplitReader {
 public:
  VersionReader(std::shared_ptr<const FileTable> table, std::unique_ptr<VersionChoice> choice, ReadRequest request)
      : table_(std::move(table)), choice_(std::move(choice)), request_(std::move(request)) {}

  StatusOr<ReadResult> Read(size_t max_rows) override {
    WEIR_ASSIGN_OR_RETURN(ReadResult result, version_ ? ReadOn(max_rows) : Watch());
    result.pace = choice_->started() ? ReadResult::Pace::kSteady : ReadResult::Pace::kIncomplete;
    return result;
  }

  [[nodiscard]] Split Remaining() const override { return {.position = choice_->Position()}; }

 private:
  enum class Cause : uint8_t { kBad, kUnfinished, kWritten };

  // Why a file is not tried again while it has this stamp.
  struct Refusal {
    FileStamp stamp;
    Cause cause;
  };

  StatusOr<ReadResult> Watch() {
    ReadResult result;
    const auto is_unfit = [&](const FileSplit& file) { return IsUnfit(file); };
    WEIR_ASSIGN_OR_RETURN(version_, choice_->Next(is_unfit, result.warnings));
    next_file_ = 0;
    result.begins_version = version_.has_value();
    if (!version_) result.ready_at_us = choice_->poller().next_poll_us();
    return result;
  }

  [[nodiscard]] bool IsUnfit(const FileSplit& file) const {
    const auto refusal = refusals_.find(file.path);
    if (refusal == refusals_.end() || refusal->second.stamp != file.stamp) return false;
    if (refusal->second.cause == Cause::kBad) return true;
    const StatusOr<std::unique_ptr<ReadableFile>> opened = table_->files->OpenForRead(file.path);
    return opened.ok() && (refusal->second.cause == Cause::kUnfinished ? !IsLeftAlone(*table_, **opened, file.stamp)
                                                                       : IsStillWritten(**opened, file.stamp));
  }

  // A program may keep a file open for good.
  static bool IsStillWritten(ReadableFile& file, const FileStamp& stamp) {
    return !IsLongStill(stamp) && file.IsBeingWritten();
  }

  StatusOr<ReadResult> ReadOn(size_t max_rows) {
    if (next_file_ == version_->size()) return Accept();
    FileSplit& file = (*version_)[next_file_];
    StatusOr<std::optional<ReadResult>> result = ReadFile(file, max_rows);
    if (result.ok() && *result && !(*result)->ended) return **std::move(result);

    const std::unique_ptr<FileReader> reader = std::move(reader_);
    const std::shared_ptr<ReadableFile> opened = std::move(opened_);
    const StatusOr<FileInfo> info = table_->files->Stat(file.path);
    if (!info.ok() || FileStamp::Of(*info) != file.stamp) return Drop();
    if (result.ok() && (!*result || IsStillWritten(*opened, file.stamp))) {
      refusals_[file.path] = {file.stamp, *result ? Cause::kWritten : Cause::kUnfinished};
      return Drop();
    }
    if (result.ok()) {
      file = reader->place();
      ++next_file_;
      (*result)->ended = false;
      return **std::move(result);
    }
    if (!choice_->started()) return result.status();
    if (IsPermanent(result.status())) refusals_[file.path] = {file.stamp, Cause::kBad};
    const std::string warning = fmt::format("the last good version stays in force: {}", Message(result.status()));
    ReadResult dropped = Drop();
    choice_->poller().Warn(warning, dropped.warnings);
    return dropped;
  }

  // Gives nothing if the file may end in half a record.
  StatusOr<std::optional<ReadResult>> ReadFile(const FileSplit& file, size_t max_rows) {
    if (!reader_) {
      WEIR_ASSIGN_OR_RETURN(opened_, table_->files->OpenForRead(file.path));
      const bool may_grow = !IsLeftAlone(*table_, *opened_, file.stamp);
      WEIR_ASSIGN_OR_RETURN(reader_, OpenFileReader(table_, file, request_, {opened_, may_grow}));
      is_dry_ = false;
    }
    if (std::exchange(is_dry_, false)) return ReadEnding(*reader_, max_rows, /*certain=*/false);
    WEIR_ASSIGN_OR_RETURN(ReadResult result, reader_->Read(max_rows));
    is_dry_ = std::exchange(result.ready_at_us, 0) != 0;
    return result;
  }

  ReadResult Drop() {
    version_.reset();
    return {.begins_version = true};
  }

  ReadResult Accept() {
    choice_->Accept(*version_);
    version_.reset();
    FilePoller& poller = choice_->poller();
    std::erase_if(refusals_, [&](const auto& entry) { return !poller.listed().contains(entry.first); });
    poller.Recovered();
    return {.ends_version = true};
  }

  std::shared_ptr<const FileTable> table_;
  const std::unique_ptr<VersionChoice> choice_;
  const ReadRequest request_;
  // By path.
  std::map<std::string, Refusal> refusals_;
  // The files of the version that is being read.
  std::optional<std::vector<FileSplit>> version_;
  size_t next_file_ = 0;
  std::shared_ptr<ReadableFile> opened_;
  std::unique_ptr<FileReader> reader_;
  // It has given all whole records.
  bool is_dry_ = false;
};

}  // namespace

StatusOr<std::unique_ptr<SplitReader>> OpenVersionReader(std::shared_ptr<const FileTable> table, const Split& split,
                                                         const ReadRequest& request) {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<VersionChoice> choice, VersionChoice::Make(table, split));
  return std::make_unique<VersionReader>(std::move(table), std::move(choice), request);
}

}  // namespace weir
