weir_library(weir_rpc
  SOURCES channel.cc daemon.cc leader_finder.cc server.cc
  PUBLIC weir_base weir_services
  PRIVATE weir_storage gRPC::grpc++_reflection PkgConfig::utf8proc)
target_compile_definitions(weir_rpc PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
