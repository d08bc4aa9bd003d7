# weir_proto holds the plain messages. weir_services adds gRPC, whose headers are slow to compile.
function(weir_generate sources_variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "GRPC" "" "NAMES")
  foreach(name IN LISTS arg_NAMES)
    if(arg_GRPC)
      set(stem ${CMAKE_CURRENT_BINARY_DIR}/weir/v1/${name}.grpc.pb)
      set(flags --grpc_out=. --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
    else()
      set(stem ${CMAKE_CURRENT_BINARY_DIR}/weir/v1/${name}.pb)
      set(flags --cpp_out=.)
    endif()
    set(proto ${CMAKE_CURRENT_SOURCE_DIR}/weir/v1/${name}.proto)
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc ${flags} -I ${CMAKE_CURRENT_SOURCE_DIR} ${proto}
      DEPENDS ${proto})
    list(APPEND sources ${stem}.cc)
  endforeach()
  set(${sources_variable} ${sources} PARENT_SCOPE)
endfunction()

weir_generate(message_sources NAMES data operators table_layout migration job_graph checkpoint savepoint worker coordinator job_record)
weir_library(weir_proto SOURCES ${message_sources} PUBLIC protobuf::libprotobuf)

# What connectors store. A file there needs no line here.
file(GLOB connector_names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weir/v1 weir/v1/connectors/*.proto)
list(TRANSFORM connector_names REPLACE "\\.proto$" "")
weir_generate(connector_sources NAMES ${connector_names})
weir_library(weir_connector_proto SOURCES ${connector_sources} PUBLIC protobuf::libprotobuf)

weir_generate(election_sources NAMES etcd leadership)
weir_generate(service_sources GRPC NAMES worker coordinator leadership etcd)
weir_library(weir_services SOURCES ${election_sources} ${service_sources} PUBLIC weir_proto gRPC::grpc++)

add_subdirectory(operators)

target_compile_options(weir_proto PRIVATE -w)
target_compile_options(weir_connector_proto PRIVATE -w)
target_compile_options(weir_services PRIVATE -w)
