// `weir inspect`: what a savepoint or a checkpoint holds.
#include <algorithm>

#include "client/cli/commands/commands.h"
#include "client/cli/interrupts.h"
#include "client/cli/render/stored_job_text.h"
#include "common/base/options/options.h"
#include "common/base/strings.h"
#include "common/storage/file_system.h"

namespace weir {
namespace {

// Sources keep these outside their tables.
constexpr char kSplitsTable[] = "splits";

// By its uid, or else by its name or a part of that, if only one fits.
StatusOr<const StoredOperator*> ChooseOperator(const StoredJob& job, const std::string& wanted) {
  std::vector<const StoredOperator*> named;
  std::vector<const StoredOperator*> partly;
  for (const StoredOperator& op : job.operators()) {
    if (op.uid == wanted) return &op;
    if (op.name == wanted) named.push_back(&op);
    if (ToLower(op.name + " " + op.uid).find(ToLower(wanted)) != std::string::npos) partly.push_back(&op);
  }
  const std::vector<const StoredOperator*>& found = named.empty() ? partly : named;
  if (found.size() == 1) return found[0];
  if (found.empty())
    return InvalidArgument("no operator with state is called {}; leave out --operator to list them", Quoted(wanted));
  std::vector<std::string> uids;
  uids.reserve(found.size());
  for (const StoredOperator* op : found) uids.push_back(Printable(op->uid));
  return InvalidArgument("{} fits several operators; choose one of {}", Quoted(wanted), JoinText(uids, ", "));
}

Type SplitRowType() {
  return Type::Row({{"split", Type::String()}, {"subtask", Type::Int()}, {"watermark_ms", Type::BigInt()}});
}

Batch SplitRows(const StoredOperator& op) {
  BatchBuilder rows(SplitRowType());
  const auto add = [&](const v1::Split& split, int64_t subtask) {
    rows.column(0).AppendCopy(split.id());
    rows.column(1).Append(subtask);
    split.has_watermark() ? rows.column(2).Append(int64_t{split.watermark()}) : rows.column(2).AppendNull();
    rows.EndRow();
  };
  v1::Split not_handed_out;
  not_handed_out.set_id("the enumerator's list");
  for (const v1::SubtaskState* subtask : op.subtasks) {
    if (!subtask->enumerator().empty()) add(not_handed_out, subtask->subtask());
  }
  for (const v1::SubtaskState* subtask : op.subtasks) {
    for (const v1::Split& split : subtask->splits()) add(split, subtask->subtask());
  }
  return rows.Finish();
}

// Without a name, the first one that is not of timers.
StatusOr<TableSummary> ChooseTable(const StoredJob& job, const StoredOperator& op, const std::string& wanted,
                                   Console& console) {
  WEIR_ASSIGN_OR_RETURN(std::vector<TableSummary> tables, job.Describe(op));
  const auto first = std::ranges::find_if(tables, [](const TableSummary& table) { return table.kind != "timers"; });
  std::ranges::rotate(tables, first);
  const bool is_source = op.spec != nullptr && op.spec->has_source();
  if (is_source || SplitRows(op).size > 0)
    tables.insert(tables.begin(), {.name = kSplitsTable, .row_type = SplitRowType()});
  if (tables.empty()) return InvalidArgument("{} keeps no rows", Printable(op.name));
  std::vector<std::string> names;
  for (const TableSummary& table : tables) {
    if (table.name == wanted) return table;
    names.push_back(Quoted(table.name));
  }
  const std::string list = JoinText(names, ", ");
  if (!wanted.empty()) return InvalidArgument("{} has no table {}, but {}", Printable(op.name), Quoted(wanted), list);
  if (tables.size() > 1)
    console.Note(fmt::format("these are the rows of {}; --table chooses among {}", names[0], list));
  return tables[0];
}

Status PrintRows(const StoredJob& job, const StoredOperator& op, const TableSummary& table, OutputFormat format,
                 Console& console) {
  const ResultShape shape = {.row_type = table.row_type};
  const std::unique_ptr<ResultPrinter> printer =
      format == OutputFormat::kTable ? MakeStreamingTable(shape, console) : MakeResultPrinter(format, shape, console);
  const auto print = [&](const Batch& rows) { return rows.size == 0 ? OkStatus() : printer->Print(rows); };
  Status status = table.kind.empty() ? print(SplitRows(op)) : job.Dump(op, table.name, print);
  if (status.ok()) status = printer->Finish(/*complete=*/true);
  return status == OutputClosed() ? OkStatus() : status;
}

ExitStatus DumpOperator(const StoredJob& job, const Arguments& arguments, Console& console) {
  const StatusOr<const StoredOperator*> op = ChooseOperator(job, arguments.operator_name);
  const StatusOr<TableSummary> table = op.ok() ? ChooseTable(job, **op, arguments.table_name, console) : op.status();
  if (!table.ok()) return Conclude(table.status(), console, ExitStatus::kRefused);
  return Conclude(PrintRows(job, **op, *table, arguments.format, console), console);
}

Status PrintSummary(const StoredJob& job, OutputFormat format, Console& console) {
  TablesOfOperators tables;
  for (const StoredOperator& op : job.operators()) {
    WEIR_ASSIGN_OR_RETURN(tables.emplace_back(), job.Measure(op));
  }
  return console.Write(format == OutputFormat::kJson ? StoredJobAsJson(job, tables) : StoredJobAsText(job, tables));
}

}  // namespace

ExitStatus InspectCommand(const Arguments& arguments, Console& console) {
  if (arguments.format == OutputFormat::kCsv && arguments.operator_name.empty())
    return Conclude(InvalidArgument("--format csv is for the rows of an --operator"), console, ExitStatus::kRefused);
  std::vector<std::string> notices;
  const StatusOr<Options> options = LoadOptions("", arguments.assignments, notices);
  if (!options.ok()) return Conclude(options.status(), console, ExitStatus::kRefused);
  for (const std::string& notice : notices) console.Note(notice);
  FileSystem::Configure(*options);

  const Interrupts interrupts(console);
  const StatusOr<std::unique_ptr<StoredJob>> job = StoredJob::Open(arguments.stored_path);
  if (!job.ok()) return Conclude(job.status(), console);
  // Nothing is written but copies, so there is nothing to finish.
  const std::stop_callback leave(interrupts.token(), [cleanup = (*job)->Cleanup()] {
    cleanup();
    std::_Exit(static_cast<int>(ExitStatus::kFailed));
  });
  if (!arguments.operator_name.empty()) return DumpOperator(**job, arguments, console);
  return Conclude(PrintSummary(**job, arguments.format, console), console);
}

}  // namespace weir
