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
      IsWanted(file) ? wanted.push_back(std::move(file)) : first.splits.push_back(file.ToSplit());
    if (request_.any_order) wanted = CutIntoParts(table_, wanted, static_cast<int>(request_.subtasks));
    for (const FileSplit& file : wanted) first.splits.push_back(file.ToSplit());
    return first;
  }

  StatusOr<Handout> Resume(Enumeration stored) override {
    WEIR_RETURN_IF_ERROR(MigrateOldPositions(*table_, stored));
    if (!stored.state.empty()) {
      WEIR_ASSIGN_OR_RETURN(const v1::FilePosition before, kFilePosition.Decode(stored.state));
      if (!before.has_passed_over()) return PositionOfOtherTable();
      for (const v1::FilePlace& place : before.passed_over().places())
        stored.splits.push_back(FileSplit::FromProto(place).ToSplit());
    }
    Handout handout = {.last = true};
    v1::FilePosition state;
    for (Split& split : stored.splits) {
      WEIR_ASSIGN_OR_RETURN(const FileSplit file, FileSplit::FromSplit(split));
      if (IsWanted(file)) {
        handout.splits.push_back(std::move(split));
      } else {
        file.ToProto(state.mutable_passed_over()->add_places());
      }
    }
    handout.state = state.has_passed_over() ? kFilePosition.Encode(state) : "";
    return handout;
  }

 private:
  // A value that does not fit its type is left for the reader to report.
  [[nodiscard]] bool IsWanted(const FileSplit& file) const {
    const Partitioning& partitioning = table_->partitioning;
    const std::span<const Field> keys = partitioning.keys();
    return std::ranges::all_of(request_.filters, [&](const ColumnFilter& filter) {
      const size_t key = std::ranges::find(keys, filter.column, &Field::name) - keys.begin();
      if (key == keys.size()) return true;
      const StatusOr<ColumnPtr> value = partitioning.ParseValue(key, partitioning.ValuesOf(file.partition)[key], {});
      return !value.ok() || filter.Passes(**value, 0);
    });
  }

  const std::shared_ptr<const FileTable> table_;
  const EnumerationRequest request_;
};

}  // namespace

std::unique_ptr<Enumerator> MakeFileEnumerator(std::shared_ptr<const FileTable> table,
                                               const EnumerationRequest& request) {
  return std::make_unique<FileEnumerator>(std::move(table), request);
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
