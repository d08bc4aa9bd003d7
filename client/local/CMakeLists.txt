weir_library(weir_local
  SOURCES local_cluster.cc scratch_directory.cc stored_job.cc
  PUBLIC weir_base weir_inspect
  PRIVATE weir_checkpoint weir_coordinator weir_storage weir_web weir_worker)
