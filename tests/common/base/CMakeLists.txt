weir_test(base_test SOURCES base_test.cc text_test.cc work_pool_test.cc PRIVATE weir_base)
