#include "connectors/filesystem/partitioning.h"

#include <algorithm>
#include <charconv>

#include "common/base/strings.h"
#include "common/data/scalar_text.h"
#include "common/format/batch_filler.h"
#include "common/format/stored_text.h"
#include "formats/text/text_value.h"

namespace weir {
namespace {

constexpr size_t kMaxDirectoryName = 255;

// The characters are those that Flink and Hive escape.
void EscapePathName(std::string_view name, std::string& out) {
  constexpr std::string_view kEscaped = "\"#%'*/:=?\\\x7F{}[]^";
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || kEscaped.find(c) != std::string_view::npos) {
      out += fmt::format("%{:02X}", byte);
    } else {
      out += c;
    }
  }
}

std::string UnescapePathName(std::string_view name) {
  std::string text;
  for (size_t i = 0; i < name.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = name.data() + i + 1;
    if (name[i] == '%' && i + 2 < name.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      text += static_cast<char>(byte);
      i += 2;
    } else {
      text += name[i];
    }
  }
  return text;
}

std::string PartitionText(const Column& column, size_t row) {
  std::string text;
  if (column.IsNull(row)) return text;
  if (column.type().id() == TypeId::kBoolean) {
    text = column.at<bool>(row) ? "true" : "false";
  } else if (column.type().is_timestamp()) {
    WriteStoredTime(column, row, 'T', text);
  } else {
    WriteValue(column, row, TimeZone(), text);
  }
  return text;
}

}  // namespace

Partitioning::Partitioning(const TableSpec& table, TableOptions& options)
    : default_name_(options.Text("partition.default-name").value()) {
  for (const std::string& name : table.partition_keys) {
    const std::optional<size_t> column = table.row_type.FindField(name);
    if (!column) {
      options.Fail(InvalidArgument("the partition key '{}' is not a physical column", name));
      continue;
    }
    const Type& type = table.row_type.child(*column);
    if (type.is_nested() || type.is_binary() || type.is_interval()) {
      options.Fail(Unsupported("the partition key '{}' is a {}, which cannot name a directory", name, type.ToString()));
    }
    keys_.push_back({name, type});
    key_columns_.push_back(*column);
    EscapePathName(name, prefixes_.emplace_back());
    prefixes_.back() += '=';
  }
  for (uint32_t column = 0; column < table.row_type.fields().size(); ++column) {
    if (std::ranges::count(key_columns_, column) == 0) stored_columns_.push_back(column);
  }
  if (stored_columns_.empty()) {
    options.Fail(
        InvalidArgument("the table needs a physical column that is not a partition key, for its files to hold"));
  }
  stored_type_ = SelectFields(table.row_type, stored_columns_);
}

Status Partitioning::DirectoryOf(const Batch& batch, size_t row, std::string& directory) const {
  directory.clear();
  for (size_t key = 0; key < keys_.size(); ++key) {
    if (key > 0) directory += '/';
    const size_t start = directory.size();
    const std::string text = PartitionText(batch.column(key_columns_[key]), row);
    directory += prefixes_[key];
    EscapePathName(batch.column(key_columns_[key]).IsNull(row) ? default_name_ : text, directory);
    if (directory.size() - start > kMaxDirectoryName) {
      return InvalidArgument("the value {} of the partition key '{}' is too long for a directory's name; shorten it",
                             Quoted(text), keys_[key].name);
    }
  }
  return OkStatus();
}

bool Partitioning::IsDirectoryFor(size_t key, std::string_view name) const { return name.starts_with(prefixes_[key]); }

std::vector<std::string> Partitioning::ValuesOf(std::string_view directory) const {
  std::vector<std::string> values;
  for (const std::string_view name : SplitText(directory, '/')) {
    values.push_back(UnescapePathName(name.substr(name.find('=') + 1)));
  }
  values.resize(keys_.size());
  return values;
}

StatusOr<ColumnPtr> Partitioning::ParseValue(size_t key, std::string_view text, const TimeZone& zone) const {
  BatchFiller filler(Type::Row({keys_[key]}));
  const size_t row = filler.AddRow();
  if (text != default_name_ && !TextValueReader(filler.root().child(0), {}, zone).Read(text, row)) {
    return InvalidArgument("partition key '{}': {}; rename the directory, or change the column's type", keys_[key].name,
                           DescribeBadValue(text, keys_[key].type));
  }
  return filler.Finish().columns.front();
}

}  // namespace weir
