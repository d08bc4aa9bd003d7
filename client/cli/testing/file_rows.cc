#include "client/cli/testing/file_rows.h"

#include <absl/functional/function_ref.h>

#include <filesystem>

#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/connector/source.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

StatusOr<std::vector<Split>> SplitsOf(const Source& source) {
  WEIR_ASSIGN_OR_RETURN(Enumeration first, source.MakeEnumerator({})->Begin());
  WEIR_ASSIGN_OR_RETURN(Handout handout, source.MakeEnumerator({})->Resume(std::move(first)));
  return std::move(handout.splits);
}

// Goes on while `take` gives true.
Status Scan(const Source& source, const ReadRequest& request, size_t max_rows,
            absl::FunctionRef<bool(const ReadResult&)> take) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<Split> splits, SplitsOf(source));
  const std::unique_ptr<Reader> reader = source.MakeReader(request);
  for (const Split& split : splits) {
    WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<SplitReader> rows, reader->Open(split));
    for (bool ended = false; !ended;) {
      WEIR_ASSIGN_OR_RETURN(const ReadResult result, rows->Read(max_rows));
      if (!take(result)) return OkStatus();
      ended = result.ended;
    }
  }
  return OkStatus();
}

// The first that is not blank. Empty if the file is no text.
StatusOr<std::string> FirstLine(TableSpec file) {
  file.row_type = Type::Row({{"line", Type::String()}});
  file.options["format"] = "raw";
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Source> source, MakeSource(file));
  WEIR_RETURN_IF_ERROR(SplitsOf(*source).status());
  std::string line;
  Scan(*source, {.read_type = file.row_type}, 1, [&](const ReadResult& result) {
    if (result.batch.size > 0 && !result.batch.column(0).IsNull(0))
      line = TrimSpace(result.batch.column(0).at<std::string_view>(0));
    return line.empty();
  }).IgnoreError();
  return line;
}

std::string GuessFormat(std::filesystem::path path, std::string_view first_line, const TableSpec& table) {
  if (path.extension() == ".gz" || path.extension() == ".zst") path = path.stem();
  const std::string extension = ToLower(path.extension().native());
  if (extension == ".csv" || extension == ".tsv") return "csv";
  if (extension == ".avro" || (first_line.empty() && FormatOf(table) == "avro" && extension.empty())) return "avro";
  const bool is_json = extension.find("json") != std::string::npos || first_line.find_first_of("{[") == 0;
  return is_json || (first_line.empty() && FormatOf(table) != "csv") ? "json" : "csv";
}

}  // namespace

std::string FormatOf(const TableSpec& table) {
  return table.Option(table.options.contains("value.format") ? "value.format" : "format");
}

void UseFormat(const std::string& format, const TableSpec& table, TableSpec& file) {
  file.options = {{"connector", "filesystem"}, {"path", file.Option("path")}, {"format", format}};
  const std::string_view part = table.options.contains("value.format") ? "value." : "";
  for (const auto& [key, value] : table.options) {
    if (key.starts_with(fmt::format("{}{}.", part, format))) file.options[key.substr(part.size())] = value;
  }
}

StatusOr<TableSpec> FileTableFor(const std::string& path, const TableSpec& table) {
  TableSpec file = {.name = table.name, .row_type = Type::Row({}), .options = {{"path", AbsolutePath(path)}}};
  UseFormat("", {}, file);
  WEIR_ASSIGN_OR_RETURN(const std::string line, FirstLine(file));
  UseFormat(GuessFormat(path, line, table), table, file);
  // The reader finds the usual ones by itself.
  const std::string delimiter = file.Option("csv.field-delimiter");
  if ((delimiter.size() == 1 && line.find(delimiter) == std::string::npos) ||
      (delimiter == "\\t" && line.find('\t') == std::string::npos))
    file.options.erase("csv.field-delimiter");
  return file;
}

StatusOr<FileRows> ReadAllRows(const TableSpec& file, const ReadRequest& request) {
  constexpr size_t kRowsAtOnce = 4096;
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Source> source, MakeSource(file));
  std::vector<Field> fields(request.read_type.fields().begin(), request.read_type.fields().end());
  fields.insert(fields.end(), request.metadata.begin(), request.metadata.end());
  BatchBuilder rows(Type::Row(std::move(fields)));
  uint64_t bad_rows = 0;
  std::string example;
  WEIR_RETURN_IF_ERROR(Scan(*source, request, kRowsAtOnce, [&](const ReadResult& result) {
    if (result.batch.size > 0) rows.AppendBatch(result.batch);
    bad_rows += result.bad_rows;
    if (example.empty() && !result.dead_letters.empty())
      example = fmt::format(", first on line {}: {}", result.dead_letters[0].line, result.dead_letters[0].reason);
    return true;
  }));
  FileRows read = {rows.Finish()};
  if (bad_rows > 0)
    read.notes.push_back(fmt::format("{} of its rows or fields are bad, and passed over{}", bad_rows, example));
  return read;
}

Status WithoutAdviceOnOptions(const Status& error) {
  const std::string_view message = Message(error);
  const size_t hint = message.rfind("\nhint: ");
  if (hint == std::string_view::npos || message.find("set '", hint) == std::string_view::npos) return error;
  return InvalidArgument(
      "{}\nhint: name the columns as the table does, and write values such as 1234.5 and 2026-12-31 23:59:00. In CSV, "
      "an empty field is NULL",
      message.substr(0, hint));
}

}  // namespace weir
