#include "client/cli/testing/test_tables.h"

#include <algorithm>

#include "client/cli/testing/test_file.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/connector/stand_in.h"
#include "common/storage/local_file_system.h"

namespace weir {
namespace {

StatusOr<std::vector<NamedFile>> ParseFiles(std::string_view flag, const std::vector<std::string>& values) {
  std::vector<NamedFile> files;
  for (const std::string& value : values) {
    const size_t sign = value.find('=');
    if (sign == 0 || sign >= value.size() - 1 || value.empty())
      return InvalidArgument("{} takes TABLE=FILE, not {}", flag, Quoted(value));
    files.push_back({value.substr(0, sign), value.substr(sign + 1)});
  }
  return files;
}

const Connector* ConnectorOfSpec(const TableSpec& table) {
  v1::Table proto;
  TableToProto(table, &proto);
  return ConnectorOf(proto);
}

Status CheckUse(std::string_view flag, const NamedFile& file, const std::vector<NamedFile>& all,
                const std::vector<const TableUse*>& tables, std::string_view verb) {
  std::vector<std::string> names;
  const TableUse* found = nullptr;
  for (const TableUse* use : tables) {
    if (std::ranges::count(names, use->table.name) == 0) names.push_back(use->table.name);
    if (!file.IsFor(*use)) continue;
    if (std::ranges::count_if(all, [&](const NamedFile& other) { return other.IsFor(*use); }) > 1)
      return InvalidArgument("{} is given twice for table {}; a directory can hold several files", flag,
                             Quoted(file.table));
    if (found != nullptr && found->database != use->database) {
      return InvalidArgument("{}: the script {} {} in two databases; name one, as in {}.{}", flag, verb,
                             Quoted(file.table), use->database, file.table);
    }
    found = use;
  }
  if (found != nullptr) return OkStatus();
  std::string hint = DidYouMean(file.table, names);
  if (hint.empty()) hint = fmt::format("it {} {}", verb, names.empty() ? "none" : JoinText(names, ", "));
  return InvalidArgument("{}: the script {} no table {}; {}", flag, verb, Quoted(file.table), hint);
}

}  // namespace

bool NamedFile::IsFor(const std::string& database, const std::string& name) const {
  const std::string qualified = database + "." + name;
  return table == name || table == qualified || table == "default_catalog." + qualified;
}

bool IsLocal(const TableSpec& table) {
  const Connector* connector = ConnectorOfSpec(table);
  return connector != nullptr && std::ranges::all_of(connector->options, [&](const DeclaredOption& option) {
           const bool locates =
               option.kind == DeclaredOption::Kind::kPath && option.voids_positions != VoidsPositions::kNever;
           return option.secrecy == Secrecy::kPlain && (!locates || LocalPath(table.Option(std::string(option.key))));
         });
}

StatusOr<TestTables> TestTables::Parse(const std::vector<std::string>& inputs,
                                       const std::vector<std::string>& expected) {
  TestTables tables;
  WEIR_ASSIGN_OR_RETURN(tables.inputs_, ParseFiles("--input", inputs));
  WEIR_ASSIGN_OR_RETURN(tables.expected_, ParseFiles("--expect", expected));
  return tables;
}

TableSpec TestTables::SubstituteFor(TableUse use, const Type& row_type) {
  TableSpec stand_in = {.name = use.table.name,
                        .row_type = row_type,
                        .primary_key = use.table.primary_key,
                        .options = {{"connector", kStandInConnector}, {kStandInId, std::to_string(uses_.size())}}};
  // It decides whether a bad row fails the job. The directory is replaced before the job runs.
  if (use.table.options.contains(kDeadLetterPath)) stand_in.options[kDeadLetterPath] = "/dev/null";
  uses_.push_back(std::move(use));
  return stand_in;
}

StatusOr<std::optional<Type>> TestTables::InferRowType(const std::string& database, const TableSpec& table,
                                                       const Options& session) {
  const Connector* connector = ConnectorOfSpec(table);
  if (connector == nullptr || connector->infer_row_type == nullptr) return std::nullopt;
  for (const std::vector<NamedFile>* files : {&inputs_, &expected_}) {
    const auto file =
        std::ranges::find_if(*files, [&](const NamedFile& one) { return one.IsFor(database, table.name); });
    if (file == files->end()) continue;
    sampled_.push_back(file->table);
    return TestFile::InferRowType(file->path, table);
  }
  if (IsLocal(table)) return weir::InferRowType(table, session);
  return InvalidArgument("a test asks no server; pass --input {}=FILE", table.name);
}

const TableUse& TestTables::Original(const v1::Table& stand_in) const {
  return uses_.at(ToInteger(stand_in.options().at(kStandInId)).value());
}

Status TestTables::CheckFiles(const std::vector<const TableUse*>& sources,
                              const std::vector<const TableUse*>& sinks) const {
  for (const NamedFile& file : inputs_) {
    const bool is_read = std::ranges::any_of(sources, [&](const TableUse* use) { return file.IsFor(*use); });
    if (is_read || std::ranges::count(sampled_, file.table) == 0)
      WEIR_RETURN_IF_ERROR(CheckUse("--input", file, inputs_, sources, "reads"));
  }
  for (const NamedFile& file : expected_) WEIR_RETURN_IF_ERROR(CheckUse("--expect", file, expected_, sinks, "writes"));
  return OkStatus();
}

}  // namespace weir
