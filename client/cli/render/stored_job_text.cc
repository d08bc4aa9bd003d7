#include "client/cli/render/stored_job_text.h"

#include <nlohmann/json.hpp>
#include <set>

#include "client/cli/render/status_text.h"
#include "client/cli/render/text_table.h"
#include "common/base/json.h"
#include "common/base/quantities.h"
#include "common/base/strings.h"

namespace weir {
namespace {

struct Totals {
  void Add(const StoredOperator& op) {
    for (const v1::SubtaskState* subtask : op.subtasks) {
      splits += subtask->splits_size() + (subtask->enumerator().empty() ? 0 : 1);
      items += subtask->items_size();
      for (const v1::StateFile& file : subtask->files()) {
        if (files.insert(file.stored_name()).second) bytes += file.size();
      }
    }
  }

  uint64_t splits = 0;
  uint64_t items = 0;
  // By name, as subtasks share some after a rescale.
  std::set<std::string_view> files;
  uint64_t bytes = 0;
};

Totals TotalsOf(std::span<const StoredOperator> operators) {
  Totals totals;
  for (const StoredOperator& op : operators) totals.Add(op);
  return totals;
}

std::string ColumnsText(const Type& row) {
  std::vector<std::string> columns;
  for (const Field& field : row.fields())
    columns.push_back(field.name + " " + field.type.WithNullable(true).ToString());
  return Printable(JoinText(columns, ", "));
}

Json ColumnsJson(const Type& row) {
  return JsonArrayOf(row.fields(), [](const Field& field) {
    return Json{{"name", field.name}, {"type", field.type.WithNullable(true).ToString()}};
  });
}

Json TableJson(const TableSummary& table) {
  return {{"name", table.name},
          {"kind", table.kind},
          {"key", ColumnsJson(table.key_type)},
          {"columns", ColumnsJson(table.row_type)},
          {"keys", table.keys},
          {"rows", table.rows},
          {"bytes", table.bytes}};
}

std::string OperatorText(const StoredOperator& op, const std::vector<TableSummary>& tables) {
  const Totals totals = TotalsOf({&op, 1});
  std::string text =
      fmt::format("\n{}\n  uid {}, {} subtask(s)", Printable(op.name), Printable(op.uid), op.subtasks.size());
  if (totals.splits > 0) text += fmt::format(", {} split(s) to read", totals.splits);
  if (totals.items > 0) text += fmt::format(", {} item(s) without a key", totals.items);
  if (!totals.files.empty()) text += fmt::format(", {} in {} file(s)", SizeText(totals.bytes), totals.files.size());
  text += '\n';
  for (const TableSummary& table : tables) {
    text += fmt::format("  {} ({}): {} key(s), {} row(s), {}\n    {}\n", Printable(table.name), table.kind, table.keys,
                        table.rows, SizeText(table.bytes), ColumnsText(table.row_type));
  }
  return text;
}

}  // namespace

std::string StoredJobAsText(const StoredJob& job, const TablesOfOperators& tables) {
  const v1::Savepoint& contents = job.contents();
  const v1::CheckpointMetadata& checkpoint = contents.checkpoint();
  std::string text = fmt::format("{} of job {}, taken {}\n",
                                 job.is_savepoint() ? "Savepoint" : fmt::format("Checkpoint {}", checkpoint.id()),
                                 Printable(checkpoint.job_id()), LocalTimeText(checkpoint.completed_at_ms()));
  if (job.is_savepoint()) {
    text +=
        fmt::format("Written by Weir {} at parallelism {}, with {} key groups{}\n", Printable(contents.weir_version()),
                    contents.parallelism(), contents.key_groups(), contents.drained() ? ", after a drain" : "");
  }
  for (size_t i = 0; i < tables.size(); ++i) text += OperatorText(job.operators()[i], tables[i]);
  const Totals totals = TotalsOf(job.operators());
  return text + fmt::format("\nThe checksums of the metadata and {} file(s), {}, are right.\n", totals.files.size(),
                            SizeText(totals.bytes));
}

std::string StoredJobAsJson(const StoredJob& job, const TablesOfOperators& tables) {
  const v1::Savepoint& contents = job.contents();
  const auto describe = [&](const StoredOperator& op) {
    const Totals totals = TotalsOf({&op, 1});
    return Json{{"uid", op.uid},
                {"name", op.name},
                {"subtasks", op.subtasks.size()},
                {"splits", totals.splits},
                {"items", totals.items},
                {"files", totals.files.size()},
                {"bytes", totals.bytes},
                {"tables", JsonArrayOf(tables[&op - job.operators().data()], TableJson)}};
  };
  const Totals totals = TotalsOf(job.operators());
  const Json json = {{"kind", job.is_savepoint() ? "savepoint" : "checkpoint"},
                     {"job_id", contents.checkpoint().job_id()},
                     {"checkpoint", contents.checkpoint().id()},
                     {"taken_at_ms", contents.checkpoint().completed_at_ms()},
                     {"weir_version", TextOrNull(contents.weir_version())},
                     {"parallelism", NullUnless(job.is_savepoint(), contents.parallelism())},
                     {"key_groups", NullUnless(job.is_savepoint(), contents.key_groups())},
                     {"drained", NullUnless(job.is_savepoint(), contents.drained())},
                     {"verified_files", totals.files.size()},
                     {"bytes", totals.bytes},
                     {"operators", JsonArrayOf(job.operators(), describe)}};
  return DumpJson(json) + "\n";
}

}  // namespace weir
