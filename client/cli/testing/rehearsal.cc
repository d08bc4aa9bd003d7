#include "client/cli/testing/rehearsal.h"

#include <algorithm>

#include "client/cli/render/text_table.h"
#include "client/cli/testing/test_file.h"
#include "common/base/options/option_list.h"
#include "common/base/strings.h"
#include "common/data/type_proto.h"
#include "common/format/change_metadata.h"
#include "common/format/format.h"
#include "common/format/json_writer.h"
#include "common/storage/local_file_system.h"

namespace weir {
namespace {

bool AreSameTable(const TableUse& a, const TableUse& b) {
  return a.database == b.database && a.table.name == b.table.name;
}

const NamedFile* FileFor(const TableUse& table, const std::vector<NamedFile>& files) {
  const auto found = std::ranges::find_if(files, [&](const NamedFile& file) { return file.IsFor(table); });
  return found == files.end() ? nullptr : &*found;
}

StatusOr<ReadRequest> RequestOf(const v1::SourceSpec& spec, const TimeZone& zone) {
  ReadRequest request = {.zone = zone};
  WEIR_ASSIGN_OR_RETURN(request.read_type, TypeFromProto(spec.read_type()));
  for (const v1::Field& field : spec.metadata()) {
    WEIR_ASSIGN_OR_RETURN(Type type, TypeFromProto(field.type()));
    request.metadata.push_back({field.name(), std::move(type)});
  }
  return request;
}

// Where rows are kept by key, an update comes without its old row.
Batch WithoutOldRows(const Batch& changes) {
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < changes.size; ++row) {
    if (changes.change(row) != Change::kUpdateBefore) rows.push_back(row);
  }
  return changes.Take(rows);
}

// Of the script's options, a test keeps those that say what is computed. Nothing expires by the clock.
void MakeRepeatable(v1::JobGraph& graph) {
  const auto all = std::exchange(*graph.mutable_options(), {});
  auto& options = *graph.mutable_options();
  for (const auto& [key, value] : all) {
    if (key.starts_with("table.") || key == opt::kRuntimeMode.key || key == opt::kDrillCheckRetractions.key)
      options[key] = value;
  }
  options[std::string(opt::kRestartStrategy.key)] = "none";
  for (v1::Operator& op : *graph.mutable_operators()) op.clear_state_ttl_ms();
}

void SetRowsAsideIn(const std::string& directory, v1::JobGraph& graph) {
  for (v1::Operator& op : *graph.mutable_operators()) {
    if (!op.set_aside_path().empty()) op.set_set_aside_path(directory);
    if (!op.dead_letter_path().empty()) op.set_dead_letter_path(directory);
    if (!op.has_source() && !op.has_sink()) continue;
    v1::Table& table = op.has_sink() ? *op.mutable_sink()->mutable_table() : *op.mutable_source()->mutable_table();
    table.mutable_options()->erase(kLateRowsPath);
    if (table.options().contains(kDeadLetterPath)) (*table.mutable_options())[kDeadLetterPath] = directory;
  }
}

// The path of the job or of another table does not override the table's own way with bad rows.
bool SetsBadRowsAside(const v1::Operator& source, const TableSpec& original) {
  const auto ignores = [](const auto& option) {
    return option.first.ends_with(kIgnoreParseErrorsOption.key) && ParseSwitch(option.second).value_or(false);
  };
  return !source.set_aside_path().empty() &&
         (original.options.contains(kDeadLetterPath) || std::ranges::none_of(original.options, ignores));
}

void RestoreTable(const TableSpec& original, v1::Operator& source) {
  v1::Table& table = *source.mutable_source()->mutable_table();
  *table.mutable_options() = {original.options.begin(), original.options.end()};
  table.mutable_partition_keys()->Assign(original.partition_keys.begin(), original.partition_keys.end());
  if (SetsBadRowsAside(source, original)) (*table.mutable_options())[kDeadLetterPath] = source.set_aside_path();
}

}  // namespace

Status Rehearsal::Prepare(const LoadedScript& script) {
  for (const ScriptStep& step : script.steps) {
    if (HasJob(step) && !step.result_type) WEIR_RETURN_IF_ERROR(AddJob(step));
  }
  if (jobs_.empty()) return InvalidArgument("a test runs the script's INSERTs, and it has none");
  if (std::ssize(jobs_) < std::ranges::count_if(script.steps, HasJob))
    console_.Note("a test runs the script's INSERTs, and not its queries");

  std::vector<const TableUse*> sources;
  std::vector<const TableUse*> sinks;
  for (const Job& job : jobs_) {
    for (const End& source : job.sources) sources.push_back(source.table);
    for (const End& sink : job.sinks) sinks.push_back(sink.table);
  }
  WEIR_RETURN_IF_ERROR(tables_.CheckFiles(sources, sinks));
  for (size_t job = 0; job < jobs_.size(); ++job) {
    for (End& source : jobs_[job].sources) WEIR_RETURN_IF_ERROR(PrepareSource(job, source));
    for (End& sink : jobs_[job].sinks) WEIR_RETURN_IF_ERROR(PrepareSink(jobs_[job], sink));
  }
  return OkStatus();
}

