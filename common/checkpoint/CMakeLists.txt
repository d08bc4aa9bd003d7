weir_library(weir_checkpoint SOURCES savepoint.cc stored_file.cc PUBLIC weir_base weir_proto weir_storage)
