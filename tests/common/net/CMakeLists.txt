weir_test(http_client_test SOURCES http_client_test.cc PRIVATE weir_http weir_memory weir_net PkgConfig::microhttpd)
