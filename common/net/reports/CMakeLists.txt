weir_library(weir_reports PUBLIC weir_base weir_proto)
