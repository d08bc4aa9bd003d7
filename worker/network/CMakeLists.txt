weir_library(weir_network
  SOURCES
    buffer_pool.cc connection.cc debloater.cc frame.cc input_gate.cc output_channel.cc transport.cc
  PUBLIC weir_data
  PRIVATE weir_rpc OpenSSL::SSL)
# Without this, Asio also returns the errors that it writes to an argument.
target_compile_definitions(weir_network PRIVATE ASIO_NO_DEPRECATED)
