weir_library(weir_rpc
  SOURCES
    certificates.cc channel.cc daemon.cc doorman.cc http_server.cc leader_finder.cc listening_socket.cc local_peer.cc
    security.cc server.cc
  PUBLIC weir_base weir_services
  PRIVATE weir_data weir_storage gRPC::grpc++_reflection OpenSSL::SSL PkgConfig::gnutls PkgConfig::microhttpd)
target_compile_definitions(weir_rpc PRIVATE WEIR_VERSION="${PROJECT_VERSION}")
