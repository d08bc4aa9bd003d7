#include "connectors/filesystem/read/file_source.h"

#include "common/storage/local_file_system.h"
#include "connectors/filesystem/read/file_listing.h"
#include "connectors/filesystem/read/file_parts.h"
#include "connectors/filesystem/read/file_reader.h"
#include "connectors/filesystem/read/log_reader.h"
#include "connectors/filesystem/watch/file_discovery.h"
#include "connectors/filesystem/watch/file_follower.h"
#include "connectors/filesystem/watch/version_reader.h"

namespace weir {
namespace {

class FileSource final : public Source {
 public:
  explicit FileSource(std::shared_ptr<const FileTable> table) : table_(std::move(table)) {}

  [[nodiscard]] ChangeMode change_mode() const override {
    return Watches(OnChange::kDiff) ? ChangeMode::kRetract : table_->change_mode();
  }
  [[nodiscard]] bool bounded() const override { return !table_->watch; }
  // Readers that polled on their own would see new files at different times, and make each other's rows late.
  [[nodiscard]] bool serial() const override { return table_->watch.has_value(); }
  [[nodiscard]] std::vector<Field> metadata() const override {
    std::vector<Field> fields = FileMetadataFields();
    std::ranges::move(table_->format->metadata(), std::back_inserter(fields));
    return fields;
  }

  [[nodiscard]] Versioning versioning() const override {
    if (Watches(OnChange::kDiff)) return Versioning::kDiff;
    return Watches(OnChange::kReread) ? Versioning::kRepeat : Versioning::kNone;
  }

  [[nodiscard]] std::string NameOf(const Split& split) const override {
    const auto name = [](const auto& file) { return fmt::format("the file '{}'", file.path); };
    if (const StatusOr<FollowedFile> file = FollowedFile::FromSplit(split); file.ok()) return name(*file);
    if (const StatusOr<FileSplit> file = FileSplit::FromSplit(split); file.ok()) return name(*file);
    return fmt::format("the path '{}'", table_->path);
  }

  [[nodiscard]] StatusOr<std::vector<Split>> Enumerate(int parallelism, bool any_order) const override {
    if (table_->watch) {
      // Otherwise a missing path is likely a slip.
      const bool may_come = Watches(OnChange::kAppend) || table_->path.find_first_of(kWildcards) != std::string::npos;
      if (!may_come) WEIR_RETURN_IF_ERROR(table_->files->Stat(table_->path).status());
      return std::vector{Watches(OnChange::kDiff) ? WatchProgress().ToSplit() : KnownFiles().ToSplit()};
    }
    WEIR_ASSIGN_OR_RETURN(std::vector<FileSplit> files, ListFiles(*table_));
    if (any_order && !table_->format->is_changelog()) files = CutIntoParts(table_, files, parallelism);
    std::vector<Split> splits;
    splits.reserve(files.size());
    for (const FileSplit& file : files) splits.push_back(file.ToSplit());
    return splits;
  }

  [[nodiscard]] StatusOr<std::vector<Split>> Resplit(std::vector<Split> splits, int /*parallelism*/) const override {
    if (table_->watch) return Watches(OnChange::kDiff) ? splits : MigrateWatch(std::move(splits));
    if (!table_->format->is_changelog() || splits.size() < 2) return splits;
    std::vector<FileSplit> files;
    for (const Split& split : splits) {
      WEIR_ASSIGN_OR_RETURN(files.emplace_back(), FileSplit::FromSplit(split));
    }
    return std::vector{LogOf(std::move(files))};
  }

  [[nodiscard]] StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split,
                                                            const ReadRequest& request) const override {
    if (versioning() != Versioning::kNone) return OpenVersionReader(table_, split, request);
    if (table_->watch && KindOf(split) == FileSplitKind::kFollowed) {
      WEIR_ASSIGN_OR_RETURN(FollowedFile file, FollowedFile::FromSplit(split));
      return OpenFileFollower(watched_, std::move(file), request);
    }
    if (table_->watch) {
      WEIR_ASSIGN_OR_RETURN(KnownFiles known, KnownFiles::FromSplit(split));
      return OpenFileDiscovery(watched_, std::move(known));
    }
    if (KindOf(split) == FileSplitKind::kLog) return OpenLogReader(table_, split, request);
    WEIR_ASSIGN_OR_RETURN(FileSplit file, FileSplit::FromSplit(split));
    return OpenFileReader(table_, std::move(file), request);
  }

 private:
  [[nodiscard]] bool Watches(OnChange meaning) const { return table_->watch && table_->watch->on_change == meaning; }

  std::shared_ptr<const FileTable> table_;
  // For the thread of the one subtask that reads a watched table.
  std::shared_ptr<WatchedTable> watched_ = std::make_shared<WatchedTable>(table_);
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
  return std::make_unique<FileSource>(std::move(files));
}

}  // namespace weir
