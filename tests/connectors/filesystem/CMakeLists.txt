weir_test(footer_test SOURCES footer_test.cc PRIVATE weir_filesystem)
