// The connector "cpp": a source that a user's library reads. The SDK writes its options.
#include <absl/strings/escaping.h>

#include <algorithm>

#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/connector/source.h"
#include "common/format/table_options.h"
#include "common/plugin/columns.h"
#include "common/plugin/library.h"
#include "common/plugin/user_code.h"

namespace weir {
namespace {

// The fields of `view`, a value of `type`, that `wanted` has.
abi::Column KeepFields(const abi::Column& view, const Type& type, const Type& wanted) {
  if (type.id() != TypeId::kRow) return view;
  abi::Column kept{view.size, nullptr, view.nulls};
  for (const Field& field : wanted.fields()) {
    const size_t index = *type.FindField(field.name);
    kept.children.push_back(KeepFields(view.children[index], type.child(index), field.type));
  }
  return kept;
}

bool IsPartOf(const Type& part, const Type& whole) {
  if (part.id() != TypeId::kRow || whole.id() != TypeId::kRow) return part == whole;
  return std::ranges::all_of(part.fields(), [&](const Field& field) {
    const std::optional<size_t> index = whole.FindField(field.name);
    return index && IsPartOf(field.type, whole.child(*index));
  });
}

class UserReader final : public SplitReader {
 public:
  UserReader(std::unique_ptr<abi::Reader> reader, Split split, Type row_type, Type read_type)
      : reader_(std::move(reader)),
        split_(std::move(split)),
        row_type_(std::move(row_type)),
        read_type_(std::move(read_type)) {}

  StatusOr<ReadResult> Read(size_t max_rows) override {
    abi::Reader::Result read;
    WEIR_RETURN_IF_ERROR(RunUserCode([&] {
      read = reader_->Read(max_rows);
      split_.position = reader_->Position();
    }));
    ReadResult result;
    result.batch.size = read.records.size;
    const ColumnPtr rows = CopyOf(KeepFields(read.records, row_type_, read_type_), read_type_);
    for (size_t i = 0; i < rows->child_count(); ++i) result.batch.columns.push_back(rows->shared_child(i));
    result.ended = read.ended;
    if (read.wait_ms > 0) result.ready_at_us = SteadyMicros() + (std::min<int64_t>(read.wait_ms, INT32_MAX) * 1000);
    return result;
  }

  [[nodiscard]] Split Remaining() const override { return split_; }

 private:
  std::unique_ptr<abi::Reader> reader_;
  Split split_;
  Type row_type_;
  Type read_type_;
};

// The client has listed the splits, so the coordinator runs none of the user's code.
class UserSource final : public Source {
 public:
  UserSource(const TableSpec& table, TableOptions& options)
      : row_type_(table.row_type),
        library_(options.Required("library")),
        node_(options.Integer("node").value_or(0)),
        bounded_(options.Switch("bounded")) {
    const std::string positions = options.Text("splits").value_or("");
    if (positions.find_first_not_of("0123456789abcdef ") != std::string::npos) {
      options.Reject("splits", "must be hexadecimal");
      return;
    }
    for (const std::string_view hex : SplitText(positions, ' ')) {
      if (hex.empty()) continue;
      splits_.push_back({fmt::format("split {}", splits_.size()), absl::HexStringToBytes({hex.data(), hex.size()}), 1});
    }
  }

  [[nodiscard]] ChangeMode change_mode() const override { return ChangeMode::kInsertOnly; }
  [[nodiscard]] bool bounded() const override { return bounded_; }

  [[nodiscard]] StatusOr<std::vector<Split>> Enumerate(int /*parallelism*/, bool /*any_order*/) const override {
    return splits_;
  }

  [[nodiscard]] StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split,
                                                            const ReadRequest& request) const override {
    WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<const Library> library, Library::Find(library_));
    if (!IsPartOf(request.read_type, row_type_))
      return InvalidArgument("malformed job graph: the source lacks a column that is read");
    std::unique_ptr<abi::Reader> reader;
    WEIR_RETURN_IF_ERROR(RunUserCode([&] { reader = library->module().MakeReader(node_, split.position); }));
    return std::make_unique<UserReader>(std::move(reader), split, row_type_, request.read_type);
  }

 private:
  Type row_type_;
  std::string library_;
  uint32_t node_;
  bool bounded_;
  std::vector<Split> splits_;
};

std::unique_ptr<Source> MakeUserSource(const TableSpec& table, TableOptions& options) {
  return std::make_unique<UserSource>(table, options);
}

}  // namespace

Connector UserConnector() {
  using namespace declare;
  return {.name = "cpp",
          .make_source = MakeUserSource,
          .options =
              {
                  Text("library", "The id of the user's library.").Required(),
                  Integer("node", "The source's number in it.", 0, UINT32_MAX),
                  Switch("bounded", "Whether it ends."),
                  Text("splits", "Their first positions in hexadecimal, with spaces between them."),
              },
          .is_internal = true};
}

}  // namespace weir
