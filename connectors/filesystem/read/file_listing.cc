#include "connectors/filesystem/read/file_listing.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "common/storage/local_file_system.h"

namespace weir {
namespace {

std::string JoinPath(std::string_view directory, std::string_view name) {
  return fmt::format("{}{}{}", directory, directory.empty() || directory.ends_with('/') ? "" : "/", name);
}

class FileLister {
 public:
  explicit FileLister(const FileTable& table) : table_(table), filter_(table.path_filter) {}

  StatusOr<std::vector<FileSplit>> List() && {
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

  [[nodiscard]] bool IsEntered(const std::string& directory) const {
    const std::optional<std::string_view> local = LocalPath(directory);
    std::error_code ignored;
    return local && std::ranges::any_of(entered_, [&](const std::string& above) {
             return std::filesystem::equivalent(*local, LocalPath(above).value_or(""), ignored);
           });
  }

  // `partition` holds the directories of the first `depth` keys.
  Status Add(const std::string& path, const FileInfo& info, const std::string& partition, size_t depth) {
    const bool in_partition = depth == table_.partitioning.keys().size();
    if (!info.is_directory) {
      if (!in_partition) {
        outside_partitions_ = path;
      } else if (filter_.Accepts(LocalPath(path).value_or(path))) {
        splits_.push_back({.path = path, .partition = partition, .stamp = FileStamp::Of(info)});
      }
      return OkStatus();
    }
    // A link back to a directory above would bring its files again, without end.
    if (IsEntered(path)) return OkStatus();
    entered_.push_back(path);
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
    entered_.pop_back();
    return OkStatus();
  }

  const FileTable& table_;
  NameFilter filter_;
  std::vector<FileSplit> splits_;
  // The directories that are being listed.
  std::vector<std::string> entered_;
  bool matched_ = false;
  // Something that was passed over for not being in a partition's directory.
  std::string outside_partitions_;
};

}  // namespace

StatusOr<std::vector<FileSplit>> ListFiles(const FileTable& table) { return FileLister(table).List(); }

}  // namespace weir