Status Rehearsal::AddJob(const ScriptStep& step) {
  Job& job = jobs_.emplace_back(Job{*step.job});
  WEIR_ASSIGN_OR_RETURN(job.zone, TimeZone::Load(step.options.Text(opt::kLocalTimeZone)));
  MakeRepeatable(job.graph);
  for (int index = 0; index < job.graph.operators_size(); ++index) {
    const v1::Operator& op = job.graph.operators(index);
    if (op.has_sink()) job.sinks.push_back({index, &tables_.Original(op.sink().table())});
    if (!op.has_source()) continue;
    const TableUse& table = tables_.Original(op.source().table());
    job.sources.push_back({index, &table, FileFor(table, tables_.inputs())});
  }
  // They are read in the order of the flags, after those without one.
  std::ranges::sort(job.sources, {}, [&](const End& source) {
    return std::pair(source.file != nullptr ? source.file - tables_.inputs().data() : -1, source.op);
  });
  return OkStatus();
}

Status Rehearsal::PrepareSource(size_t job, End& source) {
  const TableSpec& table = source.table->table;
  if (source.file != nullptr) {
    StatusOr<Batch> rows = ReadInput(source.file->path, jobs_[job], source);
    WEIR_RETURN_IF_ERROR(Annotate(rows.status(), "--input " + source.file->table));
    source.rows = *std::move(rows);
    return OkStatus();
  }
  if (!WritersOf(*source.table, job).empty()) return OkStatus();
  if (!IsLocal(table) || !source.table->bounded) {
    return InvalidArgument("table {} {}, so a test does not read it: pass --input {}=FILE", Quoted(table.name),
                           IsLocal(table) ? "never ends" : "is on a server", table.name);
  }
  Note(fmt::format("table {} has no --input, and is read as the script declares it", Quoted(table.name)));
  return OkStatus();
}

Status Rehearsal::PrepareSink(const Job& job, End& sink) {
  const NamedFile* file = FileFor(*sink.table, tables_.expected());
  const auto is_this = [&](const End& source) { return AreSameTable(*source.table, *sink.table); };
  const auto reads_it = [&](const Job& other) { return std::ranges::any_of(other.sources, is_this); };
  if (file == nullptr && std::ranges::none_of(jobs_, reads_it)) return OkStatus();
  const TableUse& first = *WritersOf(*sink.table, jobs_.size()).front()->table;
  if (WrittenType(first) != WrittenType(*sink.table)) {
    return Unsupported("table {} changes its columns between two INSERTs, which a test does not support",
                       Quoted(first.table.name));
  }
  sink.stand_in = StandIn::Make({});
  if (file == nullptr || std::ranges::count(checks_, file, &Check::file) > 0) return OkStatus();
  StatusOr<Expectation> expectation = Expectation::Read(file->path, *sink.table, job.zone);
  WEIR_RETURN_IF_ERROR(Annotate(expectation.status(), "--expect " + file->table));
  checks_.push_back({file, sink.table, *std::move(expectation)});
  return OkStatus();
}

StatusOr<Batch> Rehearsal::ReadInput(const std::string& path, const Job& job, const End& source) {
  using enum TestFile::BadRows;
  const TableUse& table = *source.table;
  const v1::Operator& op = job.graph.operators(source.op);
  WEIR_ASSIGN_OR_RETURN(const ReadRequest request, RequestOf(op.source(), job.zone));
  WEIR_ASSIGN_OR_RETURN(const TestFile file, TestFile::Open(path, table));
  WEIR_ASSIGN_OR_RETURN(FileRows read,
                        file.Read(request, SetsBadRowsAside(op, table.table) ? kSetAside : kAsTheFormatSays));
  for (const std::string& note : read.notes)
    Note(fmt::format("the input of table {}: {}", Quoted(table.table.name), note));

  if (table.change_mode == ChangeMode::kInsertOnly || table.diffs) {
    if (std::ranges::any_of(read.rows.changes, IsRetraction))
      return InvalidArgument("'{}' has updates or deletes, and the table has only inserts", path);
    read.rows.changes.clear();
  }
  const bool is_by_key =
      table.change_mode == ChangeMode::kUpsert || std::ranges::count(request.metadata, kTruncatesKey, &Field::name) > 0;
  return is_by_key ? WithoutOldRows(read.rows) : read.rows;
}

