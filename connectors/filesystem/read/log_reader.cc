#include "connectors/filesystem/read/log_reader.h"

#include <span>

#include "connectors/filesystem/read/file_names.h"
#include "connectors/filesystem/read/file_reader.h"

namespace weir {
namespace {

Split InTurn(const FileSplit& first, std::span<const FileSplit> later) {
  Split split = {.id = "the change log"};
  PutFixed(split.position, FileSplitKind::kLog);
  const auto add = [&](const Split& file) {
    PutSized(split.position, file.position);
    split.weight += file.weight;
  };
  add(first.ToSplit());
  for (const FileSplit& file : later) add(file.ToSplit());
  return split;
}

class LogReader final : public SplitReader {
 public:
  LogReader(std::shared_ptr<const FileTable> table, std::vector<FileSplit> files, ReadRequest request)
      : table_(std::move(table)), files_(std::move(files)), request_(std::move(request)) {}

  StatusOr<ReadResult> Read(size_t max_rows) override {
    const bool begins_file = !reader_ && files_[current_].offset == 0;
    if (!reader_) {
      WEIR_ASSIGN_OR_RETURN(reader_, OpenFileReader(table_, files_[current_], request_));
    }
    WEIR_ASSIGN_OR_RETURN(ReadResult result, reader_->Read(max_rows));
    result.resets_watermark = begins_file;
    if (current_ + 1 == files_.size()) return result;
    result.pace = ReadResult::Pace::kIncomplete;
    if (std::exchange(result.ended, false)) {
      reader_.reset();
      ++current_;
    }
    return result;
  }

  [[nodiscard]] Split Remaining() const override {
    return InTurn(reader_ ? reader_->place() : files_[current_], std::span(files_).subspan(current_ + 1));
  }

 private:
  std::shared_ptr<const FileTable> table_;
  const std::vector<FileSplit> files_;
  const ReadRequest request_;
  size_t current_ = 0;
  std::unique_ptr<FileReader> reader_;
};

}  // namespace

Split LogOf(std::vector<FileSplit> files) {
  SortAsLog(files);
  return InTurn(files[0], std::span(files).subspan(1));
}

StatusOr<std::vector<FileSplit>> FilesOfLog(const Split& split) {
  ByteReader reader(split.position);
  if (reader.Fixed<FileSplitKind>() != FileSplitKind::kLog) return UnknownPosition(split);
  std::vector<FileSplit> files;
  do {
    WEIR_ASSIGN_OR_RETURN(files.emplace_back(), FileSplit::FromSplit({split.id, std::string(reader.Sized())}));
  } while (!reader.rest().empty());
  return files;
}

StatusOr<std::unique_ptr<SplitReader>> OpenLogReader(std::shared_ptr<const FileTable> table, const Split& split,
                                                     const ReadRequest& request) {
  WEIR_ASSIGN_OR_RETURN(std::vector<FileSplit> files, FilesOfLog(split));
  return std::make_unique<LogReader>(std::move(table), std::move(files), request);
}

}  // namespace weir
