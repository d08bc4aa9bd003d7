weir_library(weir_memory PUBLIC weir_base)
