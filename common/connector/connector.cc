#include "common/connector/connector.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"
#include "common/connector/output_items.h"
#include "common/connector/sink.h"
#include "common/connector/source.h"
#include "common/data/type_proto.h"
#include "common/format/format.h"
#include "common/format/table_options.h"
#include "weir/v1/operators.pb.h"

namespace weir {
namespace {

constexpr auto kOtherFlinkConnectors = std::to_array<std::string_view>(
    {"kinesis", "firehose", "dynamodb", "mongodb", "hive", "hbase-2.2", "opensearch", "elasticsearch-7"});

StatusOr<const Connector*> FindConnector(const TableSpec& table) {
  std::vector<std::string> names;
  const auto option = table.options.find("connector");
  for (const Connector& entry : RegisteredConnectors()) {
    if (option != table.options.end() && option->second == entry.name) return &entry;
    if (!entry.is_internal) names.emplace_back(entry.name);
  }
  const std::string offer = "the connectors are " + JoinText(names, ", ");
  if (option == table.options.end()) return InvalidArgument("the option 'connector' is required; {}", offer);
  if (std::ranges::count(kOtherFlinkConnectors, option->second) > 0) {
    return Unsupported("the connector '{}' is not supported; {}", option->second, offer);
  }
  const std::string hint = DidYouMean(option->second, names);
  return InvalidArgument("unknown connector {}; {}", Quoted(option->second), hint.empty() ? offer : hint);
}

TableOptions OptionsOf(const TableSpec& table, const Connector& connector, std::vector<std::string>* warnings) {
  TableOptions options(table.options, warnings);
  options.Declare(OptionsOfAnyTable());
  options.Declare(connector.options);
  for (const char* key : {kDeadLetterPath, kLateRowsPath}) {
    if (options.Text(key) == "") options.Reject(key, "must name a directory");
  }
  return options;
}

}  // namespace

// The planner and the source's task act on them.
std::span<const DeclaredOption> OptionsOfAnyTable() {
  using namespace declare;
  static constexpr std::array kOptions = {
      Text("connector", "One of those below.").Required().LocatesRows(),
      kDeadLetterOption,
      Path(kLateRowsPath, "A directory for the rows that are [dropped as late](files.md#bad-and-late-rows)."),
      Choice("scan.watermark.emit.strategy", "on-periodic|on-event",
             "Whether the watermark moves only between batches, or is [exact to the row](sql.md).")
          .Default("on-event"),
      Duration("scan.watermark.idle-timeout",
               "When a split that has no rows stops holding back the watermark. One with a backlog never does."),
      Integer(kMaxLagRows,
              "When a split is more than this many rows behind, it skips to half that lag. Only for tables of inserts "
              "whose source can tell its lag, as Kafka's can.",
              1),
      OnlyTunesFlink("scan.parallelism"),
      OnlyTunesFlink("sink.parallelism"),
      OnlyTunesFlink("property-version"),
      OnlyTunesFlink("scan.watermark.alignment.group"),
      OnlyTunesFlink("scan.watermark.alignment.max-drift"),
      OnlyTunesFlink("scan.watermark.alignment.update-interval"),
  };
  return kOptions;
}

void TableToProto(const TableSpec& table, v1::Table* proto) {
  proto->set_name(table.name);
  TypeToProto(table.row_type, proto->mutable_row_type());
  proto->mutable_primary_key()->Assign(table.primary_key.begin(), table.primary_key.end());
  proto->mutable_partition_keys()->Assign(table.partition_keys.begin(), table.partition_keys.end());
  for (const auto& [key, value] : table.options) (*proto->mutable_options())[key] = value;
}

StatusOr<TableSpec> TableFromProto(const v1::Table& proto) {
  WEIR_ASSIGN_OR_RETURN(Type row_type, TypeFromProto(proto.row_type()));
  if (row_type.id() != TypeId::kRow) return InvalidArgument("the type of table '{}' is not a ROW", proto.name());
  return TableSpec{.name = proto.name(),
                   .row_type = std::move(row_type),
                   .primary_key = {proto.primary_key().begin(), proto.primary_key().end()},
                   .partition_keys = {proto.partition_keys().begin(), proto.partition_keys().end()},
                   .options = {proto.options().begin(), proto.options().end()}};
}

StatusOr<std::unique_ptr<Source>> MakeSource(const TableSpec& table, std::vector<std::string>* warnings) {
  WEIR_ASSIGN_OR_RETURN(const Connector* connector, FindConnector(table));
  if (connector->make_source == nullptr) {
    return InvalidArgument("the connector '{}' can only be written to, so the table cannot be read", connector->name);
  }
  TableOptions options = OptionsOf(table, *connector, warnings);
  std::unique_ptr<Source> source = connector->make_source(table, options);
  WEIR_RETURN_IF_ERROR(options.Finish());
  if (table.options.contains(kMaxLagRows) && !source->traits().tells_lag) {
    return Unsupported("the option '{}' needs a source that can tell its lag, such as Kafka, and '{}' cannot",
                       kMaxLagRows, connector->name);
  }
  if (table.options.contains(kMaxLagRows) && source->traits().change_mode != ChangeMode::kInsertOnly) {
    return InvalidArgument("the option '{}' needs a table of inserts, as a skipped change would leave this one wrong",
                           kMaxLagRows);
  }
  return source;
}

StatusOr<std::unique_ptr<Sink>> MakeSink(const TableSpec& table, std::vector<std::string>* warnings) {
  WEIR_ASSIGN_OR_RETURN(const Connector* connector, FindConnector(table));
  if (connector->make_sink == nullptr) {
    return InvalidArgument("the connector '{}' can only be read, so the table cannot be a sink", connector->name);
  }
  TableOptions options = OptionsOf(table, *connector, warnings);
  std::unique_ptr<Sink> sink = connector->make_sink(table, options);
  WEIR_RETURN_IF_ERROR(options.Finish());
  return sink;
}

StatusOr<std::unique_ptr<Sink>> MakeSinkOfLines(const std::string& directory) {
  WEIR_ASSIGN_OR_RETURN(const TableSpec table, TableOfLines(directory));
  return MakeSink(table);
}

StatusOr<std::optional<Type>> InferRowType(const TableSpec& table, const Options& session) {
  const StatusOr<const Connector*> connector = FindConnector(table);
  if (!connector.ok() || (*connector)->infer_row_type == nullptr) return std::nullopt;
  TableOptions options = OptionsOf(table, **connector, nullptr);
  return (*connector)->infer_row_type(table, options, session);
}

}  // namespace weir
