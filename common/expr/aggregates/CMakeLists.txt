weir_library(weir_aggregates
  SOURCES function.cc picks.cc registry.cc summaries.cc sums.cc
  PUBLIC weir_data)
