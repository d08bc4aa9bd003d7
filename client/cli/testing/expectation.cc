#include "client/cli/testing/expectation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "client/cli/render/text_table.h"
#include "client/cli/testing/test_file.h"
#include "common/base/strings.h"

namespace weir {
namespace {

// Indexes into TableUse::columns, in the order of WrittenType.
std::vector<size_t> WrittenOrder(const TableUse& sink) {
  std::vector<size_t> order(sink.columns.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t index) { return std::pair(sink.columns[index].metadata.has_value(), index); });
  return order;
}

// Empty if `row_type` lacks a part of it, or if the sink only appends, whatever its key.
std::vector<uint32_t> KeyIn(const Type& row_type, const TableUse& sink) {
  std::vector<uint32_t> key;
  for (const std::string& name : sink.table.primary_key) {
    const std::optional<size_t> column = row_type.FindField(name);
    if (!column || sink.change_mode == ChangeMode::kInsertOnly) return {};
    key.push_back(*column);
  }
  return key;
}

// JSON's reader cuts a fraction off, as Flink's does, and so 2.5 would pass for 2.
Status CheckWholeNumbers(const std::string& path, TableUse sink) {
  std::vector<Field> integers;
  WEIR_ASSIGN_OR_RETURN(const TestFile declared, TestFile::Open(path, sink));
  for (size_t i = 0; i < sink.columns.size(); ++i) {
    Field& field = sink.columns[i].declared;
    if (!field.type.is_integer() || sink.columns[i].metadata || !declared.Has(i)) continue;
    field.type = Type::Double();
    integers.push_back(field);
  }
  WEIR_ASSIGN_OR_RETURN(const TestFile file, TestFile::Open(path, sink));
  // A format that cannot give integers so has no fractions in them.
  const Batch rows =
      file.Read({.read_type = Type::Row(integers)}, TestFile::BadRows::kRefuse).value_or(FileRows()).rows;
  for (size_t i = 0; i < rows.columns.size(); ++i) {
    for (size_t row = 0; row < rows.size; ++row) {
      const double value = rows.column(i).at<double>(row);
      if (rows.column(i).IsNull(row) || value == std::trunc(value)) continue;
      return InvalidArgument("'{}' has {} for {} in row {}, but that column holds whole numbers", path, value,
                             Quoted(integers[i].name), row + 1);
    }
  }
  return OkStatus();
}

}  // namespace

Type WrittenType(const TableUse& sink) {
  std::vector<Field> fields;
  for (const size_t index : WrittenOrder(sink))
    fields.push_back({sink.columns[index].declared.name, sink.columns[index].stored().type});
  return Type::Row(std::move(fields));
}

Batch FinalRows(const TableUse& sink, const Batch& changes) {
  return FoldChanges(changes, KeyIn(WrittenType(sink), sink));
}

StatusOr<Expectation> Expectation::Read(const std::string& path, const TableUse& sink, const TimeZone& zone) {
  WEIR_ASSIGN_OR_RETURN(const TestFile file, TestFile::Open(path, sink));
  WEIR_RETURN_IF_ERROR(file.CheckNames());
  Expectation expectation;
  std::vector<Field> physical;
  ReadRequest request = {.zone = zone};
  const std::vector<size_t> order = WrittenOrder(sink);
  for (uint32_t position = 0; position < order.size(); ++position) {
    const TableUse::Column& column = sink.columns[order[position]];
    if (file.Has(order[position])) {
      expectation.compared_.push_back(position);
      (column.metadata ? request.metadata : physical).push_back(column.stored());
    } else {
      expectation.not_compared_.push_back(column.declared.name);
    }
  }
  request.read_type = Type::Row(std::move(physical));
  WEIR_ASSIGN_OR_RETURN(const FileRows read, file.Read(request, TestFile::BadRows::kRefuse));
  WEIR_RETURN_IF_ERROR(CheckWholeNumbers(path, sink));

  const Type row_type = SelectFields(WrittenType(sink), expectation.compared_);
  expectation.path_ = path;
  expectation.how_ = {row_type, KeyIn(row_type, sink), file.hides_null_text(), zone};
  expectation.rows_ = FoldChanges(read.rows, expectation.how_.key);
  return expectation;
}

Expectation::Verdict Expectation::Check(const Batch& rows, const std::string& name) const {
  const Difference difference = CompareRows(rows_, rows.Select(compared_), how_);
  const bool holds = difference.summary.empty();
  const std::string count = fmt::format("{} {}", rows_.size, rows_.size == 1 ? "row" : "rows");
  std::string line = holds ? fmt::format("ok      {}: {}, as in {}", name, count, path_)
                           : fmt::format("FAILED  {}: {}, against {} in {}", name, difference.summary, count, path_);
  if (!not_compared_.empty() && rows_.size > 0) line += "; not compared: " + JoinText(not_compared_, ", ");
  return {holds, Printable(line) + "\n" + difference.rows};
}

}  // namespace weir
