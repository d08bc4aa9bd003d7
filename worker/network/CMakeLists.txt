weir_library(weir_network
  SOURCES
    buffer_pool.cc connection.cc frame.cc input_gate.cc output_channel.cc transport.cc
  PUBLIC weir_data)
