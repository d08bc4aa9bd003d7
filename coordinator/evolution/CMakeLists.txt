weir_library(weir_stored_types SOURCES stored_types.cc PUBLIC weir_data)

weir_library(weir_state_changes
  SOURCES change_logs.cc facets.cc history.cc lineage.cc matching.cc state_changes.cc terms.cc verdict_on_calls.cc
    verdict_on_conditions.cc verdict_on_rows.cc verdict_on_sinks.cc verdict_on_sources.cc zone_dependence.cc
  PUBLIC weir_data
  PRIVATE weir_aggregates weir_connector weir_expr weir_stored_types)