std::vector<const Rehearsal::End*> Rehearsal::WritersOf(const TableUse& table, size_t job) const {
  std::vector<const End*> writers;
  for (const Job& earlier : std::span(jobs_).first(job)) {
    for (const End& sink : earlier.sinks) {
      if (AreSameTable(*sink.table, table)) writers.push_back(&sink);
    }
  }
  return writers;
}

Batch Rehearsal::RowsOf(const std::vector<const End*>& writers) {
  BatchBuilder changes(WrittenType(*writers[0]->table));
  for (const End* writer : writers) {
    for (const Batch& batch : writer->stand_in->written()) changes.AppendBatch(batch);
  }
  return FinalRows(*writers[0]->table, changes.Finish());
}

// What earlier jobs have written goes by way of a file, as the source may read other columns, or parts of them.
StatusOr<Batch> Rehearsal::RowsFor(size_t job, const End& source, const std::string& directory) {
  const std::vector<const End*> writers = WritersOf(*source.table, job);
  if (writers.empty()) return source.rows;
  const Batch written = RowsOf(writers);
  JsonWriter writer(WrittenType(*writers[0]->table), {.format = "json", .cast_zone = jobs_[job].zone});
  std::string lines;
  for (size_t row = 0; row < written.size; ++row) {
    writer.WriteRow(written, row, lines);
    lines += '\n';
  }
  WEIR_RETURN_IF_ERROR(writer.status());
  const std::string path = directory + "/written.json";
  WEIR_RETURN_IF_ERROR(LocalFiles().WriteAtomically(path, lines));
  WEIR_ASSIGN_OR_RETURN(Batch later, ReadInput(path, jobs_[job], source));
  if (source.file == nullptr) return later;
  std::vector<Field> fields;
  fields.reserve(later.columns.size());
  for (const ColumnPtr& column : later.columns) fields.push_back({"", column->type()});
  BatchBuilder all(Type::Row(std::move(fields)));
  all.AppendBatch(source.rows);
  all.AppendBatch(later);
  return all.Finish();
}

StatusOr<v1::JobGraph> Rehearsal::Stage(size_t job, const std::string& directory, const std::string& letters) {
  v1::JobGraph graph = jobs_[job].graph;
  std::shared_ptr<StandIn> previous;
  bool takes_turns = false;
  for (End& source : jobs_[job].sources) {
    v1::SourceSpec& spec = *graph.mutable_operators(source.op)->mutable_source();
    if (source.file == nullptr && WritersOf(*source.table, job).empty()) {
      RestoreTable(source.table->table, *graph.mutable_operators(source.op));
      continue;
    }
    WEIR_ASSIGN_OR_RETURN(Batch rows, RowsFor(job, source, directory));
    // A join waits by itself for a table that it looks up.
    const bool is_stream = spec.lookup() == v1::SourceSpec::NONE;
    takes_turns |= is_stream && previous;
    source.stand_in = StandIn::Make({.rows = std::move(rows),
                                     .change_mode = source.table->change_mode,
                                     .versioning = source.table->diffs ? Versioning::kDiff : Versioning::kNone,
                                     .after = is_stream ? previous : nullptr});
    if (is_stream) previous = source.stand_in;
    (*spec.mutable_table()->mutable_options())[kStandInId] = source.stand_in->id();
  }
  for (const End& sink : jobs_[job].sinks) {
    auto& options = *graph.mutable_operators(sink.op)->mutable_sink()->mutable_table()->mutable_options();
    options.erase(kStandInId);
    if (sink.stand_in) options[kStandInId] = sink.stand_in->id();
  }
  (*graph.mutable_options())[std::string(opt::kCheckpointInterval.key)] = takes_turns ? "20 ms" : "0";
  SetRowsAsideIn(letters, graph);
  return graph;
}

Expectation::Verdict Rehearsal::Judge() const {
  Expectation::Verdict all = {.holds = true};
  for (const Check& check : checks_) {
    const auto [holds, text] =
        check.expectation.Check(RowsOf(WritersOf(*check.table, jobs_.size())), check.file->table);
    all.holds &= holds;
    all.text += text;
  }
  std::set<std::string> unchecked;
  for (const Job& job : jobs_) {
    for (const End& sink : job.sinks) {
      if (FileFor(*sink.table, tables_.expected()) == nullptr) unchecked.insert(sink.table->table.name);
    }
  }
  for (const std::string& name : unchecked)
    all.text += fmt::format("skipped {}: it has no --expect\n", Printable(name));
  return all;
}

void Rehearsal::Note(const std::string& note) {
  if (notes_.insert(note).second) console_.Note(note);
}

}  // namespace weir
