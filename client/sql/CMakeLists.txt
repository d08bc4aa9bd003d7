weir_library(weir_sql
  SOURCES
    error.cc bind/decorrelate.cc bind/scope.cc bind/term_binder.cc catalog/catalog.cc catalog/table_edits.cc
    logical/columns.cc logical/plan.cc logical/traits.cc parse/lexer.cc parse/parse_call.cc parse/parse_ddl.cc
    parse/parse_from.cc parse/parse_literal.cc parse/parse_query.cc parse/parse_statement.cc parse/parse_term.cc
    parse/parse_type.cc parse/token_cursor.cc
  PUBLIC weir_connector weir_expr
  PRIVATE weir_aggregates)
