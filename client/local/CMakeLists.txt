weir_library(weir_local PUBLIC weir_inspect PRIVATE weir_web weir_worker)
