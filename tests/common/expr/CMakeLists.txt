weir_test(expr_test SOURCES reference_test.cc PRIVATE weir_expr weir_storage)
target_compile_definitions(expr_test PRIVATE "WEIR_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")
