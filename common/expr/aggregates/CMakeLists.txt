weir_library(weir_aggregates
  SOURCES function.cc picks.cc registry.cc summaries.cc sums.cc user.cc
  PUBLIC weir_data
  PRIVATE weir_expr weir_plugin)
