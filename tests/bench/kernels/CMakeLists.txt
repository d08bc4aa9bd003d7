find_package(benchmark CONFIG REQUIRED)

add_executable(kernels kernels.cc)
target_link_libraries(kernels PRIVATE benchmark::benchmark_main weir_expr weir_state)
target_precompile_headers(kernels REUSE_FROM weir_headers)

add_executable(simdjson_q0 simdjson_q0.cc)
target_link_libraries(simdjson_q0 PRIVATE simdjson::simdjson)
# On-Demand parsing is compiled for one instruction set, so the yardstick gets this machine's best.
target_compile_options(simdjson_q0 PRIVATE -march=native)

set_target_properties(kernels simdjson_q0 PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-bin)
