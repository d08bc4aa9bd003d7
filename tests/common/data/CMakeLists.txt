weir_test(data_test SOURCES encoding_test.cc PRIVATE weir_data)
