weir_library(weir_plugin PUBLIC weir_data weir_storage PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(library.cc PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
