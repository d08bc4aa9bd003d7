#include "sql/catalog/catalog.h"

#include <algorithm>

#include "common/base/strings.h"

namespace weir::sql {
namespace {

Status CheckCatalogName(const ast::Name& name) {
  if (name.text == kCatalogName) return OkStatus();
  return SqlError(name.span, fmt::format("unknown catalog {}", Quoted(name.text)),
                  fmt::format("the only catalog is {}", kCatalogName));
}

// Checks what stands before the last part.
Status CheckDatabasePath(const ast::Path& path) {
  if (path.parts.size() > 2)
    return SqlError(path.span(), fmt::format("{} has too many parts", Quoted(path.ToString())));
  return path.parts.size() == 2 ? CheckCatalogName(path.parts[0]) : OkStatus();
}

}  // namespace

const ast::ColumnDefinition* TableDefinition::FindColumn(std::string_view name) const {
  const auto found = std::ranges::find_if(schema.columns, [&](const auto& column) { return column.name.text == name; });
  return found == schema.columns.end() ? nullptr : &*found;
}

const ast::Property* TableDefinition::FindOption(std::string_view key) const {
  const auto found = std::ranges::find_if(options, [&](const ast::Property& option) { return option.key.text == key; });
  return found == options.end() ? nullptr : &*found;
}

void TableDefinition::SetOption(const ast::Property& option) {
  std::erase_if(options, [&](const ast::Property& old) { return old.key.text == option.key.text; });
  options.push_back(option);
}

std::vector<std::string> Catalog::DatabaseNames() const {
  std::vector<std::string> names;
  names.reserve(databases_.size());
  for (const auto& [name, database] : databases_) names.push_back(name);
  return names;
}

StatusOr<std::string> Catalog::ResolveDatabase(const ast::Path& path) const {
  WEIR_RETURN_IF_ERROR(CheckDatabasePath(path));
  const ast::Name& name = path.parts.back();
  if (databases_.contains(name.text)) return name.text;
  return SqlError(name.span, fmt::format("unknown database {}", Quoted(name.text)),
                  DidYouMean(name.text, DatabaseNames()));
}

Status Catalog::CreateDatabase(const ast::CreateDatabase& create) {
  WEIR_RETURN_IF_ERROR(CheckDatabasePath(create.name));
  const ast::Name& name = create.name.parts.back();
  if (databases_.try_emplace(name.text).second || create.if_not_exists) return OkStatus();
  return SqlError(name.span, fmt::format("database {} already exists", Quoted(name.text)));
}

Status Catalog::Use(const ast::Use& use) {
  if (use.kind == ast::ObjectKind::kCatalog) return CheckCatalogName({use.name.ToString(), use.name.span()});
  WEIR_ASSIGN_OR_RETURN(current_database_, ResolveDatabase(use.name));
  return OkStatus();
}

StatusOr<std::string> Catalog::DatabaseNameOf(const ast::Path& path, const std::string& database) const {
  if (path.parts.size() == 1) return database;
  return ResolveDatabase({{path.parts.begin(), path.parts.end() - 1}});
}

const Catalog::Database* Catalog::DatabaseOf(const ast::Path& path, const std::string& database) const {
  const StatusOr<std::string> name = DatabaseNameOf(path, database);
  const auto found = name.ok() ? databases_.find(*name) : databases_.end();
  return found == databases_.end() ? nullptr : &found->second;
}

const CatalogEntry* Catalog::Find(const ast::Path& path, const std::string& database) const {
  const Database* entries = DatabaseOf(path, database);
  if (entries == nullptr) return nullptr;
  for (const bool temporary : {true, false}) {
    const auto found = entries->find({path.parts.back().text, temporary});
    if (found != entries->end()) return &found->second;
  }
  return nullptr;
}

StatusOr<const CatalogEntry*> Catalog::Get(const ast::Path& path, const std::string& database,
                                           std::vector<std::string> other_names) const {
  if (const CatalogEntry* entry = Find(path, database)) return entry;
  WEIR_ASSIGN_OR_RETURN(const std::string searched, DatabaseNameOf(path, database));
  for (const CatalogEntry* entry : Entries(searched)) other_names.push_back(entry->name);
  return SqlError(
      path.span(), fmt::format("unknown table {}", Quoted(path.ToString())),
      other_names.empty() ? "declare it first, with CREATE TABLE" : DidYouMean(path.parts.back().text, other_names));
}

std::vector<const CatalogEntry*> Catalog::Entries(const std::string& database) const {
  std::vector<const CatalogEntry*> entries;
  const auto found = databases_.find(database);
  if (found == databases_.end()) return entries;
  for (const auto& [key, entry] : found->second) {
    if (entry.temporary || !found->second.contains({entry.name, true})) entries.push_back(&entry);
  }
  return entries;
}

bool Catalog::Has(const ast::Path& path, bool temporary) const {
  const Database* entries = DatabaseOf(path, current_database_);
  return entries != nullptr && entries->contains({path.parts.back().text, temporary});
}

Status Catalog::Put(const ast::Path& path, CatalogEntry entry, bool replace) {
  WEIR_ASSIGN_OR_RETURN(entry.database, DatabaseNameOf(path, current_database_));
  entry.name = path.parts.back().text;
  Database& entries = databases_[entry.database];
  const std::pair key(entry.name, entry.temporary);
  const auto old = entries.find(key);
  if (old != entries.end() && (!replace || old->second.definition.index() != entry.definition.index())) {
    return SqlError(path.span(),
                    fmt::format("{} {} already exists", old->second.table() ? "table" : "view", Quoted(entry.name)),
                    replace ? "" : "drop it first, or add IF NOT EXISTS");
  }
  entries[key] = std::move(entry);
  return OkStatus();
}

Status Catalog::Drop(const ast::Drop& drop) {
  if (drop.kind == ast::ObjectKind::kDatabase) return DropDatabase(drop);
  if (drop.kind == ast::ObjectKind::kFunction) return functions_.Drop(drop);
  const bool drops_view = drop.kind == ast::ObjectKind::kView;
  const StatusOr<const CatalogEntry*> found = Get(drop.name, current_database_);
  if (!found.ok()) return drop.if_exists ? OkStatus() : found.status();
  const CatalogEntry& entry = **found;
  const bool is_view = entry.view() != nullptr;
  if (is_view == drops_view && entry.temporary == drop.temporary) {
    databases_[entry.database].erase({entry.name, entry.temporary});
    return OkStatus();
  }
  if (drop.if_exists && (drop.temporary || !entry.temporary)) return OkStatus();
  return SqlError(drop.name.span(),
                  fmt::format("{} is a {} {}", Quoted(entry.name), entry.temporary ? "temporary" : "permanent",
                              is_view ? "view" : "table"),
                  fmt::format("use DROP {}{}", entry.temporary ? "TEMPORARY " : "", is_view ? "VIEW" : "TABLE"));
}

Status Catalog::DropDatabase(const ast::Drop& drop) {
  const StatusOr<std::string> name = ResolveDatabase(drop.name);
  if (!name.ok()) return drop.if_exists ? OkStatus() : name.status();
  if (*name == current_database_) {
    return SqlError(drop.name.span(), fmt::format("database {} is in use", Quoted(*name)), "USE another one first");
  }
  if (!drop.cascade && !databases_[*name].empty()) {
    return SqlError(drop.name.span(), fmt::format("database {} is not empty", Quoted(*name)),
                    "add CASCADE to drop its tables too");
  }
  databases_.erase(*name);
  return OkStatus();
}

}  // namespace weir::sql
