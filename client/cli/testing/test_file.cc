#include "client/cli/testing/test_file.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/connector/source.h"
#include "common/expr/evaluator.h"
#include "common/format/change_metadata.h"

namespace weir {
namespace {

constexpr const char* kChangeName = "op";
constexpr const char* kRowName = "row";

std::string LettersOf(std::string_view name) {
  std::string letters = ToLower(name);
  std::erase_if(letters, [](char c) { return absl::ascii_ispunct(c) || absl::ascii_isspace(c); });
  return letters;
}

bool IsChangeLog(TableSpec file, const Type& row_type) {
  file.row_type = row_type;
  const StatusOr<std::unique_ptr<Source>> source = MakeSource(file);
  return source.ok() && (*source)->traits().change_mode != ChangeMode::kInsertOnly;
}

// What the reader's inference makes of the file, or nothing if it is in doubt.
std::optional<Type> ShapeOf(const TableSpec& file) { return InferRowType(file, Options()).value_or(std::nullopt); }

Type WithChange(const Type& row, bool wraps) {
  std::vector<Field> fields = {{kChangeName, Type::String()}};
  if (wraps) fields.push_back({kRowName, row});
  if (!wraps) fields.insert(fields.end(), row.fields().begin(), row.fields().end());
  return Type::Row(std::move(fields));
}

StatusOr<std::vector<Change>> ChangesOf(const Column& symbols) {
  constexpr std::array kAll = {Change::kInsert, Change::kUpdateBefore, Change::kUpdateAfter, Change::kDelete};
  std::vector<Change> changes;
  for (size_t row = 0; row < symbols.size(); ++row) {
    const std::string_view symbol = symbols.IsNull(row) ? "" : TrimSpace(symbols.at<std::string_view>(row));
    const auto* const change = symbol.empty() ? kAll.begin() : std::ranges::find(kAll, symbol, ChangeSymbol);
    if (change == kAll.end())
      return InvalidArgument("the '{}' of row {} is {}, and not +I, -U, +U or -D", kChangeName, row + 1,
                             Quoted(symbol));
    changes.push_back(*change);
  }
  return changes;
}

StatusOr<ColumnPtr> Converted(const ColumnPtr& column, const Type& type, const TimeZone& zone) {
  if (column->type() == type) return column;
  WEIR_ASSIGN_OR_RETURN(const ExprPtr cast, MakeCast(MakeColumnRef(0, column->type()), type.WithNullable(true)));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Evaluator> evaluator, Evaluator::Compile(nullptr, {&cast, 1}, {zone}));
  WEIR_ASSIGN_OR_RETURN(const Batch converted, evaluator->Evaluate({column->size(), {column}}));
  return converted.columns[0];
}

}  // namespace

StatusOr<std::optional<Type>> TestFile::InferRowType(const std::string& path, const TableSpec& table) {
  WEIR_ASSIGN_OR_RETURN(const TableSpec file, FileTableFor(path, table));
  return weir::InferRowType(file, Options());
}

StatusOr<TestFile> TestFile::Open(const std::string& path, TableUse table) {
  WEIR_ASSIGN_OR_RETURN(TableSpec spec, FileTableFor(path, table.table));
  TestFile file(std::move(spec), std::move(table));
  if (file.format() == "csv") {
    file.ExamineCsv();
  } else {
    WEIR_RETURN_IF_ERROR(file.ExamineRecords());
  }
  return file;
}

void TestFile::TakeInOrder(bool with_metadata) {
  names_.clear();
  for (const TableUse::Column& column : table_.columns)
    names_.push_back(column.metadata && !with_metadata ? "" : column.declared.name);
  other_names_.clear();
  changes_ = Changes::kNone;
  const bool is_one_column = table_.table.row_type.fields().size() == 1;
  if (FormatOf(table_.table) == "raw" && is_one_column && !with_metadata) UseFormat("raw", table_.table, file_);
}

