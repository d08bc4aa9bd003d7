// The connector "cpp": a source that a user's library reads. The SDK writes its options.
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

class UserSplit final : public SplitReader {
 public:
  UserSplit(std::unique_ptr<abi::Reader> reader, Split split, Type row_type, Type read_type)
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

// The code of a source in a user's library.
struct UserTable {
  Type row_type;
  std::string library;
  uint32_t node = 0;
};

class UserReader final : public Reader {
 public:
  UserReader(UserTable table, Type read_type) : table_(std::move(table)), read_type_(std::move(read_type)) {}

  StatusOr<std::unique_ptr<SplitReader>> Open(const Split& split) override {
    WEIR_ASSIGN_OR_RETURN(const std::shared_ptr<const Library> library, Library::Find(table_.library));
    if (!IsPartOf(read_type_, table_.row_type))
      return InvalidArgument("malformed job graph: the source lacks a column that is read");
    std::unique_ptr<abi::Reader> reader;
    WEIR_RETURN_IF_ERROR(RunUserCode([&] { reader = library->module().MakeReader(table_.node, split.position); }));
    return std::make_unique<UserSplit>(std::move(reader), split, table_.row_type, read_type_);
  }

 private:
  const UserTable table_;
  const Type read_type_;
};

// The client has listed the splits, so the coordinator runs none of the user's code. Their positions are the user's own
// bytes.
class UserEnumerator final : public Enumerator {
 public:
  explicit UserEnumerator(std::vector<Split> splits) : splits_(std::move(splits)) {}

  StatusOr<Enumeration> Begin() override { return Enumeration{.splits = splits_}; }

 private:
  const std::vector<Split> splits_;
};

class UserSource final : public Source {
 public:
  UserSource(UserTable table, bool bounded, std::vector<Split> splits)
      : Source({.bounded = bounded}), table_(std::move(table)), splits_(std::move(splits)) {}

  [[nodiscard]] std::unique_ptr<Enumerator> MakeEnumerator(const EnumerationRequest& /*request*/) const override {
    return std::make_unique<UserEnumerator>(splits_);
  }
  [[nodiscard]] std::unique_ptr<Reader> MakeReader(const ReadRequest& request) const override {
    return std::make_unique<UserReader>(table_, request.read_type);
  }

 private:
  const UserTable table_;
  const std::vector<Split> splits_;
};

std::unique_ptr<Source> MakeUserSource(const TableSpec& table, TableOptions& options) {
  UserTable code = {table.row_type, options.Required("library"),
                    static_cast<uint32_t>(options.Integer("node").value_or(0))};
  const bool bounded = options.Switch("bounded");
  const std::string positions = options.Text("splits").value_or("");
  std::vector<Split> splits;
  for (const std::string_view hex : SplitText(positions, ' ')) {
    if (hex.empty()) continue;
    const std::optional<std::string> position = HexToBytes(hex);
    if (!position) options.Reject("splits", "must be hexadecimal");
    splits.push_back({fmt::format("split {}", splits.size()), position.value_or("")});
  }
  return std::make_unique<UserSource>(std::move(code), bounded, std::move(splits));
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
