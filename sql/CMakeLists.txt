weir_library(weir_sql
  SOURCES
    compiled_job.cc error.cc masking.cc script.cc script_planner.cc session.cc show.cc
    bind/bind_from.cc bind/bind_insert.cc bind/constraints.cc
    bind/bind_query.cc bind/bind_table.cc bind/decorrelate.cc bind/grouping.cc bind/match_binder.cc bind/over_calls.cc
    bind/scope.cc bind/select_binder.cc bind/streams.cc bind/subqueries.cc bind/term_binder.cc bind/windows.cc
    catalog/catalog.cc catalog/functions.cc catalog/table_edits.cc logical/columns.cc logical/plan.cc logical/traits.cc
    optimize/choose_strategies.cc optimize/join_strategy.cc optimize/key_lookup.cc optimize/merge_calcs.cc
    optimize/optimizer.cc optimize/prune_columns.cc optimize/prune_fields.cc optimize/push_filters.cc
    optimize/steady_retractions.cc
    optimize/window_strategy.cc parse/lexer.cc parse/parse_call.cc parse/parse_ddl.cc parse/parse_from.cc
    parse/parse_literal.cc parse/parse_query.cc parse/parse_statement.cc parse/parse_term.cc parse/parse_type.cc
    parse/token_cursor.cc physical/describe.cc physical/job_builder.cc physical/specs.cc
  PUBLIC weir_connector weir_expr weir_plugin
  PRIVATE weir_aggregates weir_storage)
