weir_library(weir_storage SOURCES file_system.cc local_file_system.cc PUBLIC weir_base)