size_t TestFile::MatchNames(const Type& shape) {
  names_.assign(table_.columns.size(), "");
  for (const Field& field : shape.fields()) other_names_.push_back(field.name);
  const auto match = [&](size_t column, const std::string& name, bool exactly) {
    const auto found = std::ranges::find_if(other_names_, [&](const std::string& other) {
      return exactly ? other == name : !LettersOf(name).empty() && LettersOf(other) == LettersOf(name);
    });
    if (Has(column) || found == other_names_.end()) return;
    names_[column] = *found;
    other_names_.erase(found);
  };
  for (const bool exactly : {true, format() != "csv"}) {
    for (size_t i = 0; i < names_.size(); ++i) match(i, table_.columns[i].declared.name, exactly);
    for (size_t i = 0; i < names_.size(); ++i) match(i, table_.columns[i].stored().name, exactly);
  }
  const size_t matched = shape.fields().size() - other_names_.size();
  const bool updates = table_.change_mode != ChangeMode::kInsertOnly && !table_.diffs;
  if (updates && changes_ == Changes::kNone && std::erase(other_names_, kChangeName) > 0) changes_ = Changes::kColumn;
  return matched;
}

void TestFile::ExamineCsv() {
  TableSpec probe = file_;
  probe.options["csv.header"] = "true";
  if (const std::optional<Type> header = ShapeOf(probe)) {
    // A row of data can hold one column's name by chance.
    const size_t matched = MatchNames(*header);
    if (matched > 1 || (matched == 1 && other_names_.empty())) {
      file_ = std::move(probe);
      return;
    }
  }
  probe.options["csv.header"] = "false";
  const size_t width = ShapeOf(probe).value_or(Type()).fields().size();
  TakeInOrder(/*with_metadata=*/width == table_.columns.size() && width > table_.table.row_type.fields().size());
}

Status TestFile::ExamineRecords() {
  std::optional<Type> shape = ShapeOf(file_);
  if (!shape) {
    TakeInOrder(/*with_metadata=*/false);
    return OkStatus();
  }
  const std::optional<size_t> row = shape->FindField(kRowName);
  if (shape->fields().size() == 2 && shape->FindField(kChangeName) && row && shape->child(*row).id() == TypeId::kRow &&
      !table_.table.row_type.FindField(kRowName)) {
    changes_ = Changes::kWrapper;
    shape = Type(shape->child(*row));
  }
  const size_t matched = MatchNames(*shape);
  if (other_names_.empty()) return OkStatus();

  TableSpec own = file_;
  UseFormat(FormatOf(table_.table), table_.table, own);
  const bool are_events = other_names_.size() >= matched && IsChangeLog(own, table_.table.row_type);
  if (changes_ != Changes::kWrapper && (are_events || own.Option("format") == "raw")) {
    if (are_events) file_ = std::move(own);
    TakeInOrder(/*with_metadata=*/false);
  }
  return std::ranges::all_of(names_, &std::string::empty) ? CheckNames() : OkStatus();
}

Status TestFile::CheckNames() const {
  if (other_names_.empty()) return OkStatus();
  std::vector<std::string> columns;
  columns.reserve(table_.columns.size());
  for (const TableUse::Column& column : table_.columns) columns.push_back(column.declared.name);
  const std::string guess = DidYouMean(other_names_[0], columns);
  return InvalidArgument("'{}' has the column {}, which table {} does not store; {}", file_.Option("path"),
                         Quoted(other_names_[0]), Quoted(table_.table.name),
                         guess.empty() ? "it stores " + JoinText(columns, ", ") : guess);
}

bool TestFile::hides_null_text() const { return format() == "csv" && !file_.options.contains("csv.null-literal"); }

std::optional<size_t> TestFile::IndexOf(const std::string& name, bool is_metadata) const {
  for (size_t i = 0; i < names_.size(); ++i) {
    const TableUse::Column& column = table_.columns[i];
    if (Has(i) && column.metadata.has_value() == is_metadata && column.stored().name == name) return i;
  }
  return std::nullopt;
}

TableSpec TestFile::TableToRead(BadRows bad_rows) const {
  TableSpec file = file_;
  std::vector<Field> fields;
  for (size_t i = 0; i < names_.size(); ++i) {
    if (!Has(i)) continue;
    const Field& declared = table_.columns[i].declared;
    fields.push_back({names_[i], declared.type});
    if (changes_ != Changes::kWrapper && std::ranges::count(table_.table.primary_key, declared.name) > 0)
      file.primary_key.push_back(names_[i]);
  }
  file.row_type = Type::Row(std::move(fields));
  if (changes_ != Changes::kNone) file.row_type = WithChange(file.row_type, changes_ == Changes::kWrapper);
  if (bad_rows == BadRows::kRefuse) file.options.erase(format() + ".ignore-parse-errors");
  // A reader only hands its dead letters over.
  if (bad_rows == BadRows::kSetAside) file.options[kDeadLetterPath] = "/dev/null";
  return file;
}

