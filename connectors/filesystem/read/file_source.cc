#include "connectors/filesystem/read/file_source.h"

#include "common/storage/local_file_system.h"
#include "connectors/filesystem/history/file_history.h"
#include "connectors/filesystem/read/file_enumerator.h"
#include "connectors/filesystem/read/file_reader.h"
#include "connectors/filesystem/watch/file_follower.h"
#include "connectors/filesystem/watch/version_reader.h"
#include "connectors/filesystem/watch/watch_enumerator.h"

namespace weir {
namespace {

SourceTraits TraitsOf(const FileTable& table) {
  SourceTraits traits = {.change_mode = table.change_mode(), .bounded = !table.watch, .metadata = FileMetadataFields()};
  std::ranges::move(table.format->metadata(), std::back_inserter(traits.metadata));
  if (!table.watch) {
    traits.in_order = table.format->is_changelog();
    for (const Field& key : table.partitioning.keys()) {
      // The enumerator does not know the job's time zone.
      if (key.type.id() != TypeId::kTimestampLtz) traits.filtered_columns.push_back(key.name);
    }
    return traits;
  }
  traits.origin = fmt::format("the path '{}'", table.path);
  if (table.watch->on_change == OnChange::kReread) traits.versioning = Versioning::kRepeat;
  if (table.watch->on_change == OnChange::kDiff) {
    traits.versioning = Versioning::kDiff;
    traits.change_mode = ChangeMode::kRetract;
  }
  traits.serial = table.watch->has_versions() || table.format->is_changelog();
  traits.shares_time = !table.watch->has_versions();
  return traits;
}

// For the tables whose files are not followed as they change.
class PlainReader final : public Reader {
 public:
  PlainReader(std::shared_ptr<const FileTable> table, ReadRequest request)
      : table_(std::move(table)), request_(std::move(request)) {}

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split) override {
    if (table_->watch) return OpenVersionReader(table_, split, request_);
    WEIR_ASSIGN_OR_RETURN(FileSplit file, FileSplit::FromSplit(split));
    return OpenFileReader(table_, std::move(file), request_, {.suspended = &suspended_});
  }

 private:
  const std::shared_ptr<const FileTable> table_;
  const ReadRequest request_;
  SuspendedFiles suspended_;
};

class FileSource final : public Source {
 public:
  explicit FileSource(std::shared_ptr<const FileTable> table) : Source(TraitsOf(*table)), table_(std::move(table)) {}

  [[nodiscard]] std::unique_ptr<Enumerator> MakeEnumerator(const EnumerationRequest& request) const override {
    return table_->watch ? MakeWatchEnumerator(table_) : MakeFileEnumerator(table_, request);
  }

  [[nodiscard]] std::unique_ptr<Reader> MakeReader(const ReadRequest& request) const override {
    if (table_->watch && !table_->watch->has_versions()) return MakeFollowingReader(table_, request);
    return std::make_unique<PlainReader>(table_, request);
  }

  [[nodiscard]] const History* history() const override { return history_.get(); }

 private:
  const std::shared_ptr<const FileTable> table_;
  const std::unique_ptr<History> history_ = MakeFileHistory(table_, traits());
};

}  // namespace

std::unique_ptr<Source> MakeFileSource(const TableSpec& table, TableOptions& options) {
  std::shared_ptr<const FileTable> files = ReadFileTable(table, options);
  const std::string_view path = LocalPath(files->path).value_or("");
  if (path == "/dev/stdin" || path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/")) {
    options.Fail(Unsupported(
        "'{}' is a stream of one process, which cannot be read again after a failure; save the data to a file", path));
  }
  if (options.status().ok() && files->files->is_object_store() && files->watch &&
      files->watch->on_change == OnChange::kAppend) {
    options.Reject("source.on-change", "does not suit S3, where objects never grow; use 'ignore', 'reread' or 'diff'");
  }
  if (!options.status().ok()) return nullptr;
  return std::make_unique<FileSource>(std::move(files));
}

}  // namespace weir
