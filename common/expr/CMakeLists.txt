weir_library(weir_expr PUBLIC weir_data PRIVATE weir_plugin OpenSSL::SSL)
