weir_library(weir_coordinator
  PUBLIC weir_checkpoint weir_connector weir_traits
  PRIVATE weir_expr weir_format weir_net weir_plugin weir_reports weir_services)
set_source_files_properties(checkpoint/savepoint_copies.cc
  PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")

add_subdirectory(leadership)
add_subdirectory(web)

weir_program(weir-coordinator PRIVATE weir_leadership weir_web)
