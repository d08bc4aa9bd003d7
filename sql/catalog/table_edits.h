// How DDL makes and changes a table's definition. Expressions are left for the binder to check.
#pragma once

#include "sql/catalog/catalog.h"

namespace weir::sql {

// The table that the statement declares, merged with any that it is LIKE.
StatusOr<TableDefinition> DefineTable(const ast::CreateTable& create, const Catalog& catalog);

// Puts the columns of a CREATE TABLE AS query into the table's schema.
Status AddQueryColumns(const ast::CreateTable& create, std::span<const Field> columns, TableDefinition& table);

// Any action but kRename.
Status AlterTable(const ast::Alter& alter, TableDefinition& table);

// Checks that names are unique and that keys name physical columns, which it makes NOT NULL.
Status CheckTable(const ast::Path& name, TableDefinition& table);

}  // namespace weir::sql
