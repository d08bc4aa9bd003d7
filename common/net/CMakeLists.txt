weir_library(weir_net
  PUBLIC weir_base
  PRIVATE weir_data weir_services weir_storage CLI11::CLI11 gRPC::grpc++_reflection OpenSSL::SSL PkgConfig::gnutls PkgConfig::microhttpd)
target_compile_definitions(weir_net PRIVATE WEIR_VERSION="${PROJECT_VERSION}")

add_subdirectory(http)
add_subdirectory(reports)
