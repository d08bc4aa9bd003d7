// CREATE, DROP and ALTER.
#include "common/base/strings.h"
#include "sql/parse/parser.h"

namespace weir::sql {

using ast::ObjectKind;

ObjectKind Parser::ParseObjectKind(std::string_view verb) {
  const uint32_t begin = Here();
  if (verb != "ALTER" && !AcceptAny({"FUNCTION", "SYSTEM FUNCTION"}).empty()) return ObjectKind::kFunction;
  const std::string_view refused = AcceptAny({"FUNCTION", "SYSTEM FUNCTION", "CATALOG", "MODEL", "MATERIALIZED TABLE"});
  if (!refused.empty()) Fail(NotSupported(From(begin), fmt::format("{} {}", verb, refused)));
  const std::string_view kind = ExpectAny({"TABLE", "VIEW", "DATABASE"});
  if (kind == "VIEW") return ObjectKind::kView;
  return kind == "DATABASE" ? ObjectKind::kDatabase : ObjectKind::kTable;
}

void Parser::ParseCreate(ast::Statement& statement) {
  const std::string_view verb = ExpectAny({"CREATE OR REPLACE", "CREATE", "REPLACE"});
  const bool replace = verb != "CREATE";
  const bool must_exist = verb == "REPLACE";
  const bool temporary = Accept("TEMPORARY");
  const ObjectKind kind = ParseObjectKind(verb);
  const bool if_not_exists = Accept("IF NOT EXISTS");
  ast::Path name = ParsePath("a name");

  if (kind == ObjectKind::kDatabase) {
    if (Accept("COMMENT")) ParseString();
    if (Accept("WITH")) ParseProperties();
    statement.node = ast::CreateDatabase{std::move(name), if_not_exists};
  } else if (kind == ObjectKind::kFunction) {
    if (name.parts.size() > 1) Fail(NotSupported(name.span(), "a function in a database", "give it a bare name"));
    ast::CreateFunction function{name.parts[0], if_not_exists, replace};
    ParseFunctionBody(function);
    statement.node = std::move(function);
  } else if (kind == ObjectKind::kView) {
    ast::CreateView view{std::move(name), temporary, if_not_exists, replace, must_exist};
    ParseViewBody(view);
    statement.node = std::move(view);
  } else {
    ast::CreateTable table{std::move(name), temporary, if_not_exists, replace, must_exist};
    ParseCreateTable(table);
    statement.node = std::move(table);
  }
}

void Parser::ParseFunctionBody(ast::CreateFunction& function) {
  Expect("AS");
  function.identifier = ParseString();
  const ast::Name language = Accept("LANGUAGE") ? ParseAnyName() : ast::Name{"JAVA", function.identifier.span};
  if (!EqualsIgnoreCase(language.text, "CPP")) {
    Fail(NotSupported(language.span, fmt::format("a FUNCTION in {}", ToUpper(language.text)),
                      "write it in C++, and add LANGUAGE CPP USING LIBRARY 'path'"));
  }
  Expect("USING LIBRARY");
  function.library = ParseString();
}

void Parser::ParseViewBody(ast::CreateView& view) {
  if (Sees("(")) view.columns = ParseNameList();
  if (Accept("COMMENT")) ParseString();
  Expect("AS");
  view.query = ParseQuery();
  view.query_text = TextOf(view.query->span);
}

void Parser::ParseCreateTable(ast::CreateTable& table) {
  if (Sees("(") && SeesName(1) && SeesAny({",", ")"}, 2)) {
    table.column_order = ParseNameList();
  } else if (Accept("(")) {
    do {
      Sees("LIKE") ? ParseLike(table) : ParseSchemaElement(table.schema);
    } while (Accept(","));
    if (!Accept(")")) FailExpected("',' or ')'");
  }
  if (Accept("COMMENT")) table.comment = ParseString().text;
  Refuse({"DISTRIBUTED BY", "DISTRIBUTED INTO"}, "no connector has buckets");
  if (Accept("PARTITIONED")) {
    Expect("BY");
    table.partition_keys = ParseNameList();
  }
  if (Accept("WITH")) table.options = ParseProperties();
  if (Sees("LIKE")) {
    ParseLike(table);
  } else if (Accept("AS")) {
    table.query = ParseQuery();
  }
  if (!table.query && !table.column_order.empty()) {
    Fail(SqlError(table.column_order[0].span, fmt::format("column '{}' has no type", table.column_order[0].text)));
  }
}

void Parser::ParseLike(ast::CreateTable& table) {
  Expect("LIKE");
  table.like = ParsePath("a table");
  if (!Accept("(")) return;
  while (!AtEnd() && !Sees(")")) {
    const std::string_view strategy = ExpectAny({"INCLUDING", "EXCLUDING", "OVERWRITING"});
    const Span span = Peek().span;
    const std::string_view feature = strategy == "OVERWRITING"
                                         ? ExpectAny({"GENERATED", "METADATA", "OPTIONS", "WATERMARKS"})
                                         : ExpectAny({"ALL", "CONSTRAINTS", "DISTRIBUTION", "GENERATED", "METADATA",
                                                      "OPTIONS", "PARTITIONS", "WATERMARKS"});
    table.like_options.push_back({std::string(strategy), {std::string(feature), span}});
    Accept(",");
  }
  Expect(")");
}

void Parser::ParseSchemaElement(ast::Schema& schema) {
  const uint32_t begin = Here();
  Refuse({"PERIOD FOR SYSTEM_TIME"}, "a primary key and a watermark make a table versioned");
  if (Accept("WATERMARK FOR")) {
    if (schema.watermark) Fail(SqlError(From(begin), "a table has at most one WATERMARK"));
    ast::Watermark watermark{.column = ParseName("a column name")};
    if (Sees("."))
      Fail(NotSupported(Peek().span, "a WATERMARK for a nested field", "declare a computed column for it"));
    Expect("AS");
    watermark.term = ParseTerm();
    watermark.text = TextOf(watermark.term->span);
    schema.watermark = std::move(watermark);
  } else if (SeesAny({"PRIMARY KEY", "CONSTRAINT", "UNIQUE ("})) {
    ParsePrimaryKey(schema, nullptr);
  } else {
    ParseColumnDefinition(schema);
  }
}

void Parser::ParseColumnDefinition(ast::Schema& schema) {
  using Kind = ast::ColumnDefinition::Kind;
  if (Sees(")") && !schema.columns.empty()) {
    Fail(SqlError(Peek().span, "expected a column name, found ')'", "remove the comma before it"));
  }
  ast::ColumnDefinition column{.name = ParseName("a column name")};
  if (Accept("AS")) {
    column.kind = Kind::kComputed;
    column.computed = ParseTerm();
    column.computed_text = TextOf(column.computed->span);
  } else {
    column.type = ParseType();
    if (Accept("METADATA")) {
      column.kind = Kind::kMetadata;
      if (Accept("FROM")) column.metadata_key = ParseString();
      column.is_virtual = Accept("VIRTUAL");
    }
    Refuse({"DEFAULT"});
    if (SeesAny({"PRIMARY KEY", "CONSTRAINT", "UNIQUE"})) ParsePrimaryKey(schema, &column.name);
  }
  if (Accept("COMMENT")) column.comment = ParseString().text;
  column.first = Accept("FIRST");
  if (Accept("AFTER")) column.after = ParseName("a column name");
  schema.columns.push_back(std::move(column));
}

void Parser::ParsePrimaryKey(ast::Schema& schema, const ast::Name* column) {
  const uint32_t begin = Here();
  if (Accept("CONSTRAINT")) schema.constraint_name = ParseName().text;
  Refuse({"UNIQUE"}, "declare a PRIMARY KEY");
  Expect("PRIMARY KEY");
  if (!schema.primary_key.empty()) Fail(SqlError(From(begin), "a table has at most one PRIMARY KEY"));
  schema.primary_key = column != nullptr ? std::vector<ast::Name>{*column} : ParseNameList();
  if (!Accept("NOT ENFORCED")) {
    Fail(SqlError(From(begin), "a PRIMARY KEY must be NOT ENFORCED, as nothing checks it", "add NOT ENFORCED"));
  }
}

std::vector<ast::Property> Parser::ParseProperties() {
  std::vector<ast::Property> properties;
  Expect("(");
  if (Accept(")")) return properties;
  do {
    ast::Name key = ParseString();
    Expect("=");
    properties.push_back({std::move(key), ParseOptionValue()});
  } while (Accept(","));
  if (!Accept(")")) FailExpected("',' or ')'");
  return properties;
}

ast::Drop Parser::ParseDrop() {
  ast::Drop drop;
  drop.temporary = Accept("TEMPORARY");
  drop.kind = ParseObjectKind("DROP");
  drop.if_exists = Accept("IF EXISTS");
  drop.name = ParsePath("a name");
  if (drop.kind == ObjectKind::kDatabase) drop.cascade = AcceptAny({"RESTRICT", "CASCADE"}) == "CASCADE";
  return drop;
}

void Parser::ParseAlter(ast::Statement& statement) {
  ast::Alter alter;
  alter.kind = ParseObjectKind("ALTER");
  alter.if_exists = Accept("IF EXISTS");
  alter.name = ParsePath("a name");
  if (alter.kind == ObjectKind::kDatabase) {
    Expect("SET");
    alter.action = ast::Alter::Action::kSetOptions;
    alter.options = ParseProperties();
  } else if (Accept("RENAME TO")) {
    alter.new_name = ParsePath("a name");
  } else if (alter.kind == ObjectKind::kView) {
    ast::CreateView view{.name = alter.name, .replace = true, .must_exist = true};
    ParseViewBody(view);
    statement.node = std::move(view);
    return;
  } else {
    ParseAlterTable(alter);
  }
  statement.node = std::move(alter);
}

void Parser::ParseAlterTable(ast::Alter& alter) {
  using Action = ast::Alter::Action;
  Refuse({"ADD PARTITION", "ADD IF NOT EXISTS PARTITION", "DROP PARTITION", "DROP IF EXISTS PARTITION", "PARTITION",
          "ADD DISTRIBUTION", "MODIFY DISTRIBUTION", "DROP DISTRIBUTION", "COMPACT"});
  const std::string_view verb = ExpectAny({"ADD", "MODIFY", "DROP", "RENAME", "SET", "RESET"});
  if (verb == "ADD" || verb == "MODIFY") {
    alter.action = verb == "ADD" ? Action::kAdd : Action::kModify;
    const bool several = Accept("(");
    do {
      ParseSchemaElement(alter.schema);
    } while (several && Accept(","));
    if (several) Expect(")");
  } else if (verb == "RENAME") {
    alter.action = Action::kRenameColumn;
    alter.names.push_back(ParseName("a column name"));
    Expect("TO");
    alter.names.push_back(ParseName("a column name"));
  } else if (verb == "SET") {
    alter.action = Action::kSetOptions;
    alter.options = ParseProperties();
  } else if (verb == "RESET") {
    alter.action = Action::kResetOptions;
    Expect("(");
    do {
      alter.names.push_back(ParseString());
    } while (Accept(","));
    Expect(")");
  } else if (Accept("WATERMARK")) {
    alter.action = Action::kDropWatermark;
  } else if (const std::string_view key = AcceptAny({"PRIMARY KEY", "CONSTRAINT"}); !key.empty()) {
    alter.action = Action::kDropPrimaryKey;
    if (key == "CONSTRAINT") alter.names.push_back(ParseName());
  } else {
    alter.action = Action::kDropColumns;
    alter.names = Sees("(") ? ParseNameList() : std::vector<ast::Name>{ParseName("a column name")};
  }
}

}  // namespace weir::sql
