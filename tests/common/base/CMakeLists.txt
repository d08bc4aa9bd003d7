weir_test(base_test SOURCES base_test.cc memory_budget_test.cc PRIVATE weir_base)
weir_test(http_client_test SOURCES http_client_test.cc PRIVATE weir_http PkgConfig::httplib)
