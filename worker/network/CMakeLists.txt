weir_library(weir_network PUBLIC weir_data OpenSSL::SSL PRIVATE weir_memory weir_net)
# Without this, Asio also returns the errors that it writes to an argument.
target_compile_definitions(weir_network PRIVATE ASIO_NO_DEPRECATED)
