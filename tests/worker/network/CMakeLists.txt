weir_test(network_test SOURCES channel_test.cc junction_test.cc overtaking_test.cc PRIVATE weir_connectors weir_worker)
