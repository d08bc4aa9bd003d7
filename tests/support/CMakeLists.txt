add_library(weir_test_support STATIC test_support.cc)
target_link_libraries(weir_test_support PUBLIC weir_data GTest::gmock)
target_compile_options(weir_test_support PRIVATE -O0)
target_precompile_headers(weir_test_support REUSE_FROM weir_test_headers)

if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize=thread")
  add_library(weir_c11_threads OBJECT c11_threads.c)
  target_sources(weir_connectors INTERFACE $<TARGET_OBJECTS:weir_c11_threads>)
endif()
