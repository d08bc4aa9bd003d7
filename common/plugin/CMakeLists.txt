weir_library(weir_plugin
  SOURCES columns.cc crash_guard.cc library.cc library_store.cc user_function.cc
  PUBLIC weir_data weir_storage
  PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(library.cc PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
