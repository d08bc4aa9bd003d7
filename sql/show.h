// The statements that answer from the catalog, with no job.
#pragma once

#include <string>
#include <vector>

#include "sql/bind/binder.h"
#include "sql/script.h"

namespace weir::sql {

// A result with a STRING column for each name. An empty text is NULL.
ScriptStep TextRows(const std::vector<std::string>& names, const std::vector<std::vector<std::string>>& rows);

// SHOW and DESCRIBE.
StatusOr<ScriptStep> Show(const ast::Show& show, const Catalog& catalog, Binder& binder);

}  // namespace weir::sql
