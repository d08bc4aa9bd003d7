#include "connectors/filesystem/read/file_enumerator.h"

#include <algorithm>

#include "connectors/filesystem/read/file_listing.h"
#include "connectors/filesystem/read/file_names.h"
#include "connectors/filesystem/read/file_parts.h"
#include "connectors/filesystem/read/old_positions.h"
#include "weir/v1/connectors/file_source.pb.h"

namespace weir {
namespace {

class FileEnumerator final : public Enumerator {
 public:
  FileEnumerator(std::shared_ptr<const FileTable> table, EnumerationRequest request)
      : table_(std::move(table)), request_(std::move(request)) {}

  StatusOr<Enumeration> Begin() override {
    WEIR_ASSIGN_OR_RETURN(std::vector<FileSplit> files, ListFiles(*table_));
    if (table_->format->is_changelog()) {
      SortAsLog(files);
      return Enumeration{.splits = SplitsOfLog(files)};
    }
    Enumeration first;
    std::vector<FileSplit> wanted;
    for (FileSplit& file : files)
      IsWanted(*table_, request_.filters, file) ? wanted.push_back(std::move(file))
                                                : first.splits.push_back(file.ToSplit());
    if (request_.any_order) wanted = CutIntoParts(table_, wanted, static_cast<int>(request_.subtasks));
    for (const FileSplit& file : wanted) first.splits.push_back(file.ToSplit());
    return first;
  }

  StatusOr<Handout> Resume(Enumeration stored) override {
    WEIR_RETURN_IF_ERROR(MigrateOldPositions(*table_, stored));
    WEIR_ASSIGN_OR_RETURN(const std::vector<FileSplit> passed_over, PassedOverFiles(stored));
    for (const FileSplit& file : passed_over) stored.splits.push_back(file.ToSplit());
    Handout handout = {.last = true};
    v1::FilePosition state;
    for (Split& split : stored.splits) {
      WEIR_ASSIGN_OR_RETURN(const FileSplit file, FileSplit::FromSplit(split));
      if (IsWanted(*table_, request_.filters, file)) {
        handout.splits.push_back(std::move(split));
      } else {
        file.ToProto(state.mutable_passed_over()->add_places());
      }
    }
    handout.state = state.has_passed_over() ? kFilePosition.Encode(state) : "";
    return handout;
  }

 private:
  const std::shared_ptr<const FileTable> table_;
  const EnumerationRequest request_;
};

}  // namespace

std::unique_ptr<Enumerator> MakeFileEnumerator(std::shared_ptr<const FileTable> table,
                                               const EnumerationRequest& request) {
  return std::make_unique<FileEnumerator>(std::move(table), request);
}

// A value that does not fit its type is left for the reader to report.
bool IsWanted(const FileTable& table, std::span<const ColumnFilter> filters, const FileSplit& file) {
  const Partitioning& partitioning = table.partitioning;
  const std::span<const Field> keys = partitioning.keys();
  return std::ranges::all_of(filters, [&](const ColumnFilter& filter) {
    const size_t key = std::ranges::find(keys, filter.column, &Field::name) - keys.begin();
    if (key == keys.size()) return true;
    const StatusOr<ColumnPtr> value = partitioning.ParseValue(key, partitioning.ValuesOf(file.partition)[key], {});
    return !value.ok() || filter.Passes(**value, 0);
  });
}

StatusOr<std::vector<FileSplit>> PassedOverFiles(const Enumeration& stored) {
  std::vector<FileSplit> files;
  if (stored.state.empty()) return files;
  WEIR_ASSIGN_OR_RETURN(const v1::FilePosition state, kFilePosition.Decode(stored.state));
  if (!state.has_passed_over()) return PositionOfOtherTable();
  for (const v1::FilePlace& place : state.passed_over().places()) files.push_back(FileSplit::FromProto(place));
  return files;
}

std::vector<Split> SplitsOfLog(const std::vector<FileSplit>& files) {
  std::vector<Split> splits;
  splits.reserve(files.size());
  for (const FileSplit& file : files) {
    std::string id = fmt::format("{:08} {}", splits.size(), file.path);
    splits.emplace_back(file.ToSplit()).id = std::move(id);
  }
  return splits;
}

}  // namespace weir
