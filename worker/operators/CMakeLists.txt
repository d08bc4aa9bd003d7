weir_library(weir_operators
  SOURCES
    basic.cc operator.cc registry.cc join/existence_join.cc join/interval_join.cc join/join_rows.cc join/join_shape.cc
    join/pair_joiner.cc join/regular_join.cc join/temporal_join.cc join/unnest.cc join/window_join.cc
    rows/attached_windows.cc rows/event_time_order.cc rows/net_changes.cc rows/packed_rows.cc rows/pending_rows.cc
    rows/row_bytes.cc rows/row_emitter.cc rows/rows_by_key.cc
  PUBLIC weir_aggregates weir_connector weir_expr weir_state)
