weir_library(weir_operators
  PUBLIC weir_connector weir_expr weir_memory weir_plugin weir_state weir_traits
  PRIVATE weir_checkpoint weir_format)
