weir_library(weir_operators
  SOURCES
    basic.cc
    operator.cc
    registry.cc
  PUBLIC weir_state weir_expr weir_connector)
