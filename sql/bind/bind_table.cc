// Tables and views as the inputs of a query.
#include <algorithm>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/options/option_list.h"
#include "common/base/options/written_options.h"
#include "common/base/strings.h"
#include "common/connector/connector.h"
#include "common/format/change_metadata.h"
#include "common/format/format.h"
#include "sql/bind/binder.h"

namespace weir::sql {
namespace {

using ColumnKind = ast::ColumnDefinition::Kind;

// The field that `source` has for a metadata column. Without a source, it is taken on trust.
StatusOr<Field> MetadataField(const ast::ColumnDefinition& column, const Source* source) {
  const ast::Name key = column.metadata_key.value_or(column.name);
  if (source == nullptr) return Field{key.text, column.type};
  std::vector<std::string> keys;
  for (const Field& field : source->traits().metadata) {
    if (IsPlannerMetadata(field.name)) continue;
    if (field.name == key.text) return field;
    keys.push_back(field.name);
  }
  return SqlError(key.span, fmt::format("the table has no metadata {}", Quoted(key.text)),
                  keys.empty() ? "its connector offers none" : "it offers " + JoinText(keys, ", "));
}

bool IsHiddenFromStar(const ast::ColumnDefinition& column, const Options& options) {
  const std::string_view strategy = column.metadata_key ? "exclude_aliased" : "exclude_default";
  return column.kind == ColumnKind::kMetadata && column.is_virtual &&
         ToLower(options.Text(opt::kColumnExpansion)).find(strategy) != std::string::npos;
}

// The place of the option that a connector's message names, or else `otherwise`.
Span PlaceOfComplaint(std::string_view message, const TableDefinition& table, const Span& otherwise) {
  for (const bool by_value : {true, false}) {
    for (const auto& [key, value] : table.options) {
      const ast::Name& named = by_value ? value : key;
      if (message.substr(0, message.find(';')).find(Quoted(named.text)) != std::string_view::npos) return named.span;
    }
  }
  return otherwise;
}

bool HoldsMap(const Type& type) {
  return type.id() == TypeId::kMap || type.id() == TypeId::kMultiset ||
         std::ranges::any_of(type.fields(), HoldsMap, &Field::type);
}

// Adds the marks of a change log to the scan's metadata, if the source has them.
ColumnIds AddMarks(const Source& source, step::Scan& scan, ColumnTable& columns) {
  const std::vector<Field> offered = source.traits().metadata;
  ColumnIds marks;
  for (const std::string_view key : {kTruncatesKey, kUnchangedKey, kLogPositionKey}) {
    const auto field = std::ranges::find(offered, key, &Field::name);
    if (field != offered.end()) marks.push_back(columns.Add(field->name, field->type));
  }
  Append(scan.metadata, marks);
  scan.marked = !marks.empty();
  return marks;
}

// The scan, and the step that makes each of its retractions equal a row that came before.
NodePtr MatchedChanges(step::Scan scan, const Source& source, const Origin& origin, ColumnTable& columns) {
  if (scan.by_key) {
    const ColumnIds marks = AddMarks(source, scan, columns);
    NodePtr node = MakeNode(scan, {}, origin);
    ColumnIds marks_last = node->outputs;
    std::erase_if(marks_last, [&](ColumnId id) { return Contains(marks, id); });
    Append(marks_last, marks);
    if (marks_last != node->outputs) node = Project(node, PassThrough(marks_last, columns));
    return MakeNode(step::Normalize{scan.primary_key, marks}, {node}, origin);
  }
  if (scan.change_mode == ChangeMode::kRetract && !scan.diffs) {
    scan.unstable = scan.metadata;
    // A delete may list the entries of a map in another order.
    std::ranges::copy_if(scan.fields, std::back_inserter(scan.unstable),
                         [&](ColumnId id) { return HoldsMap(columns.type(id)); });
  }
  const NodePtr node = MakeNode(scan, {}, origin);
  return Remembered(node, {node->traits.unstable.begin(), node->traits.unstable.end()}, scan.fields, origin);
}

// A substitute is read whole, and no clock has a say in its watermark.
void Replace(const CatalogEntry& entry, const ColumnTable& columns, TableSubstitutes& substitutes, step::Scan& scan) {
  TableUse use{entry.database, scan.table, {}, scan.change_mode, scan.bounded, scan.diffs};
  auto metadata = scan.metadata.begin();
  for (const ast::ColumnDefinition& column : entry.table()->schema.columns) {
    if (column.kind == ColumnKind::kComputed) continue;
    use.columns.push_back({{column.name.text, column.type}});
    if (column.kind == ColumnKind::kPhysical) continue;
    use.columns.back().metadata = {columns.name(*metadata), columns.type(*metadata)};
    ++metadata;
  }
  scan.table = substitutes.SubstituteFor(std::move(use), scan.table.row_type);
  scan.filtered_columns.clear();
  scan.serves_keys = false;
  scan.watermark_on_event = true;
  scan.idle_timeout = 0;
}

}  // namespace

StatusOr<TableSpec> SpecOf(const CatalogEntry& entry, std::span<const ast::Hint> hints) {
  const TableDefinition& table = *entry.table();
  TableSpec spec{.name = entry.name};
  std::vector<Field> fields;
  for (const ast::ColumnDefinition& column : table.schema.columns) {
    if (column.kind == ColumnKind::kPhysical) fields.push_back({column.name.text, column.type});
  }
  spec.row_type = Type::Row(std::move(fields));
  for (const ast::Name& name : table.schema.primary_key) spec.primary_key.push_back(name.text);
  for (const ast::Name& name : table.partition_keys) spec.partition_keys.push_back(name.text);
  std::map<std::string, ast::Name> written;
  for (const auto& [key, value] : table.options) written[key.text] = value;
  for (const ast::Hint& hint : hints) {
    if (hint.name.text != "OPTIONS")
      return NotSupported(hint.name.span, fmt::format("the table hint {}", Quoted(hint.name.text)),
                          "a table takes OPTIONS('key' = 'value')");
    for (const auto& [key, value] : hint.arguments) written[key.text] = value;
  }
  const std::string connector = written.contains("connector") ? written["connector"].text : "";
  for (const auto& [key, value] : written) {
    WEIR_ASSIGN_OR_RETURN(spec.options[key], At(value.span, ValueToKeep(key, SecrecyOf(key, connector), value.text)));
  }
  if (table.inferred) spec.options[kInferredColumns] = "true";
  ResolvePaths(spec);
  return spec;
}

Status InferColumns(const ast::Path& name, TableDefinition& table, const Catalog& catalog, const Options& session) {
  std::vector<ast::ColumnDefinition>& columns = table.schema.columns;
  if (std::ranges::any_of(columns,
                          [](const ast::ColumnDefinition& column) { return column.kind != ColumnKind::kComputed; }))
    return OkStatus();
  WEIR_ASSIGN_OR_RETURN(const TableSpec spec, SpecOf({.name = name.parts.back().text, .definition = table}, {}));
  const std::string& database = name.parts.size() > 1 ? name.parts.end()[-2].text : catalog.current_database();
  const StatusOr<std::optional<Type>> row_type = catalog.substitutes() != nullptr
                                                     ? catalog.substitutes()->InferRowType(database, spec, session)
                                                     : InferRowType(spec, session);
  if (!row_type.ok())
    return At(name.span(), InvalidArgument("cannot infer the columns of table {}: {}", Quoted(name.ToString()),
                                           Message(row_type.status())));
  if (!*row_type) return OkStatus();
  table.inferred = true;
  std::vector<ast::ColumnDefinition> inferred;
  for (const Field& field : (*row_type)->fields())
    inferred.push_back({.name = {field.name, name.span()}, .type = field.type});
  columns.insert(columns.begin(), inferred.begin(), inferred.end());
  return OkStatus();
}

StatusOr<NamedColumns> Binder::DescribeTable(const TableDefinition& table) {
  WEIR_ASSIGN_OR_RETURN(BoundTable bound, BindColumns(table, nullptr));
  return std::move(bound.columns);
}

StatusOr<BoundQuery> Binder::BindView(const ViewDefinition& view) {
  if (view.stream) return *view.stream;
  const std::string database = std::exchange(database_, view.database);
  auto common_tables = std::exchange(common_tables_, {});
  WEIR_ASSIGN_OR_RETURN(BoundQuery bound, BindQuery(*view.query, nullptr));
  database_ = database;
  common_tables_ = std::move(common_tables);
  WEIR_RETURN_IF_ERROR(ApplyColumnNames(view.columns, bound.columns));
  return bound;
}

StatusOr<BoundFrom> Binder::BindTableName(const ast::TableName& name, const Scope* outer) {
  const auto use = [&](std::vector<std::string> qualifier, const BoundQuery& query) -> StatusOr<BoundFrom> {
    if (!name.hints.empty())
      return SqlError(name.hints[0].name.span, "hints apply to tables, not to views or WITH queries");
    const BoundQuery renamed = Rename(query);
    return BoundFrom{renamed.node, Scope::Of(std::move(qualifier), renamed.columns, outer)};
  };
  std::vector<std::string> common_names;
  for (size_t i = common_tables_.size(); i-- > 0 && name.path.parts.size() == 1;) {
    if (common_tables_[i].first == name.path.parts[0].text)
      return use({common_tables_[i].first}, common_tables_[i].second);
    common_names.push_back(common_tables_[i].first);
  }
  WEIR_ASSIGN_OR_RETURN(const CatalogEntry* const entry, catalog_.Get(name.path, database_, std::move(common_names)));
  std::vector<std::string> qualifier = {std::string(kCatalogName), entry->database, entry->name};
  if (entry->view() != nullptr) {
    if (!views_.contains(entry)) {
      WEIR_ASSIGN_OR_RETURN(BoundQuery view, BindView(*entry->view()));
      views_[entry] = std::move(view);
    }
    return use(std::move(qualifier), views_[entry]);
  }

  WEIR_ASSIGN_OR_RETURN(const TableSpec spec, SpecOf(*entry, name.hints));
  BoundTable& table = tables_[{entry, spec.options}];
  if (!table.node) {
    WEIR_ASSIGN_OR_RETURN(table, BindScan(spec, *entry, name.path.span()));
  }
  // Each use computes its own columns, so that filters and pruning reach down to the scan.
  NamedColumns named = table.columns;
  Assignments items;
  for (NamedColumn& column : named) {
    items.push_back({columns().Add(column.name, column.type), Substitute(column.Ref(), table.values)});
    column.id = items.back().id;
  }
  return BoundFrom{Project(table.node, std::move(items)), Scope::Of(std::move(qualifier), named, outer)};
}

StatusOr<Binder::BoundTable> Binder::BindScan(const TableSpec& spec, const CatalogEntry& entry, const Span& span) {
  const TableDefinition& table = *entry.table();
  std::vector<std::string> warnings;
  const StatusOr<std::unique_ptr<Source>> source = MakeSource(spec, &warnings);
  if (!source.ok())
    return At(PlaceOfComplaint(Message(source.status()), table, span),
              Annotate(source.status(), "table " + Quoted(spec.name)));
  for (const std::string& warning : warnings)
    context_.warnings.push_back({PlaceOfComplaint(warning, table, span), warning});
  WEIR_ASSIGN_OR_RETURN(BoundTable bound, BindColumns(table, source->get()));
  step::Scan& scan = bound.scan;
  scan.table = spec;
  const SourceTraits& traits = (*source)->traits();
  scan.filtered_columns = traits.filtered_columns;
  scan.change_mode = traits.change_mode;
  scan.bounded = traits.bounded;
  scan.diffs = traits.versioning == Versioning::kDiff;
  scan.serial = traits.serial;
  scan.serves_keys = (*source)->key_lookup() != nullptr;
  scan.watermark_on_event = !EqualsIgnoreCase(spec.Option("scan.watermark.emit.strategy"), "on-periodic");
  scan.idle_timeout = ParseDuration(spec.Option("scan.watermark.idle-timeout"))
                          .value_or(context_.options.Integer(opt::kSourceIdleTimeout));
  const bool chosen = context_.options.Has(opt::kCdcEventsDuplicate);
  const bool may_repeat =
      scan.change_mode == ChangeMode::kRetract && !scan.diffs &&
      (chosen ? context_.options.Switch(opt::kCdcEventsDuplicate) : !context_.unordered_tables.contains(spec.name));
  if (may_repeat && chosen && scan.primary_key.empty()) {
    return SqlError(span,
                    fmt::format("{} needs a PRIMARY KEY on table {}", opt::kCdcEventsDuplicate.key, Quoted(spec.name)));
  }
  if (!chosen && context_.unordered_tables.contains(spec.name) && scan.change_mode == ChangeMode::kRetract &&
      !scan.diffs && !scan.primary_key.empty()) {
    context_.warnings.push_back(
        {span, fmt::format("the job's state has no rows of table {}, so its changes are taken as they come, as before",
                           Quoted(spec.name))});
  }
  scan.by_key = (may_repeat && !scan.primary_key.empty()) || scan.change_mode == ChangeMode::kUpsert;
  if (catalog_.substitutes() != nullptr) Replace(entry, columns(), *catalog_.substitutes(), scan);
  bound.node = MatchedChanges(scan, **source, {span}, columns());
  return bound;
}

StatusOr<Binder::BoundTable> Binder::BindColumns(const TableDefinition& table, const Source* source) {
  BoundTable bound;
  NamedColumns stored;
  for (const ast::ColumnDefinition& column : table.schema.columns) {
    if (column.kind == ColumnKind::kComputed) continue;
    const ColumnId id = columns().Add(column.name.text, column.type);
    stored.push_back({column.name.text, id, column.type, IsHiddenFromStar(column, context_.options)});
    if (column.kind == ColumnKind::kPhysical) {
      bound.scan.fields.push_back(id);
      continue;
    }
    WEIR_ASSIGN_OR_RETURN(const Field field, MetadataField(column, source));
    bound.scan.metadata.push_back(columns().Add(field.name, field.type));
    WEIR_ASSIGN_OR_RETURN(bound.values[id],
                          At(column.name.span, MakeImplicitCast(columns().Ref(bound.scan.metadata.back()), column.type,
                                                                "column " + Quoted(column.name.text))));
  }
  const Scope scope = Scope::Of({}, stored);
  auto next_stored = stored.begin();
  for (const ast::ColumnDefinition& column : table.schema.columns) {
    if (column.kind != ColumnKind::kComputed) {
      bound.columns.push_back(*next_stored++);
      continue;
    }
    WEIR_ASSIGN_OR_RETURN(const ExprPtr value, TermBinder(context_, scope, "a computed column").Bind(*column.computed));
    bound.columns.push_back({column.name.text, columns().Add(column.name.text, value->type), value->type});
    bound.values[bound.columns.back().id] = Substitute(value, bound.values);
  }
  for (const ast::Name& name : table.schema.primary_key) {
    bound.scan.primary_key.push_back(std::ranges::find(stored, name.text, &NamedColumn::name)->id);
  }
  if (table.schema.watermark) WEIR_RETURN_IF_ERROR(BindWatermark(*table.schema.watermark, bound));
  return bound;
}

Status Binder::BindWatermark(const ast::Watermark& watermark, BoundTable& table) {
  const Scope scope = Scope::Of({}, table.columns);
  WEIR_ASSIGN_OR_RETURN(const ExprPtr time, scope.Resolve({{watermark.column}}));
  if (!time->type.is_timestamp() || time->type.precision() > 3) {
    return SqlError(watermark.column.span,
                    fmt::format("the WATERMARK column {} is {}", Quoted(watermark.column.text), time->type.ToString()),
                    "it must be TIMESTAMP(3) or TIMESTAMP_LTZ(3), or less precise; a computed column can convert it");
  }
  if (watermark.term->IsCall("SOURCE_WATERMARK")) return NotSupported(watermark.term->span, "SOURCE_WATERMARK");
  WEIR_ASSIGN_OR_RETURN(const ExprPtr value, TermBinder(context_, scope, "WATERMARK").Bind(*watermark.term));
  if (value->type.id() != time->type.id()) {
    return SqlError(watermark.term->span, fmt::format("a WATERMARK for a column of {} cannot be {}",
                                                      time->type.ToString(), value->type.ToString()));
  }
  if (auto computed = table.values.extract(time->column)) {
    if (computed.mapped()->IsCall("PROCTIME"))
      return SqlError(watermark.column.span, "processing time takes no WATERMARK");
    table.scan.computed.push_back({time->column, std::move(computed.mapped())});
  }
  table.scan.time = time->column;
  table.scan.watermark = Substitute(value, table.values);
  return OkStatus();
}

}  // namespace weir::sql
