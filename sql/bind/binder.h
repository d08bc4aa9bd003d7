// From queries as written to logical plans.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/connector/source.h"
#include "sql/bind/term_binder.h"
#include "sql/catalog/catalog.h"

namespace weir::sql {

// The node may emit further columns.
struct BoundQuery {
  NodePtr node;
  NamedColumns columns;
};

struct BoundFrom {
  NodePtr node;
  Scope scope;
};

// Binds the queries of one statement, which share their tables and views. The comments name the
// files that define the methods.
class Binder {
 public:
  // The order of rows counts only in the statement's own query, or for a LIMIT.
  enum class Level : uint8_t { kStatement, kNested };

  Binder(const Catalog& catalog, PlanContext& context)
      : catalog_(catalog), context_(context), database_(context.current_database) {}

  PlanContext& context() { return context_; }
  ColumnTable& columns() { return context_.columns; }

  // bind_query.cc
  StatusOr<BoundQuery> BindQuery(const ast::Query& query, const Scope* outer, Level level = Level::kNested);
  // The same rows under new ids, so that they can be joined to themselves.
  BoundQuery Rename(const BoundQuery& query);

  // bind_from.cc. A join or an aggregate takes its time to live from `hints`.
  StatusOr<BoundFrom> BindFrom(const ast::Relation& relation, const Scope* outer,
                               std::span<const ast::Hint> hints = {});
  StatusOr<Origin> OriginOf(const Span& span, const Scope& scope, std::span<const ast::Hint> hints);

  // bind_table.cc. Checks the table's expressions, but not its connector.
  StatusOr<NamedColumns> DescribeTable(const TableDefinition& table);
  StatusOr<BoundQuery> BindView(const ViewDefinition& view);
  // bind_insert.cc
  StatusOr<NodePtr> BindInsert(const ast::Insert& insert);

 private:
  // A table's columns, as expressions over its scan.
  struct BoundTable {
    step::Scan scan;
    NamedColumns columns;
    Substitution values;
    NodePtr node;
  };

  // bind_query.cc
  StatusOr<BoundQuery> BindBody(const ast::Query& query, const Scope* outer, Level level);
  StatusOr<BoundQuery> BindValues(const ast::Values& values, const Scope* outer);
  StatusOr<BoundQuery> BindSetOperation(const ast::SetOperation& operation, const Scope* outer);

  // bind_from.cc
  StatusOr<BoundFrom> BindJoin(const ast::Relation& relation, const Scope* outer, std::span<const ast::Hint> hints);
  StatusOr<BoundFrom> BindUnnest(const ast::Relation& relation, BoundFrom left, bool keeps_empty);
  // The latest row of each key, for `join` to look into.
  StatusOr<BoundFrom> BindTemporalFunction(const ast::Relation& relation, const Scope& left, step::Join& join);
  StatusOr<BoundQuery> BindWindowFunction(const ast::WindowFunction& function, const Scope* outer);

  // bind_table.cc
  StatusOr<BoundFrom> BindTableName(const ast::TableName& name, const Scope* outer);
  StatusOr<BoundTable> BindColumns(const TableDefinition& table, const Source* source);
  StatusOr<BoundTable> BindScan(const TableSpec& spec, const CatalogEntry& entry, const Span& span);
  Status BindWatermark(const ast::Watermark& watermark, BoundTable& table);

  const Catalog& catalog_;
  PlanContext& context_;
  // Where bare names are looked for. A view brings its own.
  std::string database_;
  // The WITH queries in sight, innermost last.
  std::vector<std::pair<std::string, BoundQuery>> common_tables_;
  std::map<std::pair<const CatalogEntry*, std::map<std::string, std::string>>, BoundTable> tables_;
  std::map<const CatalogEntry*, BoundQuery> views_;
  int nesting_ = 0;
};

// An error if the query at `span` may not have that many.
Status CheckColumnCount(size_t count, const Span& span);
// Gives the columns the names of a list such as `AS t (a, b)`, unless it is empty.
Status ApplyColumnNames(std::span<const ast::Name> names, NamedColumns& columns);

// The table as its connector sees it, with the options of any OPTIONS hint.
StatusOr<TableSpec> SpecOf(const CatalogEntry& entry, std::span<const ast::Hint> hints);

// If the table declares no stored columns and its connector can tell them from the data, puts those first.
Status InferColumns(const ast::Path& name, TableDefinition& table, const Catalog& catalog, const Options& session);

// The last steps of a query: ORDER BY, OFFSET and LIMIT.
NodePtr OrderAndLimit(NodePtr node, std::vector<SortKey> order, const ast::Query& query, Binder::Level level,
                      const ColumnTable& columns);
SortKey SortKeyOf(const ast::OrderItem& item, ColumnId column);
// The index in a list of `count` columns that a term such as the 2 of ORDER BY 2 stands for, if it is one.
StatusOr<std::optional<size_t>> OrdinalOf(const ast::Term& term, size_t count);

}  // namespace weir::sql
