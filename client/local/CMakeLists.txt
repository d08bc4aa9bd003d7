weir_library(weir_local SOURCES local_cluster.cc PUBLIC weir_base PRIVATE weir_coordinator weir_worker)
