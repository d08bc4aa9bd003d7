weir_library(weir_data PUBLIC weir_base weir_proto)
