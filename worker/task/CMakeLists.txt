weir_library(weir_task
  SOURCES
    deployment.cc router.cc source_alignment.cc source_input.cc stage.cc task.cc task_input.cc
  PUBLIC weir_network weir_operators
  PRIVATE weir_rpc weir_storage)
