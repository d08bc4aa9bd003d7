#include "common/connector/filesystem/file_source.h"

#include <fnmatch.h>

#include "common/base/strings.h"
#include "common/connector/filesystem/file_reader.h"
#include "common/storage/local_file_system.h"

namespace weir {
namespace {

constexpr std::string_view kWildcards = "*?[";

bool IsHiddenName(std::string_view name) { return name.starts_with('.') || name.starts_with('_'); }

std::string JoinPath(std::string_view directory, std::string_view name) {
  return fmt::format("{}{}{}", directory, directory.empty() || directory.ends_with('/') ? "" : "/", name);
}

// Finds a table's files, in the order of their names.
class FileLister {
 public:
  explicit FileLister(const FileTable& table) : table_(table), filter_(table.path_filter) {}

  StatusOr<std::vector<Split>> List() && {
    const std::string& path = table_.path;
    const StatusOr<FileInfo> root = table_.files->Stat(path);
    const size_t wildcard = path.find_first_of(kWildcards);
    if (root.ok()) {
      WEIR_RETURN_IF_ERROR(Add(path, *root, "", 0));
    } else if (!absl::IsNotFound(root.status()) || wildcard == std::string::npos) {
      return root.status();
    } else {
      const size_t name = path.rfind('/', wildcard) + 1;
      WEIR_RETURN_IF_ERROR(Expand(path.substr(0, name), std::string_view(path).substr(name)));
      if (!matched_) return NotFound("no file matches '{}'", path);
    }
    if (splits_.empty() && !outside_partitions_.empty()) {
      return InvalidArgument("'{}' is not in a partition; the table has PARTITIONED BY, so it reads {}/{}=VALUE/...",
                             outside_partitions_, path, table_.partitioning.keys().front().name);
    }
    return std::move(splits_);
  }

 private:
  // `pattern` is what is left of the path, below `directory`.
  Status Expand(const std::string& directory, std::string_view pattern) {
    const size_t slash = pattern.find('/');
    const std::string name_pattern(pattern.substr(0, slash));
    WEIR_ASSIGN_OR_RETURN(const auto entries, table_.files->List(directory.empty() ? "." : directory));
    for (const FileInfo& entry : entries) {
      const bool may_match = !IsHiddenName(entry.name) || IsHiddenName(name_pattern);
      if (entry.name != name_pattern && (!may_match || fnmatch(name_pattern.c_str(), entry.name.c_str(), 0) != 0)) {
        continue;
      }
      const std::string path = JoinPath(directory, entry.name);
      if (slash == std::string_view::npos) {
        matched_ = true;
        WEIR_RETURN_IF_ERROR(Add(path, entry, "", 0));
      } else if (entry.is_directory) {
        WEIR_RETURN_IF_ERROR(Expand(path, pattern.substr(slash + 1)));
      }
    }
    return OkStatus();
  }

  // `partition` holds the directories of the first `depth` keys.
  Status Add(const std::string& path, const FileInfo& info, const std::string& partition, size_t depth) {
    const bool in_partition = depth == table_.partitioning.keys().size();
    if (!info.is_directory) {
      if (!in_partition) {
        outside_partitions_ = path;
      } else if (filter_.Accepts(LocalPath(path).value_or(path))) {
        splits_.push_back(
            FileSplit{.path = path, .partition = partition, .size = info.size, .modified = info.modified}.ToSplit());
      }
      return OkStatus();
    }
    WEIR_ASSIGN_OR_RETURN(const std::vector<FileInfo> entries, table_.files->List(path));
    for (const FileInfo& entry : entries) {
      const std::string entry_path = JoinPath(path, entry.name);
      if (!in_partition && entry.is_directory && table_.partitioning.IsDirectoryFor(depth, entry.name)) {
        WEIR_RETURN_IF_ERROR(Add(entry_path, entry, JoinPath(partition, entry.name), depth + 1));
      } else if (IsHiddenName(entry.name)) {
        continue;
      } else if (in_partition) {
        WEIR_RETURN_IF_ERROR(Add(entry_path, entry, partition, depth));
      } else {
        outside_partitions_ = entry_path;
      }
    }
    return OkStatus();
  }

  const FileTable& table_;
  NameFilter filter_;
  std::vector<Split> splits_;
  bool matched_ = false;
  // Something that was passed over for not being in a partition's directory.
  std::string outside_partitions_;
};

class FileSource final : public Source {
 public:
  explicit FileSource(std::shared_ptr<const FileTable> table) : table_(std::move(table)) {}

  ChangeMode change_mode() const override { return table_->change_mode(); }
  bool bounded() const override { return true; }
  std::vector<Field> metadata() const override { return FileMetadataFields(); }

  StatusOr<std::vector<Split>> Enumerate(int /*parallelism*/) const override { return FileLister(*table_).List(); }

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split, const ReadRequest& request) const override {
    WEIR_ASSIGN_OR_RETURN(FileSplit file, FileSplit::FromSplit(split));
    return OpenFileReader(table_, std::move(file), request);
  }

 private:
  std::shared_ptr<const FileTable> table_;
};

}  // namespace

std::unique_ptr<Source> MakeFileSource(const TableSpec& table, TableOptions& options) {
  std::shared_ptr<const FileTable> files = ReadFileTable(table, options);
  options.NotSupported("source.monitor-interval", "remove it to read the files that are there when the job starts");
  const std::string_view path = LocalPath(files->path).value_or("");
  if (path == "/dev/stdin" || path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/")) {
    options.Fail(
        Unsupported("'{}' is a stream of one process, which cannot be read again after a failure; save the "
                    "data to a file",
                    path));
  }
  return std::make_unique<FileSource>(std::move(files));
}

}  // namespace weir