StatusOr<FileRows> TestFile::ReadColumns(const TableSpec& file, ReadRequest request) const {
  if (changes_ == Changes::kNone) return ReadAllRows(file, request);
  request.read_type = WithChange(request.read_type, changes_ == Changes::kWrapper);
  WEIR_ASSIGN_OR_RETURN(FileRows read, ReadAllRows(file, request));
  std::vector<ColumnPtr>& columns = read.rows.columns;
  StatusOr<std::vector<Change>> changes = ChangesOf(*columns[0]);
  if (!changes.ok()) return Annotate(changes.status(), file.Option("path"));
  read.rows.changes = *std::move(changes);
  columns.erase(columns.begin());
  if (changes_ == Changes::kColumn) return read;
  const ColumnPtr row = columns[0];
  columns.erase(columns.begin());
  for (size_t i = 0; i < row->child_count(); ++i) columns.insert(columns.begin() + i, row->shared_child(i));
  return read;
}

Status TestFile::CheckAbsent(const Field& field) const {
  const bool is_key = std::ranges::count(table_.table.primary_key, field.name) > 0;
  if (!is_key && (format() != "csv" || other_names_.empty())) return OkStatus();
  const std::optional<std::string> near = Nearest(field.name, other_names_);
  return InvalidArgument("'{}' lacks the column {}, {}; {}", file_.Option("path"), Quoted(field.name),
                         is_key ? "of the primary key" : "which the script reads",
                         near ? fmt::format("is that {}?", Quoted(*near)) : "add it");
}

StatusOr<FileRows> TestFile::Read(const ReadRequest& request, BadRows bad_rows) const {
  const TableSpec file = TableToRead(bad_rows);
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Source> source, MakeSource(file));
  std::vector<Field> wanted(request.read_type.fields().begin(), request.read_type.fields().end());
  const size_t physical = wanted.size();
  wanted.insert(wanted.end(), request.metadata.begin(), request.metadata.end());

  // Each is a column of the file, or else metadata of the file or its format, or else absent.
  std::vector<Field> columns;
  std::vector<Field> metadata;
  std::vector<std::pair<const std::vector<Field>*, size_t>> origins;
  const auto take = [&](std::vector<Field>& fields, const Field& field) {
    origins.emplace_back(&fields, std::ranges::find(fields, field) - fields.begin());
    if (origins.back().second == fields.size()) fields.push_back(field);
  };
  for (size_t i = 0; i < wanted.size(); ++i) {
    const std::string& name = wanted[i].name;
    const std::vector<Field>& offered = source->traits().metadata;
    const auto own = std::ranges::find(offered, name.starts_with("value.") ? name.substr(6) : name, &Field::name);
    if (const std::optional<size_t> index = IndexOf(name, i >= physical)) {
      take(columns, {names_[*index], i < physical ? wanted[i].type : table_.columns[*index].declared.type});
    } else if (i >= physical && own != offered.end()) {
      take(metadata, *own);
    } else {
      if (i < physical) WEIR_RETURN_IF_ERROR(CheckAbsent(wanted[i]));
      origins.emplace_back(nullptr, 0);
    }
  }

  StatusOr<FileRows> read =
      ReadColumns(file, {.read_type = Type::Row(columns), .metadata = metadata, .zone = request.zone});
  const bool has_options = bad_rows != BadRows::kRefuse && format() == FormatOf(table_.table);
  if (!read.ok()) return has_options ? read.status() : WithoutAdviceOnOptions(read.status());
  const Batch found = std::exchange(read->rows, {.size = read->rows.size, .changes = read->rows.changes});
  std::vector<std::string> absent;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const auto& [name, type] = wanted[i];
    if (const auto [fields, index] = origins[i]; fields != nullptr) {
      const ColumnPtr& column = found.columns[(fields == &metadata ? columns.size() : 0) + index];
      WEIR_ASSIGN_OR_RETURN(read->rows.columns.emplace_back(), Converted(column, type, request.zone));
      continue;
    }
    const bool is_mark = i >= physical && IsPlannerMetadata(name);
    read->rows.columns.push_back((is_mark && !type.nullable() ? Column::Make : Column::MakeNulls)(type, found.size));
    if (!is_mark && found.size > 0) absent.push_back(Quoted(name));
  }
  if (!absent.empty())
    read->notes.push_back(fmt::format("it lacks {}, so the script gets NULL", JoinText(absent, ", ")));
  return read;
}

}  // namespace weir
