// Scripts, and the statements that are not DDL.
#include "sql/parse/parser.h"

namespace weir::sql {

StatusOr<std::vector<ast::Statement>> ParseScript(const SourceTextPtr& source, const Variables& variables) {
  WEIR_ASSIGN_OR_RETURN(std::vector<Token> tokens, Tokenize(source, &variables));
  Parser parser(source, std::move(tokens));
  std::vector<ast::Statement> statements = parser.ParseStatements();
  WEIR_RETURN_IF_ERROR(parser.status());
  return statements;
}

std::vector<ast::Statement> Parser::ParseStatements() {
  std::vector<ast::Statement> statements;
  while (!AtEnd()) {
    if (Accept(";")) continue;
    const uint32_t begin = Here();
    ast::Statement& statement = statements.emplace_back();
    ParseStatement(statement);
    statement.span = From(begin);
    if (!AtEnd() && !Accept(";")) {
      FailExpected("the end of the statement", {"FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "JOIN", "WITH"});
    }
  }
  return statements;
}

void Parser::ParseStatement(ast::Statement& statement) {
  Refuse({"UPDATE", "DELETE", "TRUNCATE", "MERGE", "ANALYZE", "CALL", "LOAD MODULE", "UNLOAD MODULE", "USE MODULES",
          "ADD JAR", "REMOVE JAR", "COMPILE", "EXECUTE PLAN"});
  Refuse({"STOP JOB"}, "use `weir cancel`");
  if (SeesAny({"CREATE", "REPLACE"})) {
    ParseCreate(statement);
  } else if (Accept("DROP")) {
    statement.node = ParseDrop();
  } else if (Accept("ALTER")) {
    ParseAlter(statement);
  } else if (Accept("USE")) {
    const ast::ObjectKind kind =
        SeesName(1) && Accept("CATALOG") ? ast::ObjectKind::kCatalog : ast::ObjectKind::kDatabase;
    statement.node = ast::Use{kind, ParsePath("a name")};
  } else if (SeesAny({"SET", "RESET"})) {
    statement.node = ParseSetOption(Next().text == "RESET");
  } else if (Accept("SHOW")) {
    statement.node = ParseShow();
  } else if (!AcceptAny({"DESCRIBE", "DESC"}).empty()) {
    if (!SeesAny({";", "."}, 1) && Peek(1).kind != Token::Kind::kEnd) {
      if (SeesAny({"CATALOG", "DATABASE", "FUNCTION", "JOB", "MODEL"})) {
        Fail(NotSupported(Peek().span, "DESCRIBE " + Peek().text));
      }
      AcceptAny({"EXTENDED", "TABLE"});
    }
    statement.node = ast::Show{.what = ast::Show::What::kColumns, .of = ParsePath("a table")};
  } else if (Accept("EXPLAIN")) {
    ParseExplain(statement);
  } else {
    ParseJob(statement);
  }
}

void Parser::ParseExplain(ast::Statement& statement) {
  statement.explain = true;
  // There is one form of plan, and it has all these details.
  do {
    AcceptAny({"PLAN FOR", "ESTIMATED_COST", "CHANGELOG_MODE", "PLAN_ADVICE", "JSON_EXECUTION_PLAN"});
  } while (Accept(","));
  if (!SeesAny({"CREATE", "REPLACE"})) return ParseJob(statement);
  const Span span = Peek().span;
  ParseCreate(statement);
  const auto* table = std::get_if<ast::CreateTable>(&statement.node);
  if (table == nullptr || !table->query) Fail(SqlError(span, "EXPLAIN takes a statement that runs a job"));
}

void Parser::ParseJob(ast::Statement& statement) {
  Accept("EXECUTE");
  if (SeesAny({"STATEMENT SET", "BEGIN"})) {
    statement.node = ParseStatementSet();
  } else if (Sees("INSERT")) {
    statement.node = ast::Inserts{{ParseInsert()}};
  } else if (Sees("(") || SeesQuery()) {
    statement.node = ParseQuery();
  } else {
    FailExpected("a statement", {"SELECT", "INSERT", "CREATE", "DROP", "ALTER", "SET", "RESET", "USE", "SHOW",
                                 "DESCRIBE", "EXPLAIN", "EXECUTE", "WITH", "VALUES", "BEGIN"});
  }
}

ast::Inserts Parser::ParseStatementSet() {
  Expect(Sees("BEGIN") ? "BEGIN STATEMENT SET ;" : "STATEMENT SET BEGIN");
  ast::Inserts set;
  do {
    set.inserts.push_back(ParseInsert());
    if (!Sees("END")) Expect(";");
  } while (Sees("INSERT"));
  ExpectAny({"INSERT", "END"});
  return set;
}

ast::Insert Parser::ParseInsert() {
  Refuse({"INSERT OVERWRITE"}, "use INSERT INTO, with a new path");
  Expect("INSERT INTO");
  Accept("TABLE");
  ast::Insert insert{.table = {ParsePath("a table"), ParseHints()}};
  const auto parse_columns = [&] {
    if (insert.columns.empty() && Sees("(") && SeesName(1)) insert.columns = ParseNameList();
  };
  parse_columns();
  if (Accept("PARTITION")) {
    Expect("(");
    do {
      ast::Name column = ParseName("a partition column");
      if (Accept("=")) insert.static_partition.emplace_back(std::move(column), ParseTerm());
    } while (Accept(","));
    Expect(")");
  }
  parse_columns();
  insert.query = ParseQuery();
  return insert;
}

ast::SetOption Parser::ParseSetOption(bool reset) {
  ast::SetOption set{.reset = reset};
  if (AtEnd() || Sees(";")) return set;
  set.key = ParseString();
  if (!reset) {
    Expect("=");
    set.value = ParseOptionValue();
  }
  return set;
}

ast::Show Parser::ParseShow() {
  using What = ast::Show::What;
  constexpr std::pair<std::string_view, What> kSubjects[] = {
      {"CATALOGS", What::kCatalogs},
      {"CURRENT CATALOG", What::kCurrentCatalog},
      {"DATABASES", What::kDatabases},
      {"CURRENT DATABASE", What::kCurrentDatabase},
      {"TABLES", What::kTables},
      {"VIEWS", What::kViews},
      {"COLUMNS", What::kColumns},
      {"CREATE TABLE", What::kCreateTable},
      {"CREATE VIEW", What::kCreateView},
      {"FUNCTIONS", What::kFunctions},
      {"USER FUNCTIONS", What::kUserFunctions},
      {"MODULES", What::kModules},
  };
  for (const auto& [phrase, what] : kSubjects) {
    if (!Accept(phrase)) continue;
    ast::Show show{.what = what};
    if (what == What::kColumns && !SeesAny({"FROM", "IN"})) Expect("FROM");
    if (phrase.starts_with("CREATE") || !AcceptAny({"FROM", "IN"}).empty()) show.of = ParsePath("a name");
    show.negated = Accept("NOT");
    if (show.negated || SeesAny({"LIKE", "ILIKE"})) {
      show.ignore_case = ExpectAny({"LIKE", "ILIKE"}) == "ILIKE";
      show.pattern = ParseString().text;
    }
    return show;
  }
  if (SeesAny({"JOBS", "JARS", "PARTITIONS", "PROCEDURES", "MODELS", "FULL", "CREATE", "MATERIALIZED"})) {
    const std::string more =
        Peek(1).kind == Token::Kind::kWord && SeesAny({"FULL", "CREATE"}) ? " " + Peek(1).text : "";
    Fail(NotSupported(Peek().span, "SHOW " + Peek().text + more, Sees("JOBS") ? "use `weir list`" : ""));
  }
  FailExpected("something to show", {"CATALOGS", "DATABASES", "TABLES", "VIEWS", "COLUMNS", "FUNCTIONS"});
  return {};
}

}  // namespace weir::sql
